//! What a bet is settled on. With `hits.rs` and the ledger, this is all that validity rests on.

use crate::engine::{Persist, Track, Visitor};
use crate::ledger::{Horizon, Wagers};
use crate::simd::{Lanes, Real, kernel};

/// No bet risks more than this share of its account.
pub(super) const MOST_RISK: f32 = 0.9;

/// The constants of a score.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// The most that a bet of 1 can lose.
    pub loss_up: f32,
    /// The most that a bet of -1 can lose.
    pub loss_down: f32,
    /// The score's variance under a perfect forecaster of continuous outcomes.
    pub variance: f32,
    pub tolerance: f32,
}

impl Shape {
    pub fn of_quantile(level: f64, tolerance: f64) -> Self {
        Self {
            loss_up: (level + tolerance) as f32,
            loss_down: (1.0 - level + tolerance) as f32,
            variance: (level * (1.0 - level)) as f32,
            tolerance: tolerance as f32,
        }
    }

    /// The lowest and highest bets that risk this share of an account.
    #[inline(always)]
    pub fn limits<F: Real<f32>>(self, risk: F) -> (F, F) {
        (risk * -self.loss_down.recip(), risk * self.loss_up.recip())
    }
}

/// One step of a score. Under the null, `up` has mean at most 0 and `down` at least 0.
#[derive(Clone, Copy)]
pub(super) struct Settled<F> {
    /// What a bet of 1 gains: `1{y < q} - (τ + ε)` for a quantile.
    pub up: F,
    /// What a bet of -1 loses: `1{y ≤ q} - (τ - ε)` for a quantile. Never less than `up`.
    pub down: F,
    /// 1 if there was a forecast to bet on. Otherwise all three are 0.
    pub live: F,
}

impl<F: Real<f32>> Settled<F> {
    /// The worse of the two settlements, so a tie goes against the bettor whichever way the bet went.
    #[inline(always)]
    pub fn gain(self, bet: F) -> F {
        (bet * self.up).min(bet * self.down)
    }

    /// The centred hit `1{y ≤ q} - τ` of a quantile, or 0 on a tie.
    #[inline(always)]
    pub fn centred_hit(self, shape: Shape) -> F {
        let tie = self.up.splat(0.5 + 2.0 * shape.tolerance).lt(self.down - self.up);
        self.up.splat(0.0).where_else(tie, (self.up + self.down) * 0.5)
    }
}

/// A score over a strand.
pub(super) struct Score<L: Lanes> {
    pub shape: Shape,
    pub steps: Track<Settled<L::Single>>,
}

impl<L: Lanes> Score<L> {
    pub fn new(lanes: L, shape: Shape, horizon: Horizon) -> Self {
        let zero = lanes.single(0.0);
        Self { shape, steps: Track::new::<L>(Settled { up: zero, down: zero, live: zero }, 1, horizon.0) }
    }

    /// Limits each bet to the risk allowed and settles it. Any bets at all are safe here, NaN included.
    pub fn wager(&self, lanes: L, bets: &[L::Single], allowance: &[L::Single], wagers: &mut Wagers<L>) {
        kernel!(lanes, {
            let (steps, shape, overlapping) = (bets.len(), self.shape, self.steps.is_delayed());
            let (zero, most) = (lanes.single(0.0), lanes.single(MOST_RISK));
            let (settled, allowance) = (self.steps.now(steps), &allowance[..steps]);
            let (risk, gain) = (&mut wagers.risk[..steps], &mut wagers.gain[..steps]);
            for step in 0..steps {
                let (low, high) = shape.limits(allowance[step].min(most) * settled[step].live);
                let bet = bets[step].where_else(bets[step].known(), zero).clip(low, high);
                gain[step] = settled[step].gain(bet);
                if overlapping {
                    risk[step] = (bet * shape.loss_up).max(bet * -shape.loss_down);
                    // Rounding must not make a bet lose more than it risked.
                    gain[step] = gain[step].max(zero - risk[step]);
                }
            }
        })
    }
}

impl<L: Lanes> Persist<L> for Score<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        for Settled { up, down, live } in self.steps.past.in_order_mut(visitor.elapsed()) {
            [up, down, live].into_iter().for_each(|field| visitor.single(field));
        }
    }
}
