//! The dates that the series of a fleet have in common, and what is to be done with them.

use std::ops::Range;
use std::sync::Mutex;

use crate::error::{Error, require};

/// Counts are packed four to a word, so a survey takes at most this many series in one call.
pub const MAX_SURVEYED: usize = (1 << 15) - 1;

/// Sums for each slot that has rows. They are whole numbers, so the order of adding does not matter.
pub type DateSums = Vec<Option<Box<[i64]>>>;

/// What is done with a [`Calendar`]. `audit/fleet_sums.rs` and `compare/survey.rs` lay out a slot's numbers.
#[derive(Clone, Copy, Debug)]
pub enum Purpose<'a> {
    /// Add up the rows of each date. No bet is placed, and no state changes.
    Survey(&'a Mutex<DateSums>),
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
        let fits =
            self.offsets.len() == fleets + 1 && self.offsets.is_sorted() && self.offsets[fleets] == self.times.len();
        require!(fits, "the calendar's offsets must divide its times among {fleets} fleets");
        require!(self.times.len() <= 1 << f32::MANTISSA_DIGITS, "a calendar has at most 2^24 slots");
        let is_member = |&fleet: &u32| (fleet as usize) < fleets;
        require!(self.members.len() == series && self.members.iter().all(is_member), "each series needs a fleet");
        require!(series <= MAX_SURVEYED || !self.is_survey(), "a survey takes at most {MAX_SURVEYED} series at once");
        Ok(())
    }

    pub(crate) fn is_survey(&self) -> bool {
        matches!(self.purpose, Purpose::Survey(_))
    }

    /// In a survey, moves one thread's sums into the total.
    pub(crate) fn hand_in(&self, date_sums: &mut DateSums) {
        let Purpose::Survey(total) = self.purpose else { return };
        let mut total = total.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        total.resize(self.times.len(), None);
        for (total, own) in total.iter_mut().zip(date_sums.drain(..)) {
            match (total, own) {
                (Some(total), Some(own)) => total.iter_mut().zip(own).for_each(|(total, own)| *total += own),
                (total, own) => *total = total.take().or(own),
            }
        }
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
