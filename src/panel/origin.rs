//! How many steps lie between each forecast's origin and its time.

use super::{Panel, Times};
use crate::error::{Error, require};

/// Two ways to count each row's horizon in steps.
///
/// Either is at least the number of its series' times after the origin and up to the row's own, so
/// either is safe as the row's [`Horizon`](crate::Horizon).
#[derive(Clone, Debug)]
pub struct StepsAhead {
    /// Steps on the series' own calendar, which is all its times and origins. Suits months and business days.
    pub calendar: Vec<u32>,
    /// Time elapsed, in the longest unit that divides every gap in that calendar. Suits tables with holes.
    pub elapsed: Vec<u32>,
}

impl StepsAhead {
    /// Counts the steps from `origin` to the panel's time, for each row of a series.
    pub fn new(panel: &Panel, origin: Times) -> Result<Self, Error> {
        let len = panel.check(0, 1)?;
        require!(origin.len().is_some_and(|origins| origins >= len), "each of {len} rows needs an origin");
        let mut steps = Self { calendar: vec![0; len], elapsed: vec![0; len] };
        let mut calendar = Vec::new();
        for series in 0..panel.series() {
            let (rows, len) = panel.rows_of(series);
            let rows = (0..len).map(|index| rows.get(index));
            calendar.clear();
            calendar.extend(rows.clone().map(|row| origin.get(row)));
            calendar.extend(rows.clone().map(|row| panel.time.get(row)));
            calendar.dedup();
            calendar.sort();
            calendar.dedup();
            let unit = calendar.windows(2).map(|pair| pair[1].abs_diff(pair[0])).fold(0, gcd);
            let (mut from, mut to) = (0, 0);
            for row in rows {
                let (start, end) = (origin.get(row), panel.time.get(row));
                require!(start < end, "row {row} has origin {start}, which is not before its time {end}");
                (from, to) = (locate(&calendar, start, from), locate(&calendar, end, to));
                steps.calendar[row] = (to - from) as u32;
                steps.elapsed[row] = u32::try_from(end.abs_diff(start) / unit).unwrap_or(u32::MAX);
            }
        }
        Ok(steps)
    }
}

/// Finds `time` in a sorted calendar. Tables are mostly in order, so it first looks near the last find.
fn locate(calendar: &[i64], time: i64, last: usize) -> usize {
    let near = (last..last + 2).find(|&index| calendar.get(index) == Some(&time));
    near.unwrap_or_else(|| calendar.partition_point(|&other| other < time))
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 || a == b { a } else { gcd(b, a % b) }
}
