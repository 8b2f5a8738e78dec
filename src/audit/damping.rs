//! How far to shrink bets that overlap. The experts size them as if hits were independent.
//!
//! If a score has the correlation ρ from one row to the next, its sums vary about (1 + ρ) / (1 − ρ) times as much, and
//! the best bet is that many times smaller. Only power rests on this.

use super::Options;
use super::score::Score;
use crate::Horizon;
use crate::engine::{Persist, Visitor};
use crate::simd::{Lanes, MAX_STEPS, Real, Singles, kernel};

/// The estimate starts as if it had seen this many independent rows.
const PRIOR_ROWS: f32 = 10.0;
/// Beyond this many rows, the older half is forgotten.
const MEMORY: f32 = 4096.0;

pub(super) struct Damping<L: Lanes> {
    /// The rows learned from, and the sums of their scores, of its squares, and of the squares of its changes.
    sums: [L::Single; 4],
    last: L::Single,
    /// What the bets at each step of the strand are multiplied by.
    factors: Vec<L::Single>,
}

impl<L: Lanes> Damping<L> {
    /// The default skeptic is damped beyond one step ahead. The others bet as their formulas say.
    pub fn if_needed(lanes: L, options: &Options, horizon: Horizon) -> Option<Self> {
        let zero = lanes.single(0.0);
        let is_needed = horizon.0 > 1 && options.skeptic.is_portfolio();
        is_needed.then(|| Self { sums: [zero; 4], last: zero, factors: vec![zero; MAX_STEPS] })
    }

    /// Works out the factors. None is less than the `allowance`, which would suit hits that move as one.
    pub fn plan(&mut self, lanes: L, score: &Score<L>, allowance: &[L::Single]) {
        kernel!(lanes, {
            let (zero, one, prior) = (lanes.single(0.0), lanes.single(1.0), PRIOR_ROWS * score.shape.variance);
            let [mut rows, mut total, mut squares, mut changes] = self.sums;
            let due = score.steps.due(allowance.len());
            for ((factor, least), row) in self.factors.iter_mut().zip(allowance).zip(due) {
                let spread = (squares - total * total / rows.max(one)).max(zero) + prior;
                let change = changes + 2.0 * prior;
                *factor = (change / (spread * 4.0 - change).max(change)).max(*least);

                let value = (row.up + row.down) * 0.5;
                let step = (value - self.last) * row.live;
                self.last = value.where_else(zero.lt(row.live), self.last);
                let kept = (one * 0.5).where_else((one * MEMORY).lt(rows + row.live), one);
                rows = (rows + row.live) * kept;
                total = (total + value) * kept;
                squares = (squares + value * value) * kept;
                changes = (changes + step * step) * kept;
            }
            self.sums = [rows, total, squares, changes];
        })
    }

    pub fn shrink(&self, lanes: L, bets: &mut [L::Single]) {
        kernel!(lanes, {
            for (bet, factor) in bets.iter_mut().zip(&self.factors) {
                *bet = *bet * *factor;
            }
        })
    }

    pub fn shrink_bundle(&self, lanes: L, bets: &mut [Singles<L>]) {
        kernel!(lanes, {
            for (bet, factor) in bets.iter_mut().zip(&self.factors) {
                *bet = *bet * lanes.every(*factor);
            }
        })
    }
}

impl<L: Lanes> Persist<L> for Damping<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        if visitor.format() >= 3 {
            visitor.singles(&mut self.sums);
            visitor.single(&mut self.last);
        }
    }
}
