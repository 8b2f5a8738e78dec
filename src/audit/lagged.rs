//! Features made from a test's own past: the hit or error some outcomes before the origin.

use crate::engine::{Delay, Persist, Strand, Track, Visitor, choose_double};
use crate::simd::{Lanes, Real, kernel};

pub(super) struct Lagged<L: Lanes> {
    /// The value that each step's outcome will reveal, or NaN if it reveals none.
    revealed: Track<L::Double>,
    /// The last `lag` values known, latest first.
    known: Vec<L::Double>,
}

impl<L: Lanes> Lagged<L> {
    pub fn new(lanes: L, lag: usize, delay: Delay) -> Self {
        let missing = lanes.double(f64::NAN);
        Self { revealed: Track::new::<L>(missing, 1, delay), known: vec![missing; lag] }
    }

    /// Replaces each step's own value by the one that was `lag` values back at its origin.
    pub fn delay(&mut self, strand: &Strand<L>, values: &mut [L::Double]) {
        let (lanes, steps) = (strand.lanes, strand.len);
        self.revealed.now_mut(steps).copy_from_slice(values);
        kernel!(lanes, {
            self.revealed.delay(strand, choose_double(lanes));
            for (value, revealed) in values.iter_mut().zip(self.revealed.due(steps)) {
                *value = self.known[self.known.len() - 1];
                let (arrived, mut newer) = (revealed.known(), *revealed);
                for known in &mut self.known {
                    (*known, newer) = (newer.where_else(arrived, *known), *known);
                }
            }
        })
    }
}

impl<L: Lanes> Persist<L> for Lagged<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.revealed.visit(visitor, |visitor, value| visitor.double(value));
        visitor.doubles(&mut self.known);
    }
}
