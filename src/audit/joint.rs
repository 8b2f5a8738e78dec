//! Bets on all quantiles of a row together: that they are all too high or low, and too wide or narrow.
//!
//! Averaging over many quantiles spreads wealth thin, while most faults move them all at once. A joint score
//! is a signed sum of the quantiles' scores, each taking its less favourable side, so it has the same null.

use super::Options;
use super::damping::Damping;
use super::hits::Rounding;
use super::score::{Score, Settled, Shape};
use super::scratch::Scratch;
use super::single::{Constant, Reserve};
use crate::engine::{Delay, Persist, Place, Strand, Visitor};
use crate::ledger::{Account, Book, Wealth};
use crate::simd::{Lanes, Real, kernel};

/// Signs for each joint score that these quantiles allow: all alike, and by side of the median.
pub(super) fn patterns(options: &Options) -> Vec<Vec<f64>> {
    let side = |level: f64| f64::from(i8::from(level > 0.5) - i8::from(level < 0.5));
    let sides: Vec<f64> = options.quantiles.iter().map(|quantile| side(quantile.level)).collect();
    let shift = (sides.len() > 1).then(|| vec![1.0; sides.len()]);
    let spread = (sides.contains(&1.0) && sides.contains(&-1.0) && options.side.is_none()).then_some(sides);
    shift.into_iter().chain(spread).collect()
}

pub(super) struct Joint<L: Lanes> {
    signs: Vec<f64>,
    /// The most that a bet of 1 can lose when one outcome can tie with forecasts on both sides of the median.
    full_loss: f32,
    /// Whether the stake may depend on the forecasts.
    may_look: bool,
    score: Score<L>,
    reserve: Reserve<L>,
    damping: Option<Damping<L>>,
    bettor: Constant<L>,
    account: Account<L>,
    book: Book<L>,
}

impl<L: Lanes> Joint<L> {
    pub fn new(lanes: L, options: &Options, signs: &[f64], delay: Delay) -> Self {
        let terms = || options.quantiles.iter().map(|quantile| quantile.level).zip(signs.iter().copied());
        let sum = |term: &dyn Fn(f64, f64) -> f64| terms().map(|(level, sign)| term(level, sign)).sum::<f64>();
        let slack = sum(&|_, sign| sign.abs() * options.tolerance);
        let if_above = sum(&|level, sign| sign.max(0.0) * level);
        let if_below = sum(&|level, sign| (-sign).max(0.0) * (1.0 - level));
        let loss_down = sum(&|level, sign| (sign * (1.0 - level)).max(-sign * level));
        let variance = sum(&|a, first| sum(&|b, second| first * second * (a.min(b) - a * b)));
        let loss_up = if_above.max(if_below) + slack;
        let shape = Shape::new(loss_up as f32, (loss_down + slack) as f32, variance as f32).only(options.side);
        Self {
            signs: signs.to_vec(),
            full_loss: (if_above + if_below + slack) as f32,
            may_look: !options.sampled || !signs.contains(&-1.0),
            score: Score::new(lanes, shape, delay),
            reserve: Reserve::new(lanes),
            damping: Damping::if_needed(lanes, options, delay.horizon),
            bettor: Constant::new(lanes),
            account: Account::new(lanes, delay),
            book: Book::new(lanes, delay),
        }
    }

    /// Sums the quantiles' scores.
    ///
    /// "Too wide" loses on the upper quantiles or on the lower, never both, if the forecasts keep the two
    /// apart. It may then stake twice as much. A row that does not keep them apart is scaled down to the same
    /// risk. A missing outcome ties with everything, and is charged only what a real one could have cost.
    /// So is a count that is within 0.5 of forecasts on both sides: see `docs/guarantees.md`.
    pub fn settle<'a>(
        &mut self,
        strand: &Strand<L>,
        rounding: Rounding,
        quantiles: impl Iterator<Item = (&'a Score<L>, &'a [L::Double])> + Clone,
        live: &[L::Single],
    ) {
        let (lanes, steps, loss) = (strand.lanes, strand.len, self.score.shape.loss_up);
        kernel!(lanes, {
            let zero = lanes.single(0.0);
            for (step, out) in self.score.steps.now_mut(steps).iter_mut().enumerate() {
                let (mut up, mut down) = (zero, zero);
                let (mut lower, mut upper) = (lanes.double(f64::NEG_INFINITY), lanes.double(f64::INFINITY));
                for ((score, forecasts), &sign) in quantiles.clone().zip(&self.signs) {
                    let row = score.steps.now(steps)[step];
                    let (least, greatest) = rounding.forecast(lanes, forecasts[step]);
                    if sign > 0.0 {
                        (up, down) = (up + row.up, down + row.down);
                        upper = least.where_else(least.lt(upper), upper);
                    } else if sign < 0.0 {
                        (up, down) = (up - row.down, down - row.up);
                        lower = greatest.where_else(lower.lt(greatest), lower);
                    }
                }
                let apart = zero.lt(lanes.indicator(lower.lt(upper)) * f32::from(u8::from(self.may_look)));
                let scale = lanes.single(1.0).where_else(apart, lanes.single(loss / self.full_loss));
                *out = Settled { up: (up * scale).max(zero - loss), down: down * scale, live: live[step] };
            }
            self.score.steps.delay(strand, Settled::choose);
        })
    }

    /// Bets on the score, and adds `weight` times the wealth to the scratch space's total.
    pub fn play(
        &mut self,
        strand: &Strand<L>,
        scratch: &mut Scratch<L>,
        live: &[L::Single],
        allowance: &[L::Single],
        weight: f64,
    ) {
        let (lanes, bets) = (strand.lanes, &mut scratch.bets[0][..strand.len]);
        self.reserve.plan(lanes, &self.score, strand.len);
        self.bettor.bet(lanes, &self.score, &self.reserve, bets);
        if let Some(damping) = &mut self.damping {
            damping.plan(lanes, &self.score, allowance);
            damping.shrink(lanes, bets);
        }
        self.book.open(strand);
        self.score.settle(strand, bets, allowance, (1.0, &mut self.account), &mut self.book);
        self.book.close(strand, live, weight, &mut scratch.total);
    }

    pub fn wealth(&self, place: Place) -> Wealth {
        self.account.wealth(place)
    }
}

impl<L: Lanes> Persist<L> for Joint<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.score.visit(visitor);
        self.reserve.visit(visitor);
        self.bettor.visit(visitor);
        self.account.visit(visitor);
        self.book.visit(visitor);
        self.damping.as_mut_slice().visit(visitor);
    }
}
