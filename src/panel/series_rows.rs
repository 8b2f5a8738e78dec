//! The rows of one series that an update plays, in order of time and then horizon.

use std::ops::AddAssign;

use super::{Panel, Rows};
use crate::{Error, Span};

/// Rows of an update that were not played.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LeftOut {
    /// Exact copies of another row.
    pub repeated: usize,
    /// Rows no later than a time that an earlier update settled.
    pub late: usize,
    /// Rows later than their series' last outcome. Send them again when it has a later one.
    pub pending: usize,
}

impl AddAssign for LeftOut {
    fn add_assign(&mut self, other: Self) {
        self.repeated += other.repeated;
        self.late += other.late;
        self.pending += other.pending;
    }
}

#[derive(Clone, Default)]
pub(crate) struct SeriesRows {
    /// The rows in order, unless the panel already has them so.
    sorted: Option<Box<[u32]>>,
    /// Where the first row to play is, in `sorted` or else in the panel.
    first: usize,
    pub len: usize,
    /// Distinct times.
    pub steps: usize,
    pub series: usize,
    /// The first time and the last.
    ends: [i64; 2],
}

impl SeriesRows {
    /// Arranges the rows of `series` that are later than `settled` and no later than its last outcome,
    /// or in a survey than its fleet's closing time.
    pub fn new(
        panel: &Panel,
        series: usize,
        outcome: usize,
        settled: Option<i64>,
        left_out: &mut LeftOut,
    ) -> Result<Self, Error> {
        let (given, len) = panel.rows_of(series);
        let mut series_rows = match given {
            Rows::From(first) if in_order(panel, first, len) => Self { first, len, series, ..Self::default() },
            _ => {
                let sorted = sort(panel, given, len)?;
                Self { len: sorted.len(), sorted: Some(sorted), series, ..Self::default() }
            }
        };
        let (rows, distinct) = (series_rows.rows(), series_rows.len);
        let time = |index: usize| Some(panel.time.get(rows.get(index)));
        let start = (0..distinct).find(|&index| time(index) > settled).unwrap_or(distinct);
        let closing = panel.calendar.filter(|one| one.is_survey()).map(|one| one.closing[one.members[series] as usize]);
        let is_due = |&index: &usize| !panel.columns[outcome].get(rows.get(index)).is_nan() || time(index) <= closing;
        let end = match (start..distinct).rfind(is_due) {
            Some(last) => (last..distinct).find(|&index| time(index) > time(last)).unwrap_or(distinct),
            None => start,
        };
        let steps = match panel.horizon {
            None => end - start,
            Some(_) => (start..end).filter(|&index| index == start || time(index) > time(index - 1)).count(),
        };
        *left_out += LeftOut { repeated: len - distinct, late: start, pending: distinct - end };
        let ends = if start < end { [start, end - 1].map(|index| panel.time.get(rows.get(index))) } else { [0; 2] };
        (series_rows.first, series_rows.len, series_rows.steps, series_rows.ends) =
            (series_rows.first + start, end - start, steps, ends);
        Ok(series_rows)
    }

    pub fn span(&self) -> Span {
        if self.len == 0 {
            Span::EMPTY
        } else {
            Span { steps: self.steps as u64, first: self.ends[0], last: self.ends[1] }
        }
    }

    /// The time of the first step, if each later step is one tick later.
    pub fn clock(&self) -> Option<i64> {
        (self.ends[1].abs_diff(self.ends[0]) == (self.steps as u64).wrapping_sub(1)).then_some(self.ends[0])
    }

    pub fn rows(&self) -> Rows<'_> {
        self.sorted.as_deref().map_or(Rows::From(0), Rows::Listed).skip(self.first)
    }
}

fn key(panel: &Panel, row: usize) -> (i64, u16) {
    (panel.time.get(row), panel.stream_of(row) as u16)
}

fn in_order(panel: &Panel, first: usize, len: usize) -> bool {
    match panel.horizon {
        None => panel.time.increase(first..first + len),
        Some(_) => (first..first + len).map(|row| key(panel, row)).is_sorted_by(|a, b| a < b),
    }
}

/// Sorts rows by key and keeps one of each set of identical rows.
fn sort(panel: &Panel, rows: Rows, len: usize) -> Result<Box<[u32]>, Error> {
    let keyed = (0..len).map(|index| rows.get(index)).map(|row| (key(panel, row), row as u32));
    let mut keyed: Vec<_> = keyed.map(|((time, stream), row)| (time, stream, row)).collect();
    keyed.sort_unstable();
    let mut sorted = Vec::with_capacity(len);
    for copies in keyed.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        for copy in &copies[1..] {
            let rows = [copies[0].2 as usize, copy.2 as usize];
            let mut pairs = panel.columns.iter().map(|column| rows.map(|row| column.get(row)));
            if let Some(column) = pairs.position(|[a, b]| a != b && !(a.is_nan() && b.is_nan())) {
                return Err(Error::Conflict { rows, column });
            }
        }
        sorted.push(copies[0].2);
    }
    Ok(sorted.into())
}
