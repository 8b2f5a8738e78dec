//! What a bet is settled on. With `hits.rs` and the ledger, this is all that validity rests on.

use crate::engine::{Delay, Persist, Strand, Track, Visitor, choose_single};
use crate::ledger::{Account, Book};
use crate::simd::{Lanes, Real, Singles};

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

    /// Limits a bet to the risk allowed, and gives its risk and gain. Any bet at all is safe here, NaN included.
    ///
    /// There is an `allowance` only under overlap.
    #[inline(always)]
    pub fn wager<F: Real<f32>>(self, bet: F, row: Settled<F>, allowance: Option<F>) -> (F, F) {
        let (zero, most) = (bet.splat(0.0), bet.splat(MOST_RISK));
        let (low, high) =
            self.limits(if let Some(allowance) = allowance { allowance.min(most) * row.live } else { most });
        let bet = bet.where_else(bet.known(), zero).clip(low, high);
        let (risk, gain) = ((bet * self.loss_up).max(bet * -self.loss_down), row.gain(bet));
        // Rounding must not make a bet lose more than it risked.
        (risk, if allowance.is_some() { gain.max(zero - risk) } else { gain })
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

    #[inline(always)]
    pub fn every<L: Lanes<Single = F>>(self, lanes: L) -> Settled<Singles<L>> {
        Settled { up: lanes.every(self.up), down: lanes.every(self.down), live: lanes.every(self.live) }
    }

    /// See [`Choose`](crate::engine::Choose).
    #[inline(always)]
    pub fn choose(self, flag: F, other: Self) -> Self {
        Self {
            up: choose_single(self.up, flag, other.up),
            down: choose_single(self.down, flag, other.down),
            live: choose_single(self.live, flag, other.live),
        }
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
    pub fn new(lanes: L, shape: Shape, delay: Delay) -> Self {
        let zero = lanes.single(0.0);
        Self { shape, steps: Track::new::<L>(Settled { up: zero, down: zero, live: zero }, 1, delay) }
    }

    /// Settles bets on a strand into an account, which has this weight in the book.
    pub fn settle(
        &self,
        strand: &Strand<L>,
        bets: &[L::Single],
        allowance: &[L::Single],
        (weight, account): (f64, &mut Account<L>),
        book: &mut Book<L>,
    ) {
        let (shape, rows) = (self.shape, self.steps.now(strand.len));
        account.settle(
            strand,
            weight,
            book,
            #[inline(always)]
            move |step: usize, overlaps: bool| shape.wager(bets[step], rows[step], overlaps.then(|| allowance[step])),
        );
    }
}

impl<L: Lanes> Persist<L> for Score<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.steps.visit(visitor, |visitor, Settled { up, down, live }| {
            [up, down, live].into_iter().for_each(|field| visitor.single(field));
        });
    }
}
