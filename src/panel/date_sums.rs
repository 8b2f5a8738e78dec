//! Sums over the rows of fleets, by date. They are whole numbers, so the order of adding does not matter.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Which of a fleet's rows are added up together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Cohort {
    pub time: i64,
    /// The time of the last outcome that their forecasts knew, or `i64::MIN` if it is before their series began.
    pub origin: i64,
    pub stream: usize,
}

/// A list of whole numbers, of which only those that are not 0 take room.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SparseSums(Vec<(u32, i64)>);

impl SparseSums {
    pub fn add(&mut self, position: usize, value: i64) {
        let at = self.0.partition_point(|entry| (entry.0 as usize) < position);
        InOrder { entries: &mut self.0, at }.add(position, value);
    }

    pub fn in_order(&mut self) -> InOrder<'_> {
        InOrder { entries: &mut self.0, at: 0 }
    }

    /// The numbers from this position on.
    pub fn get<const N: usize>(&self, first: usize) -> [i64; N] {
        let mut numbers = [0; N];
        let later = &self.0[self.0.partition_point(|entry| (entry.0 as usize) < first)..];
        for &(position, value) in later.iter().take_while(|entry| (entry.0 as usize) < first + N) {
            numbers[position as usize - first] = value;
        }
        numbers
    }

    /// The positions and values, in order of position.
    pub fn iter(&self) -> impl Iterator<Item = (usize, i64)> {
        self.0.iter().map(|&(position, value)| (position as usize, value))
    }

    pub fn merge(&mut self, other: Self) {
        if self.0.is_empty() {
            *self = other;
        } else {
            let mut sums = self.in_order();
            other.iter().for_each(|(position, value)| sums.add(position, value));
        }
    }
}

/// Adds to sums at positions that never go back, which needs no search.
pub(crate) struct InOrder<'a> {
    entries: &'a mut Vec<(u32, i64)>,
    at: usize,
}

impl InOrder<'_> {
    #[inline]
    pub fn add(&mut self, position: usize, value: i64) {
        let position = position as u32;
        while self.entries.get(self.at).is_some_and(|entry| entry.0 < position) {
            self.at += 1;
        }
        match self.entries.get_mut(self.at) {
            Some(entry) if entry.0 == position => entry.1 += value,
            _ if value != 0 => self.entries.insert(self.at, (position, value)),
            _ => {}
        }
    }
}

/// The sums of one fleet.
pub(crate) type Cohorts = BTreeMap<Cohort, SparseSums>;

/// What a survey adds up. `audit/fleet/layout.rs`, `compare/survey.rs` and `rank/survey.rs` say what the numbers are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DateSums(BTreeMap<usize, Cohorts>);

impl DateSums {
    /// Adds the sums of other rows.
    pub fn merge(&mut self, other: Self) {
        for (fleet, cohorts) in other.0 {
            let own = self.0.entry(fleet).or_default();
            if own.is_empty() {
                *own = cohorts;
            } else {
                cohorts.into_iter().for_each(|(cohort, sums)| own.entry(cohort).or_default().merge(sums));
            }
        }
    }

    /// Takes out a fleet's sums that have no origin, as a table.
    ///
    /// It has a row for each of these dates, and `width` numbers for each stream.
    pub fn take_table(&mut self, fleet: usize, dates: &[i64], streams: usize, width: usize) -> Vec<i64> {
        let mut table = vec![0; dates.len() * streams * width];
        for (cohort, sums) in self.take_with_origin(fleet, i64::MIN) {
            let Ok(row) = dates.binary_search(&cohort.time) else { continue };
            let own = &mut table[(row * streams + cohort.stream) * width..][..width];
            sums.iter().for_each(|(position, value)| own[position] += value);
        }
        table
    }

    pub(crate) fn take(&mut self, fleet: usize) -> Cohorts {
        self.0.remove(&fleet).unwrap_or_default()
    }

    /// Takes out those of a fleet's cohorts that have this origin.
    pub(crate) fn take_with_origin(&mut self, fleet: usize, origin: i64) -> Cohorts {
        let (taken, left) = self.take(fleet).into_iter().partition(|(cohort, _)| cohort.origin == origin);
        self.0.insert(fleet, left);
        taken
    }

    pub(crate) fn of(&mut self, fleet: usize, cohort: Cohort) -> &mut SparseSums {
        self.0.entry(fleet).or_default().entry(cohort).or_default()
    }
}
