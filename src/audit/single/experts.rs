//! The parts of a single-feature bettor: an estimate of the edge, and a blend of experts who bet on it.

use crate::audit::scale::MEMORY;
use crate::audit::score::{MOST_RISK, Score, Settled, Shape};
use crate::engine::{Persist, Visitor};
use crate::simd::{Lanes, MAX_STEPS, Mask, Real, kernel};

/// An estimate starts as if it had seen this many rows with no fault.
const PRIOR_ROWS: f32 = 15.0;
/// The size of the steady experts' bets, in standard deviations of the score.
const STEADY: f32 = 0.25;
/// The size of the bold experts' bets. They catch gross faults within a few rows.
const BOLD: f32 = 0.5;
/// Starting odds: the Kelly expert, the steady pair and the bold pair.
const PRIOR: [f32; 5] = [1.5, 0.8, 0.8, 1.5, 1.5];
/// Odds stay within these, where single precision is safe.
pub(super) const ODDS: (f32, f32) = (1e-12, 1e30);
/// Starting odds on not betting.
const RESERVE: f32 = 0.5;
/// After `n` rows, `√(PATIENCE / (PATIENCE + n))` of the reserve is left.
const PATIENCE: f32 = 100.0;

/// The sums for ridge regressions through the origin of the two scores on a positive weight.
#[derive(Clone, Copy)]
pub(super) struct Edge<F> {
    squares: F,
    up: F,
    down: F,
}

impl<F: Real<f32>> Edge<F> {
    pub fn new(zero: F) -> Self {
        Self { squares: zero + PRIOR_ROWS, up: zero, down: zero }
    }

    /// The gain per unit bet and weight, signed by the side to take. It is 0 while ties leave room for the null.
    #[inline(always)]
    pub fn estimate(self) -> F {
        self.up.splat(0.0).clip(self.up, self.down) / self.squares
    }

    /// Whether a tile of weights could take it to its limit. It spares `learn` a check at every step.
    #[inline(always)]
    pub fn may_fill(self) -> bool {
        self.squares.splat(MEMORY * 0.99).lt(self.squares).any()
    }

    #[inline(always)]
    pub fn learn(&mut self, weight: F, row: Settled<F>, may_fill: bool) {
        self.squares = self.squares.add_product(weight * row.live, weight);
        (self.up, self.down) = (self.up.add_product(weight, row.up), self.down.add_product(weight, row.down));
        if may_fill && weight.splat(MEMORY).lt(self.squares).any() {
            let half = Self { squares: self.squares * 0.5, up: self.up * 0.5, down: self.down * 0.5 };
            *self = half.where_else(weight.splat(MEMORY).lt(self.squares), *self);
        }
    }

    #[inline(always)]
    pub fn where_else(self, mask: F::Mask, other: Self) -> Self {
        Self {
            squares: self.squares.where_else(mask, other.squares),
            up: self.up.where_else(mask, other.up),
            down: self.down.where_else(mask, other.down),
        }
    }
}

impl<L: Lanes> Persist<L> for Edge<L::Single> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        [&mut self.squares, &mut self.up, &mut self.down].into_iter().for_each(|field| visitor.single(field));
    }
}

/// What the experts would bet on a score.
#[derive(Clone, Copy)]
pub(super) struct Experts<F> {
    low: F,
    high: F,
    precision: f32,
    unit: f32,
}

impl<F: Real<f32>> Experts<F> {
    #[inline(always)]
    pub fn new(zero: F, shape: Shape) -> Self {
        let (low, high) = shape.limits(zero + MOST_RISK);
        Self { low, high, precision: shape.variance.recip(), unit: shape.variance.sqrt().recip() }
    }

    /// The Kelly bet on the edge, then pairs of fixed bets for and against the feature's `value`.
    #[inline(always)]
    pub fn bets<const N: usize>(self, value: F, edge: F) -> [F; N] {
        self.weighted_bets(value, value.abs(), edge)
    }

