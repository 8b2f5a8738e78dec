//! The input: columns of many series, and the order in which their rows are played.

mod calendar;
mod column;
mod date_sums;
pub(crate) mod exact;
mod origin;
mod scan;
mod series_rows;

use std::collections::BTreeSet;

pub use calendar::{Calendar, Purpose};
pub use column::{Column, Times, Values};
pub(crate) use column::{NO_ROW, Rows};
pub use date_sums::DateSums;
pub(crate) use date_sums::{Cohort, Cohorts, SparseSums};
pub use origin::{BetweenOutcomes, StepsAhead};
#[cfg(feature = "python")]
pub(crate) use scan::are_flags;
pub use scan::offsets_of;
pub use series_rows::LeftOut;
pub(crate) use series_rows::{SeriesRows, Sorter, Turn};

use crate::error::{Error, require};

/// Rows of many series. Within a series, rows may come in any order.
#[derive(Clone, Debug)]
pub struct Panel<'a> {
    /// Series `i` has rows `offsets[i]..offsets[i + 1]`.
    pub offsets: &'a [usize],
    /// If present, the offsets point into this list of rows instead, so columns need no sorting.
    pub order: Option<&'a [u32]>,
    /// When each row's outcome occurs.
    pub time: Times<'a>,
    /// The position of each row's horizon among the options' horizons. Absent if there is one horizon.
    pub horizon: Option<&'a [u16]>,
    /// Outcomes, forecasts and features. Options refer to them by position.
    pub columns: Vec<Column<'a>>,
    /// For series that form fleets.
    pub calendar: Option<Calendar<'a>>,
}

impl<'a> Panel<'a> {
    /// A panel with one horizon, whose series are each in time order.
    pub fn new(offsets: &'a [usize], columns: Vec<Column<'a>>) -> Self {
        Self { offsets, order: None, time: Times::Positions, horizon: None, columns, calendar: None }
    }

    /// The number of series.
    pub fn series(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    /// The number of rows that belong to a series.
    pub fn rows(&self) -> usize {
        self.offsets.last().map_or(0, |last| last - self.offsets[0])
    }

    /// The distinct times of its rows in order, up to the last that has an outcome in this column.
    pub(crate) fn dates(&self, outcome: usize, horizons: usize) -> Result<Vec<i64>, Error> {
        self.check(outcome + 1, horizons)?;
        let mut dates = BTreeSet::new();
        let mut last = i64::MIN;
        for series in 0..self.series() {
            let (rows, len) = self.rows_of(series);
            for row in (0..len).map(|index| rows.get(index)) {
                dates.insert(self.time.get(row));
                if !self.columns[outcome].get(row).is_nan() {
                    last = last.max(self.time.get(row));
                }
            }
        }
        Ok(dates.range(..=last).copied().collect())
    }

    /// Whether a series has the same values of `times` as the one before it, row for row as they came.
    pub(crate) fn repeats(&self, times: Times, series: usize) -> bool {
        let Some(before) = series.checked_sub(1) else { return false };
        let ((rows, len), (other_rows, other_len)) = (self.rows_of(series), self.rows_of(before));
        len == other_len && times.are_same([rows, other_rows], len)
    }

    /// The rows of one series as they came, and how many there are.
    fn rows_of(&self, series: usize) -> (Rows<'a>, usize) {
        let (start, end) = (self.offsets[series], self.offsets[series + 1]);
        (self.order.map_or(Rows::From(start), |order| Rows::Listed(&order[start..end])), end - start)
    }

    pub(crate) fn stream_of(&self, row: usize) -> usize {
        self.horizon.map_or(0, |horizon| horizon[row].into())
    }

    /// Makes sure that every index is in range. Returns one more than the last row in use.
    pub(crate) fn check(&self, columns: usize, horizons: usize) -> Result<usize, Error> {
        require!(self.offsets.is_sorted(), "offsets must not decrease");
        self.calendar.iter().try_for_each(|calendar| calendar.check(self.series()))?;
        let mut rows = self.offsets.last().copied().unwrap_or(0);
        if let Some(order) = self.order {
            require!(rows <= order.len(), "offsets reach {rows}, but the order lists {} rows", order.len());
            rows = order.iter().max().map_or(0, |&last| last as usize + 1);
        }
        require!(rows < NO_ROW as usize, "one call takes fewer than {NO_ROW} rows, got {rows}");
        require!(self.columns.len() >= columns, "the options need {columns} columns, got {}", self.columns.len());
        let lengths = self.columns.iter().map(Column::len).chain(self.time.len());
        let shortest = lengths.chain(self.horizon.map(<[u16]>::len)).min().unwrap_or(rows);
        require!(shortest >= rows, "every column needs {rows} rows, but one has {shortest}");
        match self.horizon {
            None => {
                require!(horizons == 1, "with {horizons} horizons, each row must say which it has");
            }
            Some(horizon) => {
                let last = usize::from(horizon.iter().copied().max().unwrap_or(0));
                require!(last < horizons, "a row has horizon number {last}, but there are {horizons} horizons");
            }
        }
        Ok(rows)
    }
}
