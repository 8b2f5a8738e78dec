//! The dates that the series of a fleet have in common, and what is to be done with them.

use std::ops::Range;
use std::sync::Mutex;

use super::{Cohort, DateSums, SparseSums};
use crate::error::{Error, require};

/// What is done with a [`Calendar`].
#[derive(Clone, Copy, Debug)]
pub enum Purpose<'a> {
    /// Add up the rows of each date. No bet is placed, and no state changes.
    Survey(&'a Mutex<DateSums>),
    /// Add them up while betting as usual, which only an audit can do. Pending rows are then left out of the sums.
    SurveyAndBet(&'a Mutex<DateSums>),
    /// Let the pooled bettor follow these coefficients, which are given for each slot in turn.
    Advise(&'a [f32]),
}

/// A *slot* is one date of one fleet.
#[derive(Clone, Copy, Debug)]
pub struct Calendar<'a> {
    /// The fleet of each series.
    pub members: &'a [u32],
    /// Fleet `i` has the slots `offsets[i]..offsets[i + 1]`.
    pub offsets: &'a [usize],
    /// The time of each slot, increasing within a fleet. `i64::MIN` stands for dates before the first.
    pub times: &'a [i64],
    /// For each fleet, the time up to which a survey takes pending rows too, as missing outcomes.
    pub closing: &'a [i64],
    /// See [`Purpose`].
    pub purpose: Purpose<'a>,
}

impl Calendar<'_> {
    pub(crate) fn check(&self, series: usize) -> Result<(), Error> {
        let fleets = self.closing.len();
        let fits = self.offsets.len() == fleets + 1
            && self.offsets[0] == 0
            && self.offsets.is_sorted()
            && self.offsets[fleets] == self.times.len();
        require!(fits, "the calendar's offsets must divide its times among {fleets} fleets");
        require!(self.times.len() <= 1 << f32::MANTISSA_DIGITS, "a calendar has at most 2^24 slots");
        let is_member = |&fleet: &u32| (fleet as usize) < fleets;
        require!(self.members.len() == series && self.members.iter().all(is_member), "each series needs a fleet");
        Ok(())
    }

    /// Whether rows are added up, with bets or without.
    pub(crate) fn is_added_up(&self) -> bool {
        !matches!(self.purpose, Purpose::Advise(_))
    }

    /// Whether they are added up and not bet on.
    pub(crate) fn is_survey(&self) -> bool {
        matches!(self.purpose, Purpose::Survey(_))
    }

    /// In a survey, moves one thread's sums into the total.
    pub(crate) fn hand_in(&self, date_sums: &mut DateSums) {
        let (Purpose::Survey(total) | Purpose::SurveyAndBet(total)) = self.purpose else { return };
        total.lock().unwrap_or_else(std::sync::PoisonError::into_inner).merge(std::mem::take(date_sums));
    }

    /// The sums of the cohort with this slot, origin and stream.
    pub(crate) fn sums_of<'s>(
        &self,
        date_sums: &'s mut DateSums,
        (slot, origin, stream): (usize, i64, usize),
    ) -> &'s mut SparseSums {
        let fleet = self.offsets.partition_point(|&offset| offset <= slot) - 1;
        date_sums.of(fleet, Cohort { time: self.times[slot], origin, stream })
    }

    pub(crate) fn slots_of(&self, series: usize) -> Range<usize> {
        let fleet = self.members[series] as usize;
        self.offsets[fleet]..self.offsets[fleet + 1]
    }

    /// Lists the slot of each of a series' times, or `usize::MAX` if it has none.
    pub(crate) fn find(&self, series: usize, times: &[i64], slots: &mut Vec<usize>) {
        let range = self.slots_of(series);
        let (own, mut next) = (&self.times[range.clone()], 0);
        slots.extend(times.iter().map(|time| {
            let found = if own.get(next) == Some(time) { Ok(next) } else { own.binary_search(time) };
            next = found.map_or_else(|later| later, |index| index + 1);
            found.map_or(usize::MAX, |index| range.start + index)
        }));
    }
}
