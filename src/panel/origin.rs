//! How many steps lie between each forecast's origin and its time.

use std::collections::BTreeMap;

use super::{Panel, Times};
use crate::error::{Error, require};

/// Up to three ways to count each row's horizon in steps.
///
/// Each is at least the number of its series' times after the origin and up to the row's own, so each is
/// safe as the row's [`Horizon`](crate::Horizon).
#[derive(Clone, Debug)]
pub struct StepsAhead {
    /// Time elapsed, in the longest unit that divides every gap between the series' times and origins. Suits
    /// tables with holes.
    pub elapsed: Vec<u32>,
    /// Steps on the series' own calendar. Suits months and business days. Absent if it gives the same count to
    /// two forecasts of one time from different origins.
    ///
    /// The calendar is the series' times, and its origins before the first time. Other origins are left out:
    /// whether a forecast was revised may depend on events after its own origin, and must not decide which
    /// test it joins.
    pub calendar: Option<Vec<u32>>,
    /// Present if origins fall between outcomes, as cutoffs every 30 days do between months.
    pub between: Option<BetweenOutcomes>,
}

/// Steps on the series' own calendar, for origins of which several may precede the same outcome.
#[derive(Clone, Debug)]
pub struct BetweenOutcomes {
    /// The outcomes from each row's origin to its time. Before the first time they are taken to be evenly spaced.
    pub steps: Vec<u32>,
    /// Set where an earlier origin gave a forecast of the same time from the same outcomes.
    pub is_reissued: Vec<bool>,
}

/// Origins fall between outcomes if the unit of elapsed time fits more often than this into the shortest gap.
const MOST_UNITS_IN_A_GAP: u64 = 2;

impl StepsAhead {
    /// Counts the steps from `origin` to the panel's time, for each row of a series.
    pub fn new(panel: &Panel, origin: Times) -> Result<Self, Error> {
        let len = panel.check(0, 1)?;
        require!(origin.len().is_some_and(|origins| origins >= len), "each of {len} rows needs an origin");
        let (mut elapsed, mut counted, mut distinct) = (vec![0; len], vec![0; len], true);
        let (mut calendar, mut origins) = (Vec::new(), Vec::new());
        let mut has_fine_unit = false;
        let mut is_lone = vec![false; panel.series()];
        for series in 0..panel.series() {
            let (rows, len) = panel.rows_of(series);
            let rows = (0..len).map(|index| rows.get(index));
            if panel.repeats(panel.time, series) && panel.repeats(origin, series) {
                is_lone[series] = is_lone[series - 1];
                let alike = panel.rows_of(series - 1).0;
                for (index, row) in rows.enumerate() {
                    elapsed[row] = elapsed[alike.get(index)];
                    counted[row] = counted[alike.get(index)];
                }
                continue;
            }
            sorted(&mut calendar, rows.clone().map(|row| panel.time.get(row)));
            sorted(&mut origins, rows.clone().map(|row| origin.get(row)));
            let (Some(&first), Some(&earliest)) = (calendar.first(), origins.first()) else { continue };
            is_lone[series] = calendar.len() == 1 && origins.len() == 1;
            let gaps = calendar.windows(2).chain(origins.windows(2)).map(|pair| pair[1].abs_diff(pair[0]));
            let unit = gaps.fold(first.abs_diff(earliest), gcd);
            let shortest_gap = calendar.windows(2).map(|pair| pair[1].abs_diff(pair[0])).min();
            has_fine_unit |= shortest_gap.is_some_and(|gap| gap / unit.max(1) > MOST_UNITS_IN_A_GAP);
            calendar.splice(..0, origins.iter().copied().take_while(|&origin| origin < first));
            let (mut from, mut to, mut between) = (0, 0, false);
            for row in rows.clone() {
                let (start, end) = (origin.get(row), panel.time.get(row));
                require!(start < end, "row {row} has origin {start}, which is not before its time {end}");
                (from, to) = (locate(&calendar, start, from), locate(&calendar, end, to));
                between |= calendar[from] != start;
                counted[row] = (to - from) as u32;
                elapsed[row] = u32::try_from(end.abs_diff(start) / unit).unwrap_or(u32::MAX);
            }
            if between && distinct {
                let mut keys = Vec::new();
                sorted(&mut keys, rows.map(|row| (panel.time.get(row), counted[row], origin.get(row))));
                distinct = keys.windows(2).all(|pair| (pair[0].0, pair[0].1) != (pair[1].0, pair[1].1));
            }
        }
        if is_lone.contains(&true) {
            for steps in [&mut elapsed, &mut counted] {
                count_like_the_others(panel, origin, &is_lone, steps);
            }
        }
        let between = has_fine_unit.then(|| BetweenOutcomes::new(panel, origin, len));
        Ok(Self { elapsed, calendar: distinct.then_some(counted), between })
    }
}

