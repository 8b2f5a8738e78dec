//! Which run is being bet on. That depends only on when earlier runs were issued.

use serde::{Deserialize, Serialize};

use crate::Horizon;
use crate::engine::{Persist, Visitor};
use crate::simd::{Lanes, Real};

/// A run is taken up if the one before had ended by its origin. It is followed for as many steps as lay between it and
/// the run issued before it, though at least to the shortest horizon and at most to the longest.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(in crate::audit) struct Schedule<F> {
    shortest: f32,
    longest: f32,
    /// Steps since a run was last seen, or minus infinity before the first.
    since_seen: F,
    /// Steps since the last run ended, up to the shortest horizon.
    since_end: F,
    /// The horizon that the present run has reached, or 0 if there is none.
    reached: F,
    /// The horizon at which it ends.
    length: F,
}

impl<F: Real<f32>> Schedule<F> {
    pub fn new(zero: F, horizons: &[Horizon]) -> Self {
        let steps = || horizons.iter().map(|horizon| horizon.0 as f32);
        let shortest = steps().fold(f32::INFINITY, f32::min);
        Self {
            shortest,
            longest: steps().fold(0.0, f32::max),
            since_seen: zero.splat(f32::NEG_INFINITY),
            since_end: zero.splat(shortest),
            reached: zero,
            length: zero,
        }
    }

    /// Takes up no run that was issued before now.
    pub fn begin_now(&mut self) {
        self.since_end = self.since_end.splat(0.0);
    }

    /// A run shows itself by a row at this horizon.
    pub fn shortest(&self) -> usize {
        self.shortest as usize
    }

    /// The steps from a run's first row to its row at this horizon, counting both.
    #[inline(always)]
    pub fn steps_up_to(&self, horizon: F) -> F {
        horizon - (self.shortest - 1.0)
    }

    /// Moves on a step. Returns the horizon whose rows belong to the run, or 0, and whether the run ends with them.
    #[inline(always)]
    pub fn step(&mut self, sees_run: F::Mask) -> (F, F::Mask) {
        let zero = self.reached.splat(0.0);
        let (shortest, longest) = (zero.splat(self.shortest), zero.splat(self.longest));
        let gap = (self.since_seen + 1.0).min(longest);
        self.since_seen = zero.where_else(sees_run, gap);
        self.since_end = (self.since_end + 1.0).min(shortest);

        let is_busy = zero.lt(self.reached);
        let starts = sees_run & !is_busy & shortest.le(self.since_end);
        self.length = gap.max(shortest).where_else(starts, self.length);
        let horizon = (self.reached + 1.0).where_else(is_busy, shortest.where_else(starts, zero));

        let ends = zero.lt(horizon) & self.length.le(horizon);
        self.reached = zero.where_else(ends, horizon);
        self.since_end = zero.where_else(ends, self.since_end);
        (horizon, ends)
    }

    /// Whether a bet may be open. Beyond one step ahead, a run may have been issued that has yet to show itself.
    #[inline(always)]
    pub fn may_be_open(&self) -> F::Mask {
        let zero = self.reached.splat(0.0);
        zero.lt(self.reached + self.since_end * (self.shortest - 1.0))
    }
}

impl<L: Lanes> Persist<L> for Schedule<L::Single> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        let Self { since_seen, since_end, reached, length, .. } = self;
        [since_seen, since_end, reached, length].into_iter().for_each(|field| visitor.single(field));
    }
}
