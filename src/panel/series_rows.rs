//! The rows of one series that an update plays, in order of time and then horizon.

use std::ops::AddAssign;
use std::sync::Arc;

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

/// What a row is among the rows of its series, once they are in order.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub stream: u16,
    /// Whether the next row has a later time.
    pub ends_step: bool,
}

#[derive(Clone, Default)]
pub(crate) struct SeriesRows {
    /// The rows in order, unless the panel already has them so.
    sorted: Option<Box<[u32]>>,
    /// Where the first row to play is, in `sorted` or else in the panel.
    first: usize,
    /// If rows have horizons: the turn of each, and how many are not played. Series that are alike share them.
    turns: Option<Arc<[Turn]>>,
    late: usize,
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
        (panel, series): (&Panel, usize),
        outcome: usize,
        settled: Option<i64>,
        sorter: &mut Sorter,
        left_out: &mut LeftOut,
    ) -> Result<Self, Error> {
        let all = Self::in_order(panel, series, sorter)?;
        let (rows, distinct) = (all.rows(), all.len);
        let time = |index: usize| Some(panel.time.get(rows.get(index)));
        let start = (0..distinct).find(|&index| time(index) > settled).unwrap_or(distinct);
        let closing = panel.calendar.filter(|one| one.is_survey()).map(|one| one.closing[one.members[series] as usize]);
        let is_due = |&index: &usize| !panel.columns[outcome].get(rows.get(index)).is_nan() || time(index) <= closing;
        let end = match (start..distinct).rfind(is_due) {
            Some(last) => (last..distinct).find(|&index| time(index) > time(last)).unwrap_or(distinct),
            None => start,
        };
        let steps = match &all.turns {
            Some(turns) => turns[start..end].iter().filter(|turn| turn.ends_step).count(),
            None => end - start,
        };
        *left_out += LeftOut { repeated: panel.rows_of(series).1 - distinct, late: start, pending: distinct - end };
        let ends = if start < end { [start, end - 1].map(|index| panel.time.get(rows.get(index))) } else { [0; 2] };
        Ok(Self { first: all.first + start, late: start, len: end - start, steps, ends, ..all })
    }

    /// All the distinct rows of a series.
    fn in_order(panel: &Panel, series: usize, sorter: &mut Sorter) -> Result<Self, Error> {
        let (given, len) = panel.rows_of(series);
        if let (Rows::From(first), None) = (given, panel.horizon)
            && panel.time.increase(first..first + len)
        {
            return Ok(Self { first, len, series, ..Self::default() });
        }
        sorter.take_up(panel, given, len);
        sorter.check_copies(panel, given)?;
        let (first, sorted) = match given {
            Rows::From(first) if sorter.is_in_order => (first, None),
            _ => (0, Some(sorter.order.iter().map(|&position| given.get(position as usize) as u32).collect())),
        };
        Ok(Self { sorted, first, turns: sorter.turns.clone(), len: sorter.order.len(), series, ..Self::default() })
    }

    /// The turn of each row to play, if rows have horizons.
    pub fn turns(&self) -> &[Turn] {
        self.turns.as_deref().map_or(&[], |turns| &turns[self.late..])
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

/// Works out the order of a series' rows. Neighbours mostly have the same times and horizons, and then share it.
#[derive(Default)]
pub(crate) struct Sorter {
    /// The time and stream of each row of the last series, as they came.
    keys: Vec<(i64, u16)>,
    /// The positions of its distinct rows, in order.
    order: Vec<u32>,
    is_in_order: bool,
    /// The position of each other row, after that of the first with its key.
    copies: Vec<[u32; 2]>,
    turns: Option<Arc<[Turn]>>,
}

impl Sorter {
    fn take_up(&mut self, panel: &Panel, rows: Rows, len: usize) {
        let keys = (0..len).map(|index| rows.get(index)).map(|row| (panel.time.get(row), panel.stream_of(row) as u16));
        if len == self.keys.len() && keys.clone().zip(&self.keys).all(|(key, &last)| key == last) {
            return;
        }
        self.keys.clear();
        self.keys.extend(keys);
        let mut sorted: Vec<_> = self.keys.iter().zip(0..).map(|(&(time, stream), at)| (time, stream, at)).collect();
        sorted.sort_unstable();
        self.copies.clear();
        sorted.dedup_by(|later, first| {
            let is_copy = (later.0, later.1) == (first.0, first.1);
            self.copies.extend(is_copy.then_some([first.2, later.2]));
            is_copy
        });
        self.order.clear();
        self.order.extend(sorted.iter().map(|&(.., position)| position));
        self.is_in_order = self.copies.is_empty() && self.order.is_sorted();
        let turn = |(index, &(time, stream, _)): (usize, &(i64, u16, u32))| Turn {
            stream,
            ends_step: sorted.get(index + 1).is_none_or(|next| next.0 > time),
        };
        self.turns = panel.horizon.map(|_| sorted.iter().enumerate().map(turn).collect());
    }

    /// Rows with the same key must be identical.
    fn check_copies(&self, panel: &Panel, given: Rows) -> Result<(), Error> {
        for positions in &self.copies {
            let rows = positions.map(|position| given.get(position as usize));
            let mut pairs = panel.columns.iter().map(|column| rows.map(|row| column.get(row)));
            if let Some(column) = pairs.position(|[a, b]| a != b && !(a.is_nan() && b.is_nan())) {
                return Err(Error::Conflict { rows, column });
            }
        }
        Ok(())
    }
}
