//! Passes over a whole column of keys, at the speed of memory.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::Times;
use crate::simd::prefetch;

/// Neighbours compared at once, with no early exit, so that the loop vectorises.
const BATCH: usize = 64;
/// Asking for memory this many values ahead doubles the speed of a single pass.
const AHEAD: usize = 512;

/// Shows `found` each row of a range whose value and the one before it are in the relation.
#[inline(always)]
fn scan<T: Copy>(values: &[T], rows: Range<usize>, related: impl Fn(T, T) -> bool, mut found: impl FnMut(usize)) {
    for start in (rows.start + 1..rows.end).step_by(BATCH) {
        let end = rows.end.min(start + BATCH);
        prefetch(values.get(start + AHEAD..end + AHEAD).unwrap_or(&[]));
        let pairs = values[start - 1..end - 1].iter().zip(&values[start..end]);
        if pairs.clone().map(|(&before, &value)| usize::from(related(before, value))).sum::<usize>() > 0 {
            pairs.zip(start..).filter(|&((&before, &value), _)| related(before, value)).for_each(|(_, row)| found(row));
        }
    }
}

impl Times<'_> {
    /// Whether time strictly increases over these rows.
    pub(crate) fn increase(&self, rows: Range<usize>) -> bool {
        let mut rising = true;
        dispatch!(Level::new(), _ => match *self {
            Self::Positions => {}
            Self::I32(times) => scan(times, rows, |before, time| before >= time, |_| rising = false),
            Self::I64(times) => scan(times, rows, |before, time| before >= time, |_| rising = false),
        });
        rising
    }
}

/// The offsets of the runs of equal ids, for a [`Panel`](super::Panel) whose rows are grouped by series.
pub fn offsets_of<T: Copy + PartialEq>(ids: &[T]) -> Vec<usize> {
    let mut offsets = vec![0];
    dispatch!(Level::new(), _ => scan(ids, 0..ids.len(), |before, id| before != id, |row| offsets.push(row)));
    offsets.extend((!ids.is_empty()).then_some(ids.len()));
    offsets
}

/// Whether each of these numbers is 0, 1 or NaN.
#[cfg(feature = "python")]
pub fn are_flags(values: &[f64]) -> bool {
    dispatch!(Level::new(), _ => {
        let mut is_flag = true;
        for (start, batch) in (0..).step_by(BATCH).zip(values.chunks(BATCH)) {
            prefetch(values.get(start + AHEAD..start + AHEAD + BATCH).unwrap_or(&[]));
            is_flag &= batch.iter().fold(true, |all, &value| all & ((value == 0.0) | (value == 1.0) | value.is_nan()));
        }
        is_flag
    })
}
