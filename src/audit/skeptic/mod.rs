//! Skeptics: how a test's first unit of wealth is split, and the bettors that see all features at once.
//!
//! A new skeptic is a file with a [`Learner`] in it, a variant of [`Skeptic`] and an arm in each method below.

mod bets;
mod fixed;
mod ftrl;
mod least_squares;
mod ogd;
mod ons;
mod tracker;

use serde::Deserialize;

use super::Feature;
use super::dictionary::{Terms, numbers};
use super::score::{Score, Settled, Shape};
use crate::engine::{Persist, Track, Visitor};
use crate::error::{Error, require};
use crate::linear::Newton;
use crate::simd::{Lanes, unrolled};

/// The share of a portfolio's wealth that goes to least squares.
const LEAST_SQUARES_SHARE: f64 = 0.15;
/// The share that goes to the tracker.
const TRACKER_SHARE: f64 = 0.15;

/// Who bets against the forecasts. All are valid; they differ in how soon they find a fault.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Skeptic {
    /// A bettor on each feature, one that fits all of them by least squares and one that tracks recent rows.
    Portfolio,
    /// The online Newton step.
    Ons {
        /// The step size. The textbook value is `2 / (2 - ln 3)`.
        rate: f64,
        /// The starting curvature in each direction.
        ridge: f64,
    },
    /// Online gradient descent.
    Ogd {
        /// The step size, in standard deviations of the hit.
        rate: f64,
    },
    /// Follow the regularised leader.
    Ftrl {
        /// The step size, in standard deviations of the hit.
        rate: f64,
    },
    /// A bet that never learns. Positive means that the forecast is too high.
    Fixed {
        /// The bet when every feature is 0.
        bet: f64,
        /// What a unit of each feature, as it came, adds to the bet. One per feature, and 0 for a category.
        coefficients: Vec<f64>,
    },
}

/// Bettors with their shares of a test's wealth. The rest goes to the single-feature bettors.
pub(super) type Shares<L> = Vec<(f64, Box<dyn Bettor<L>>)>;

impl Skeptic {
    pub(super) fn check(&self, features: &[Feature]) -> Result<(), Error> {
        let positive = |name: &str, value: f64| {
            require!((1e-6..=1e6).contains(&value), "{name} must be between 1e-6 and 1e6, got {value}");
            Ok(())
        };
        match self {
            Self::Portfolio => Ok(()),
            Self::Ons { rate, ridge } => positive("rate", *rate).and(positive("ridge", *ridge)),
            Self::Ogd { rate } | Self::Ftrl { rate } => positive("rate", *rate),
            Self::Fixed { bet, coefficients } => fixed::check(*bet, coefficients, features),
        }
    }

    pub(super) fn terms(&self) -> Terms {
        match self {
            Self::Portfolio => Terms::Standardised,
            Self::Ons { .. } | Self::Ogd { .. } | Self::Ftrl { .. } => Terms::WithLevels,
            Self::Fixed { .. } => Terms::WithRaw,
        }
    }

    /// Whether it also bets on all quantiles together and on whole runs, and damps its bets under overlap.
    ///
    /// Otherwise a series' wealth is the mean of its tests'.
    pub(super) fn is_portfolio(&self) -> bool {
        matches!(self, Self::Portfolio)
    }

    /// The bettors for some quantiles that share a dictionary.
    pub(super) fn bettors<L: Lanes>(&self, lanes: L, features: &[Feature], quantiles: usize) -> Shares<L> {
        fn each<L: Lanes, T: Learner<L> + Clone + 'static>(learner: T, quantiles: usize) -> Box<dyn Bettor<L>> {
            Box::new(Each(vec![learner; quantiles]))
        }
        let width = self.terms().width(features);
        let only = match self {
            // On a constant alone, least squares would repeat the marginal bettor, and the tracker
            // would bet on runs of hits, which is not what a marginal audit is asked.
            Self::Portfolio if numbers(features) == 0 => return Vec::new(),
            Self::Portfolio => {
                return vec![
                    (LEAST_SQUARES_SHARE, Box::new(least_squares::LeastSquares::new(lanes, width, quantiles))),
                    (TRACKER_SHARE, each(tracker::Tracker::new(lanes, width), quantiles)),
                ];
            }
            Self::Ons { rate, ridge } => each(Newton::new(lanes, width, *rate, *ridge), quantiles),
            Self::Ogd { rate } => each(ogd::Ogd::new(lanes, width, *rate), quantiles),
            Self::Ftrl { rate } => each(ftrl::Ftrl::new(lanes, width, *rate), quantiles),
            Self::Fixed { bet, coefficients } => each(fixed::Fixed::new(*bet, coefficients, features), quantiles),
        };
        vec![(1.0, only)]
    }
}

/// Bets on all features at once, for each of the quantiles that share a dictionary.
pub(super) trait Bettor<L: Lanes>: Persist<L> + Send {
    /// Does the work on a strand's vectors that the quantiles have in common.
    fn prepare(&mut self, _lanes: L, _vectors: &Track<L::Single>, _steps: usize) {}

    fn bet(&mut self, lanes: L, quantile: usize, vectors: &Track<L::Single>, score: &Score<L>, bets: &mut [L::Single]);
}

/// An online learner for one quantile. Both methods must be `#[inline(always)]`.
///
/// It is never shown an outcome before that was known, and its bets are limited afterwards, so no learner
/// can break validity. A row that is not live must leave it unchanged.
trait Learner<L: Lanes>: Persist<L> + Send {
    fn bet(&self, vector: &[L::Single], shape: Shape) -> L::Single;
    /// Returns what it would have bet on the row, which learning works out anyway.
    fn learn(&mut self, vector: &[L::Single], row: Settled<L::Single>, shape: Shape) -> L::Single;
}

/// A learner for each quantile.
struct Each<T>(Vec<T>);

impl<L: Lanes, T: Learner<L>> Bettor<L> for Each<T> {
    fn bet(&mut self, lanes: L, quantile: usize, vectors: &Track<L::Single>, score: &Score<L>, bets: &mut [L::Single]) {
        let (learner, steps, width) = (&mut self.0[quantile], bets.len(), vectors.width());
        unrolled!(lanes, width, {
            let (shape, delayed) = (score.shape, vectors.is_delayed());
            let now = vectors.now(steps).chunks_exact(width).zip(bets);
            let due = vectors.due(steps).chunks_exact(width).zip(score.steps.due(steps));
            for ((now, bet), (due, row)) in now.zip(due) {
                let early = if delayed { Some(learner.bet(now, shape)) } else { None };
                *bet = early.unwrap_or(learner.learn(due, *row, shape));
            }
        })
    }
}

impl<L: Lanes, T: Learner<L>> Persist<L> for Each<T> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.0.visit(visitor);
    }
}
