//! What a forecast claims about its outcome, with one file for each kind.
//!
//! A claim turns rows into a [score](super::score) that has a mean of at most 0 on each side if the forecasts are right,
//! and a known worst loss. Nothing that bets needs to know more. The proofs are in `docs/guarantees.md`.

mod interval;
mod mean;
mod probability;
mod quantile;
mod shortfall;

use serde::Deserialize;

pub use interval::Interval;
pub use mean::Mean;
pub use probability::Probability;
pub(super) use probability::check_classes;
pub use quantile::Quantile;
pub use shortfall::Shortfall;

use super::hits::Rounding;
use super::score::{Settled, Shape};
use super::tally::Hits;
use crate::Error;
use crate::engine::{Delay, Strand, Visitor};
use crate::simd::{Lanes, Real, Truth, kernel};

/// Runs and fleets bet on hits. They treat a score that is no count of hits as one with this level.
const NOMINAL_LEVEL: f64 = 0.5;
/// Means and shortfalls stay within this, so that their squares and sums are finite.
const LARGEST: f64 = 1e100;

/// One forecast per row, of any kind. Where one of its columns is NaN there is no bet.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Forecast {
    /// See [`Quantile`].
    Quantile(Quantile),
    /// See [`Interval`].
    Interval(Interval),
    /// See [`Probability`].
    Probability(Probability),
    /// See [`Mean`].
    Mean(Mean),
    /// See [`Shortfall`].
    Shortfall(Shortfall),
}

impl Forecast {
    pub(super) fn spec(&self, tolerance: f64) -> Spec {
        match self {
            Self::Quantile(quantile) => quantile.spec(tolerance),
            Self::Interval(interval) => interval.spec(tolerance),
            Self::Probability(probability) => probability.spec(),
            Self::Mean(mean) => mean.spec(),
            Self::Shortfall(shortfall) => shortfall.spec(),
        }
    }

    pub(super) fn claim<L: Lanes>(self, lanes: L, delay: Delay) -> Box<dyn Claim<L>> {
        match self {
            Self::Quantile(quantile) => Box::new(quantile),
            Self::Interval(interval) => Box::new(interval),
            Self::Probability(probability) => Box::new(probability),
            Self::Mean(mean) => Box::new(mean::CappedErrors::new(lanes, mean, delay)),
            Self::Shortfall(shortfall) => Box::new(shortfall),
        }
    }
}

/// What is known of a claim before any row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spec {
    /// The panel column of the forecast, and of a second number if it has one.
    pub column: usize,
    pub second: Option<usize>,
    pub shape: Shape,
    /// Whether its score is a hit less the `level`. If not, it is *measured*: it has a realised value to be set against.
    pub is_counted: bool,
    pub level: f64,
    /// The standard deviation of a hit, or of what runs and fleets take for one.
    pub deviation_of_hit: f64,
    /// Small bets that are always on the table.
    pub standing_bets: &'static [f32],
}

impl Spec {
    fn counted(column: usize, level: f64, tolerance: f64) -> Self {
        let shape = Shape::of_quantile(level, tolerance);
        let deviation_of_hit = (level * (1.0 - level)).sqrt();
        Self { column, second: None, shape, is_counted: true, level, deviation_of_hit, standing_bets: &[] }
    }

    fn measured(column: usize, shape: Shape) -> Self {
        let level = NOMINAL_LEVEL;
        let deviation_of_hit = level * f64::from(shape.variance.sqrt() / shape.loss_up);
        Self { column, second: None, shape, is_counted: false, level, deviation_of_hit, standing_bets: &[] }
    }
}

/// One forecast's rows over a strand.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a, L: Lanes> {
    pub outcomes: &'a [L::Double],
    /// 1 where the real outcome was at least the recorded one.
    pub censored: Option<&'a [L::Double]>,
    /// NaN where there is no bet.
    pub forecasts: &'a [L::Double],
    /// Its second numbers, if it has any.
    pub seconds: &'a [L::Double],
    pub rounding: Rounding,
    pub tolerance: f64,
}

