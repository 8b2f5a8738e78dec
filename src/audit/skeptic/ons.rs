//! The online Newton step on the log payoff.

use super::Learner;
use super::bets::{allowed, gradient};
use crate::audit::score::{Settled, Shape};
use crate::linear::{Newton, dot};
use crate::simd::Lanes;

impl<L: Lanes> Learner<L> for Newton<L> {
    #[inline(always)]
    fn bet(&self, vector: &[L::Single], shape: Shape) -> L::Single {
        allowed(dot(vector, &self.theta), shape)
    }

    #[inline(always)]
    fn learn(&mut self, vector: &[L::Single], row: Settled<L::Single>, shape: Shape) -> L::Single {
        let wanted = dot(vector, &self.theta);
        let bet = allowed(wanted, shape);
        self.step(vector, wanted - bet, gradient(bet, row), row.live);
        bet
    }
}