    /// The same, with the Kelly bet scaled by `weight` in place of the size of the value.
    #[inline(always)]
    pub fn weighted_bets<const N: usize>(self, value: F, weight: F, edge: F) -> [F; N] {
        let mut bets = [weight * self.precision * edge; N];
        for (bet, size) in bets[1..].iter_mut().zip([STEADY, -STEADY, BOLD, -BOLD]) {
            *bet = value * (size * self.unit);
        }
        for bet in &mut bets {
            *bet = bet.clip(self.low, self.high);
        }
        bets
    }
}

/// Each expert's odds: the wealth it would have by now. Betting their weighted mean earns their sum.
#[derive(Clone, Copy)]
pub(super) struct Blend<F, const N: usize>([F; N]);

impl<F: Real<f32>, const N: usize> Blend<F, N> {
    pub fn new(zero: F) -> Self {
        Self(std::array::from_fn(|expert| zero + PRIOR[expert]))
    }

    /// The weighted mean of the experts' bets and, at odds of `reserve`, of not betting.
    #[inline(always)]
    pub fn bet(&self, bets: [F; N], reserve: F) -> F {
        self.bet_beside(bets, reserve.splat(0.0), reserve)
    }

    /// The same beside other experts, given the sum of their bets times their odds, and the `total` of those odds.
    #[inline(always)]
    pub fn bet_beside(&self, bets: [F; N], mut staked: F, mut total: F) -> F {
        for (odds, bet) in self.0.iter().zip(&bets) {
            (staked, total) = (staked.add_product(*odds, *bet), total + *odds);
        }
        staked / total
    }

    #[inline(always)]
    pub fn where_else(mut self, mask: F::Mask, other: Self) -> Self {
        for (odds, other) in self.0.iter_mut().zip(other.0) {
            *odds = odds.where_else(mask, other);
        }
        self
    }

    /// Each steady expert also receives `released`, so a long healthy history cannot ruin them for good.
    #[inline(always)]
    pub fn learn(&mut self, bets: [F; N], row: Settled<F>, released: F) {
        for (expert, (odds, bet)) in self.0.iter_mut().zip(bets).enumerate() {
            let grown = odds.add_product(*odds, row.gain(bet));
            let topped = if matches!(expert, 1 | 2) { grown + released } else { grown.max(bet.splat(ODDS.0)) };
            *odds = topped.min(bet.splat(ODDS.1));
        }
    }
}

impl<L: Lanes, const N: usize> Persist<L> for Blend<L::Single, N> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.singles(&mut self.0);
    }
}

/// The schedule on which a test's bettors draw down their reserve.
pub(in crate::audit) struct Reserve<L: Lanes> {
    rows: L::Single,
    /// What is left at each step of the strand.
    pub(super) left: Vec<L::Single>,
    /// What each step then releases to each steady expert.
    pub(super) released: Vec<L::Single>,
}

impl<L: Lanes> Reserve<L> {
    pub fn new(lanes: L) -> Self {
        let blank = vec![lanes.single(0.0); MAX_STEPS];
        Self { rows: lanes.single(0.0), left: blank.clone(), released: blank }
    }

    pub fn plan(&mut self, lanes: L, score: &Score<L>, steps: usize) {
        kernel!(lanes, {
            let (mut rows, left, released) = (self.rows, &mut self.left[..steps], &mut self.released[..steps]);
            for (step, row) in score.steps.due(steps).iter().enumerate() {
                (left[step], released[step]) = (rows, row.live);
                rows = rows + row.live;
            }
            self.rows = rows;
            // Apart from the count, so that a single lane vectorises over time.
            for (left, released) in left.iter_mut().zip(released) {
                let rate = lanes.single(1.0) / (*left + PATIENCE);
                *left = (rate * PATIENCE).sqrt() * RESERVE;
                *released = *left * rate * *released * 0.25;
            }
        })
    }
}

impl<L: Lanes> Persist<L> for Reserve<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.single(&mut self.rows);
    }
}