/// A series with one time and one origin has no calendar to count on, and would seem to be one step ahead.
///
/// It takes the fewest steps that any other series has for the same lead time, which is safe because it is no fewer.
fn count_like_the_others(panel: &Panel, origin: Times, is_lone: &[bool], steps: &mut [u32]) {
    let rows = |are_lone: bool| {
        let chosen = (0..panel.series()).filter(move |&series| is_lone[series] == are_lone);
        chosen.map(|series| panel.rows_of(series)).flat_map(|(rows, len)| (0..len).map(move |index| rows.get(index)))
    };
    let lead = |row: usize| panel.time.get(row).abs_diff(origin.get(row));
    let mut fewest: BTreeMap<u64, Option<u32>> = rows(true).map(|row| (lead(row), None)).collect();
    for row in rows(false) {
        if let Some(fewest) = fewest.get_mut(&lead(row)) {
            *fewest = Some(fewest.map_or(steps[row], |fewest| fewest.min(steps[row])));
        }
    }
    for row in rows(true) {
        steps[row] = steps[row].max(fewest[&lead(row)].unwrap_or(0));
    }
}

impl BetweenOutcomes {
    /// Every origin must be earlier than its row's time.
    fn new(panel: &Panel, origin: Times, len: usize) -> Self {
        let mut steps = vec![0; len];
        let mut is_reissued = vec![false; len];
        let mut calendar = Vec::new();
        let mut forecasts = Vec::new();
        for series in 0..panel.series() {
            let (rows, len) = panel.rows_of(series);
            let rows = (0..len).map(|index| rows.get(index));
            sorted(&mut calendar, rows.clone().map(|row| panel.time.get(row)));
            let Some(&first) = calendar.first() else { continue };
            let spacing = spacing_of(&calendar);
            for row in rows.clone() {
                let start = origin.get(row);
                let known = calendar.partition_point(|&time| time <= start);
                let up_to_own = calendar.partition_point(|&time| time <= panel.time.get(row));
                let before_first = if start < first { (first.abs_diff(start) - 1) / spacing } else { 0 };
                let count = before_first.saturating_add((up_to_own - known) as u64);
                steps[row] = u32::try_from(count).unwrap_or(u32::MAX);
            }
            // Keeping the earliest does not depend on whether a later one was going to be issued.
            sorted(&mut forecasts, rows.map(|row| ((panel.time.get(row), steps[row]), origin.get(row), row)));
            for alike in forecasts.chunk_by(|one, other| one.0 == other.0) {
                let earliest = alike[0].1;
                alike.iter().for_each(|&(_, issued, row)| is_reissued[row] = issued > earliest);
            }
        }
        Self { steps, is_reissued }
    }
}

/// The usual gap between sorted times: the longest that is under one and a half of the shortest, as 31 days for months.
fn spacing_of(calendar: &[i64]) -> u64 {
    let gaps = calendar.windows(2).map(|pair| pair[1].abs_diff(pair[0]));
    let shortest = gaps.clone().min().unwrap_or(u64::MAX);
    gaps.filter(|&gap| gap - shortest <= shortest / 2).max().unwrap_or(u64::MAX)
}

/// Fills `out` with the distinct values in order.
fn sorted<T: Ord>(out: &mut Vec<T>, values: impl Iterator<Item = T>) {
    out.clear();
    out.extend(values);
    out.dedup();
    out.sort_unstable();
    out.dedup();
}

/// Finds the last entry no later than `time`. Tables are mostly in order, so it first looks near the last find.
fn locate(calendar: &[i64], time: i64, last: usize) -> usize {
    let near = (last..last + 2).find(|&index| calendar.get(index) == Some(&time));
    near.unwrap_or_else(|| calendar.partition_point(|&other| other <= time) - 1)
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 || a == b { a } else { gcd(b, a % b) }
}
