//! What a bet is settled on. With the claims and the ledger, this is all that validity rests on.

use super::Side;
use crate::engine::{Delay, Persist, Strand, Track, Visitor, choose_single};
use crate::ledger::{Account, Book};
use crate::simd::{Lanes, Real, Singles};

/// No bet risks more than this share of its account.
pub(super) const MOST_RISK: f32 = 0.9;

/// The constants of a score.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    /// The most that a bet of 1 can lose.
    pub loss_up: f32,
    /// The most that a bet of -1 can lose.
    pub loss_down: f32,
    /// The score's variance under a perfect forecaster of continuous outcomes.
    pub variance: f32,
    /// For a score of hits.
    pub tolerance: f32,
    /// The highest bet that risks a whole account and the lowest, or 0 for a side that is not bet on.
    highest: f32,
    lowest: f32,
}

impl Shape {
    pub fn new(loss_up: f32, loss_down: f32, variance: f32) -> Self {
        Self { loss_up, loss_down, variance, tolerance: 0.0, highest: loss_up.recip(), lowest: -loss_down.recip() }
    }

    pub fn of_quantile(level: f64, tolerance: f64) -> Self {
        let (loss_up, loss_down) = ((level + tolerance) as f32, (1.0 - level + tolerance) as f32);
        Self { tolerance: tolerance as f32, ..Self::new(loss_up, loss_down, (level * (1.0 - level)) as f32) }
    }

    /// The same, with no bets but those on this side if one is given.
    pub fn only(self, side: Option<Side>) -> Self {
        match side {
            Some(Side::TooHigh) => Self { lowest: 0.0, ..self },
            Some(Side::TooLow) => Self { highest: 0.0, ..self },
            None => self,
        }
    }

    pub fn allows(self, side: Side) -> bool {
        if side == Side::TooHigh { self.highest > 0.0 } else { self.lowest < 0.0 }
    }

    /// How far off a forecast is, given how much too high it surely is and may be. A side with no bets is never off.
    #[inline]
    pub fn fault(self, surely: f64, possibly: f64) -> f64 {
        let too_high = if self.highest > 0.0 { surely.max(0.0) } else { 0.0 };
        let too_low = if self.lowest < 0.0 { possibly.min(0.0) } else { 0.0 };
        too_high + too_low
    }

    /// The lowest and highest bets that risk this share of an account.
    #[inline(always)]
    pub fn limits<F: Real<f32>>(self, risk: F) -> (F, F) {
        (risk * self.lowest, risk * self.highest)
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
    /// What a bet of -1 loses: `1{y ≤ q} - (τ - ε)` for a quantile.
    pub down: F,
    /// 1 if there was a forecast to bet on. Otherwise all three are 0.
    pub live: F,
}

impl<F: Real<f32>> Settled<F> {
    /// Each side has a settlement of its own, so a tie goes against the bettor whichever way the bet went.
    #[inline(always)]
    pub fn gain(self, bet: F) -> F {
        bet * self.up.where_else(bet.splat(0.0).lt(bet), self.down)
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

    /// The centred hit `1{y ≤ q} - τ` of a quantile, or any other score, and 0 on a tie.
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
