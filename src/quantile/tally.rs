//! Plain counts of hits, from which reports give the direction and size of a fault.

use super::hits::Hits;
use super::report::Tally;
use crate::engine::{Persist, Visitor};
use crate::simd::{Lanes, Real};

impl<F: Real<f32>> Hits<F> {
    #[inline(always)]
    pub fn none(zero: F) -> Self {
        Self { rows: zero, below: zero, at_most: zero }
    }

    /// Adds `other` in the lanes of the mask.
    #[inline(always)]
    pub fn add_where(&mut self, mask: F::Mask, other: Self) {
        self.rows = (self.rows + other.rows).where_else(mask, self.rows);
        self.below = (self.below + other.below).where_else(mask, self.below);
        self.at_most = (self.at_most + other.at_most).where_else(mask, self.at_most);
    }
}

/// Counts since the start. A tile's are gathered in single precision, where they are exact.
#[derive(Clone, Copy)]
pub(super) struct Counter<L: Lanes>(Hits<L::Double>);

impl<L: Lanes> Counter<L> {
    pub fn new(lanes: L) -> Self {
        let zero = lanes.double(0.0);
        Self(Hits { rows: zero, below: zero, at_most: zero })
    }

    #[inline(always)]
    pub fn add(&mut self, lanes: L, hits: Hits<L::Single>) {
        self.0.rows = self.0.rows + lanes.widen(hits.rows);
        self.0.below = self.0.below + lanes.widen(hits.below);
        self.0.at_most = self.0.at_most + lanes.widen(hits.at_most);
    }

    #[inline]
    pub fn tally(&self, lane: usize) -> Tally {
        let count = |field: &L::Double| field.lane(lane) as u32;
        Tally { rows: count(&self.0.rows), below: count(&self.0.below), at_most: count(&self.0.at_most) }
    }
}

impl<L: Lanes> Persist<L> for Counter<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        let Hits { rows, below, at_most } = &mut self.0;
        [rows, below, at_most].into_iter().for_each(|field| visitor.count(field));
    }
}
