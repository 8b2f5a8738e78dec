//! A fleet's dates, grouped into the periods on which it bets. That depends on the times of its rows alone.
//!
//! If all series share their dates, each date is a period. Otherwise a period takes in dates until most of its rows
//! keep pace with it, so that no series' calendar can shut out the others.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::layout::{Counts, Extent};
use crate::Horizon;
use crate::panel::{Cohort, SparseSums};

/// The sums of a period's rows, by stream and then origin.
pub(super) type Period = BTreeMap<(usize, i64), SparseSums>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Periods {
    /// How many have ended.
    pub count: i64,
    /// The last dates of the latest ones, the newest first.
    ends: VecDeque<i64>,
    open: Period,
    /// The rows of the open period, those of them that keep pace, and the rows of the period before.
    rows: i64,
    rows_in_pace: i64,
    rows_before: i64,
}

impl Periods {
    /// The periods that follow some earlier dates, of which the last few are given in order.
    pub fn after(dates: &[i64], horizons: &[Horizon]) -> Self {
        let remembered = 2 * Horizon::longest(horizons);
        let oldest = dates.first().copied().unwrap_or(i64::MIN);
        let ends = dates.iter().rev().copied().chain(std::iter::repeat(oldest)).take(remembered).collect();
        Self { count: 0, ends, open: Period::new(), rows: 0, rows_in_pace: 0, rows_before: 0 }
    }

    /// The end of the period that lies this many before the open one.
    pub fn end(&self, back: usize) -> i64 {
        self.ends[back - 1]
    }

    pub fn add(&mut self, cohort: Cohort, sums: SparseSums, horizon: Horizon, extent: Extent) {
        let rows = Counts::read(&sums, extent.presence()).rows;
        self.rows += rows;
        if self.end(horizon.0) <= cohort.origin {
            self.rows_in_pace += rows;
        }
        self.open.entry((cohort.stream, cohort.origin)).or_default().merge(sums);
    }

    /// The rows of the open period, if half of them keep pace and they are a quarter as many as in the one before.
    pub fn complete(&self) -> Option<&Period> {
        (2 * self.rows_in_pace >= self.rows && 4 * self.rows >= self.rows_before).then_some(&self.open)
    }

    pub fn close(&mut self, date: i64) {
        self.count += 1;
        self.ends.pop_back();
        self.ends.push_front(date);
        self.open.clear();
        self.rows_before = std::mem::take(&mut self.rows);
        self.rows_in_pace = 0;
    }
}
