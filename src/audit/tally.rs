//! Plain counts of hits, from which reports give the direction and size of a fault.

use super::report::Tally;
use crate::engine::{Persist, Visitor};
use crate::simd::{Lanes, MAX_STEPS, Real, Singles};

/// More than the steps of a tile, and small enough that three digits are exact in single precision.
const BASE: f32 = 256.0;

/// The three counts of a [`Tally`] within one tile, packed as the digits of one number so that they add at once.
#[derive(Clone, Copy)]
pub(super) struct Hits<F>(F);

impl<F: Real<f32>> Hits<F> {
    /// The most rows that it can count.
    pub const MOST: usize = BASE as usize - 1;

    #[inline(always)]
    pub fn new(rows: F, below: F, at_most: F) -> Self {
        Self(rows + below * BASE + at_most * (BASE * BASE))
    }

    #[inline(always)]
    pub fn none(zero: F) -> Self {
        Self(zero)
    }

    #[inline(always)]
    pub fn every<L: Lanes<Single = F>>(self, lanes: L) -> Hits<Singles<L>> {
        Hits(lanes.every(self.0))
    }

    /// Rows, those below their forecast, and those at most equal to it.
    #[inline(always)]
    pub fn counts(self) -> [F; 3] {
        let upper = (self.0 * BASE.recip()).floor();
        let at_most = (upper * BASE.recip()).floor();
        [self.0 - upper * BASE, upper - at_most * BASE, at_most]
    }

    /// The counts where `flag` is 1, and none where it is 0.
    #[inline(always)]
    pub fn times(self, flag: F) -> Self {
        Self(self.0 * flag)
    }

    #[inline(always)]
    pub fn add(&mut self, other: Self) {
        self.0 = self.0 + other.0;
    }

    #[inline(always)]
    pub fn where_else(self, mask: F::Mask, other: Self) -> Self {
        Self(self.0.where_else(mask, other.0))
    }

    /// One row's hits for the interval between two quantiles, given theirs. Inside counts as below.
    #[inline(always)]
    pub fn between(low: Self, high: Self) -> Self {
        let [low_rows, below_low, at_most_low] = low.counts();
        let [high_rows, below_high, at_most_high] = high.counts();
        Self::new(low_rows * high_rows, below_high * (low_rows - at_most_low), at_most_high * (low_rows - below_low))
    }

    /// Adds `other` in the lanes of the mask.
    #[inline(always)]
    pub fn add_where(&mut self, mask: F::Mask, other: Self) {
        self.0 = (self.0 + other.0).where_else(mask, self.0);
    }
}

/// The counts of a [`Tally`] since the start.
#[derive(Clone, Copy)]
pub(super) struct Counter<L: Lanes>([L::Double; 3]);

impl<L: Lanes> Counter<L> {
    pub fn new(lanes: L) -> Self {
        const { assert!(MAX_STEPS < BASE as usize) };
        Self([lanes.double(0.0); 3])
    }

    #[inline(always)]
    pub fn add(&mut self, lanes: L, hits: Hits<L::Single>) {
        for (total, count) in self.0.iter_mut().zip(hits.counts()) {
            *total = *total + lanes.widen(count);
        }
    }

    #[inline]
    pub fn tally(&self, lane: usize) -> Tally {
        let count = |index: usize| self.0[index].lane(lane) as u32;
        Tally { rows: count(0), below: count(1), at_most: count(2) }
    }
}

impl<L: Lanes> Persist<L> for Counter<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.0.iter_mut().for_each(|count| visitor.count(count));
    }
}
