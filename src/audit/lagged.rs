//! Features made from a test's own past: the hit or error some outcomes before the origin.

use crate::engine::{Persist, Strand, Track, Visitor};
use crate::ledger::Horizon;
use crate::simd::{Lanes, Real, kernel};

pub(super) struct Lagged<L: Lanes> {
    /// The value that each step's outcome will reveal, or NaN if it reveals none.
    revealed: Track<L::Double>,
    /// The last `lag` values known, latest first.
    known: Vec<L::Double>,
}

impl<L: Lanes> Lagged<L> {
    pub fn new(lanes: L, lag: usize, horizon: Horizon) -> Self {
        let missing = lanes.double(f64::NAN);
        Self { revealed: Track::new::<L>(missing, 1, horizon.0), known: vec![missing; lag] }
    }

    /// Replaces each step's own value by the one that was `lag` values back at its origin.
    pub fn delay(&mut self, strand: &Strand<L>, values: &mut [L::Double]) {
        let (lanes, steps, slots) = (strand.lanes, strand.len, strand.slots());
        self.revealed.now_mut(steps).copy_from_slice(values);
        kernel!(lanes, {
            self.revealed.delay(slots);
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
        self.revealed.past.in_order_mut(visitor.elapsed()).for_each(|value| visitor.double(value));
        visitor.doubles(&mut self.known);
    }
}