impl<L: Lanes> Rows<'_, L> {
    #[inline(always)]
    fn is_censored(&self, step: usize) -> Option<Truth<L>> {
        let censored = self.censored?[step];
        Some(censored.eq(censored.splat(1.0)))
    }

    /// The least and the greatest that the real outcome can have been.
    #[inline(always)]
    fn range(&self, step: usize) -> (L::Double, L::Double) {
        let outcome = self.outcomes[step];
        let is_exact = match self.is_censored(step) {
            Some(is_censored) => outcome.known() & !is_censored,
            None => outcome.known(),
        };
        let least = outcome.where_else(outcome.known(), outcome.splat(f64::NEG_INFINITY));
        (least, outcome.where_else(is_exact, outcome.splat(f64::INFINITY)))
    }
}

/// Where a claim writes how each row ended.
pub(super) struct Endings<'a, L: Lanes> {
    pub scores: &'a mut [Settled<L::Single>],
    pub shape: Shape,
    /// For a counted claim.
    pub hits: &'a mut [Hits<L::Single>],
    /// For a measured claim: what the forecast should equal on average, or NaN if the outcome is missing.
    pub realised: &'a mut [L::Double],
    /// For a measured claim: what a unit staked on "too high" and on "too low" pays back, for runs and fleets.
    pub payoffs: &'a mut [[L::Single; 2]],
}

impl<F: Real<f32>> Settled<F> {
    /// What a unit staked on either side pays back, if a bet of 1 can lose this much.
    #[inline(always)]
    fn payoffs(self, worst_loss: f32) -> [F; 2] {
        [self.live + self.up * worst_loss.recip(), self.live - self.down * worst_loss.recip()]
    }
}

/// The sum of a forecast's losses, and the rows that have one.
#[derive(Clone, Copy)]
pub(super) struct Losses<L: Lanes> {
    pub total: L::Double,
    pub rows: L::Double,
}

impl<L: Lanes> Losses<L> {
    /// Adds the loss of each step, unless it is NaN. `loss` must be `#[inline(always)]`.
    #[inline(always)]
    fn add(&mut self, lanes: L, steps: usize, loss: impl Fn(usize) -> L::Double) {
        kernel!(lanes, {
            let (mut total, mut rows) = (self.total, lanes.single(0.0));
            for step in 0..steps {
                let loss = loss(step);
                total = total + loss.where_else(loss.known(), lanes.double(0.0));
                rows = rows + lanes.indicator(loss.known());
            }
            *self = Self { total, rows: self.rows + lanes.widen(rows) };
        })
    }
}

/// One kind of forecast, at one horizon.
pub(super) trait Claim<L: Lanes>: Send {
    /// Refuses rows that make no sense.
    fn check(&self, _strand: &Strand<L>, _rows: &Rows<L>, _outcome: usize) -> Result<(), Error> {
        Ok(())
    }

    /// Scores the rows. Any doubt about an outcome must go against the bettor, on either side.
    fn settle(&mut self, strand: &Strand<L>, rows: &Rows<L>, endings: Endings<L>);

    /// Adds the usual loss of such a forecast, if it has one. No bet depends on it.
    fn add_losses(&self, _lanes: L, _rows: &Rows<L>, _realised: &[L::Double], _losses: &mut Losses<L>) {}

    /// Shows the visitor whatever it has learned.
    fn visit(&mut self, _visitor: &mut dyn Visitor<L>) {}
}

/// Refuses an outcome or a forecast that is too large to be added up.
fn check_finite<L: Lanes>(strand: &Strand<L>, rows: &Rows<L>, [outcome, column]: [usize; 2]) -> Result<(), Error> {
    for (values, column) in [(rows.outcomes, outcome), (rows.forecasts, column)] {
        strand.forbid(
            (Some(column), "must be within ±1e100"),
            #[inline(always)]
            |step| values[step].splat(LARGEST).lt(values[step].abs()) & rows.forecasts[step].known(),
        )?;
    }
    Ok(())
}

fn add_squared_errors<L: Lanes>(lanes: L, forecasts: &[L::Double], realised: &[L::Double], losses: &mut Losses<L>) {
    losses.add(
        lanes,
        forecasts.len(),
        #[inline(always)]
        |step| (forecasts[step] - realised[step]) * (forecasts[step] - realised[step]),
    );
}
