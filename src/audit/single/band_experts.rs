//! The experts who bet only within a band of a number. They join the blend of that number's bettor.

use super::experts::ODDS;
use crate::audit::bands::BANDS;
use crate::audit::score::{Settled, Shape};
use crate::engine::{Persist, Visitor};
use crate::simd::{Lanes, Mask, Real};

/// The size of their bets, in standard deviations of the score.
const SIZE: f32 = 0.5;
/// The most that one of those bets risks.
const RISK: f32 = 0.6;
/// Each expert's starting odds.
const PRIOR: f32 = 0.15;

/// The bets on "too high" and on "too low".
#[inline(always)]
pub(super) fn band_bets<F: Real<f32>>(zero: F, shape: Shape) -> [F; 2] {
    let (low, high) = shape.limits(zero + RISK);
    let size = SIZE / shape.variance.sqrt();
    [high.min(zero + size), low.max(zero - size)]
}

/// The odds of the experts on "too high" and on "too low": for each band, and then for both tails together.
#[derive(Clone, Copy)]
pub(super) struct BandExperts<F>([[F; BANDS + 1]; 2]);

impl<F: Real<f32>> BandExperts<F> {
    pub fn new(zero: F) -> Self {
        Self([[zero + PRIOR; BANDS + 1]; 2])
    }

    #[inline(always)]
    pub fn total(&self) -> F {
        let [up, down] = self.0;
        ((up[0] + up[1]) + (up[2] + up[3])) + ((down[0] + down[1]) + (down[2] + down[3]))
    }

    /// The sum of their bets on a row in these bands, each times its odds.
    #[inline(always)]
    pub fn staked(&self, bands: [F::Mask; BANDS], [up, down]: [F; 2]) -> F {
        (awake(self.0[0], bands) * up).add_product(awake(self.0[1], bands), down)
    }

    /// Each expert who bet also receives `released`, so that a band can still be found after a long healthy history.
    ///
    /// Returns the new total.
    #[inline(always)]
    pub fn learn(&mut self, bands: [F::Mask; BANDS], [up, down]: [F; 2], row: Settled<F>, released: F) -> F {
        let (one, [lowest, middle, highest]) = (up.splat(1.0), bands);
        let payoffs = [one.add_product(up, row.up), one.add_product(down, row.down)];
        for (odds, payoff) in self.0.iter_mut().zip(payoffs) {
            for (odds, has_bet) in odds.iter_mut().zip([lowest, middle, highest, lowest | highest]) {
                *odds = released.add_product(*odds, payoff).where_else(has_bet, *odds);
            }
        }
        let (total, most) = (self.total(), up.splat(ODDS.1));
        if !most.lt(total).any() {
            return total;
        }
        for odds in self.0.as_flattened_mut() {
            *odds = odds.min(most);
        }
        self.total()
    }
}

/// The odds of those who bet on a row in these bands.
#[inline(always)]
fn awake<F: Real<f32>>(odds: [F; BANDS + 1], [lowest, middle, highest]: [F::Mask; BANDS]) -> F {
    let in_a_tail = odds[0].where_else(lowest, odds[2]) + odds[BANDS];
    in_a_tail.where_else(lowest | highest, odds[1].where_else(middle, odds[1].splat(0.0)))
}

impl<L: Lanes> Persist<L> for BandExperts<L::Single> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.singles(self.0.as_flattened_mut());
    }
}
