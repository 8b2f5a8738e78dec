//! What an audit tests, and with what.

use serde::Deserialize;

use super::bands::BANDS;
use super::claim::Spec;
use super::dictionary::numbers;
use super::{Forecast, Interval, Quantile, Shortfall, Skeptic};
use crate::Horizon;
use crate::engine::{Delay, check_footprint};
use crate::error::{Error, require};
use crate::ledger::{check_alpha, check_run_length};

/// The most quantiles, or forecasts of any kind, in one audit.
pub const MAX_QUANTILES: usize = 200;
/// The most features in one audit.
pub const MAX_FEATURES: usize = 256;
/// The most levels that a category can tell apart within one series.
pub const MAX_LEVELS: usize = 64;
/// The furthest back that a lagged feature can look.
pub const MAX_LAG: usize = 1000;
/// Quantile levels stay this far from 0 and 1, which bounds how fast wealth can grow.
const MARGIN: f64 = 1e-6;

/// One of the two ways in which a forecast can be off. An interval's coverage stands for the interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Side {
    /// Outcomes fall below it too often, or within an interval too often.
    #[serde(rename = "too high")]
    TooHigh,
    /// Outcomes fall above it too often, or outside an interval too often.
    #[serde(rename = "too low")]
    TooLow,
}

/// Something known at a forecast's origin.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Feature {
    /// A number. Where it is NaN or infinite it is blank, which is bet on apart.
    Number {
        /// Its panel column.
        column: usize,
    },
    /// A label, coded as a whole number below 2²⁴. NaN is one more level.
    Category {
        /// Its panel column.
        column: usize,
        /// Levels told apart within a series, in order of appearance. Any more share the last place.
        levels: usize,
    },
    /// Whether a recent outcome was at or below its forecast.
    PreviousHit {
        /// 1 for the latest outcome known at the origin, 2 for the one before, and so on.
        lag: usize,
    },
    /// A recent outcome minus its forecast.
    PreviousError {
        /// 1 for the latest outcome known at the origin, 2 for the one before, and so on.
        lag: usize,
    },
    /// The forecast itself.
    Forecast,
    /// A category with four levels: twice the side of one number, plus that of another. A side is 1 above the mean.
    ///
    /// It must come after all the features that are numbers. A row in which either is blank has no level.
    Pair {
        /// The position of one among those features.
        first: usize,
        /// That of the other.
        second: usize,
    },
}

impl Feature {
    /// Whether its value differs from one forecast to the next.
    fn is_per_claim(&self) -> bool {
        matches!(self, Self::PreviousHit { .. } | Self::PreviousError { .. } | Self::Forecast)
    }

    pub(super) fn column(&self) -> Option<usize> {
        match *self {
            Self::Number { column } | Self::Category { column, .. } => Some(column),
            _ => None,
        }
    }

    pub(super) fn levels(&self) -> Option<usize> {
        match *self {
            Self::Category { levels, .. } => Some(levels),
            Self::Pair { .. } => Some(4),
            _ => None,
        }
    }

    /// The levels of a category, or the two sides of a number.
    pub(super) fn conditions(&self) -> usize {
        self.levels().unwrap_or(2)
    }

    /// Those, and for a number its blank rows and its bands.
    pub(super) fn reported_conditions(&self) -> usize {
        self.levels().unwrap_or(3 + BANDS)
    }

    pub(super) fn lag(&self) -> Option<usize> {
        if let Self::PreviousHit { lag } | Self::PreviousError { lag } = *self { Some(lag) } else { None }
    }
}

/// What becomes of a forecast whose outcome is missing although a later one is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Missing {
    /// It settles against the bettor, which is valid whatever the outcome was.
    #[default]
    Tie,
    /// It is left out, which is valid only if outcomes go missing at random.
    Skip,
}

/// The options of an [`Audit`](super::Audit).
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// The panel column of outcomes.
    pub outcome: usize,
    /// In increasing order of level.
    pub quantiles: Vec<Quantile>,
    /// Further forecasts, each tested on its own. Reports list them after the quantiles.
    pub others: Vec<Forecast>,
    /// If set, only this fault is bet on.
    pub side: Option<Side>,
    /// One per stream of forecasts.
    pub horizons: Vec<Horizon>,
    /// With none, the audit is marginal.
    pub features: Vec<Feature>,
    /// Who bets.
    pub skeptic: Skeptic,
    /// The error rate.
    pub alpha: f64,
    /// If set, a change detector runs too, with at least this many steps between false alarms on average.
    pub run_length: Option<f64>,
    /// How far a hit rate or a probability may be off without being wrong. For a mean or a shortfall it is a share.
    pub tolerance: f64,
    /// The step between possible outcomes, to which forecasts are rounded in their own favour. 0 compares exactly.
    /// With none, a whole outcome ties with any forecast within 0.5 of it.
    pub resolution: Option<f64>,
    /// See [`Missing`].
    pub missing: Missing,
    /// A panel column that is 1 for rows to leave out.
    pub exclude: Option<usize>,
    /// A panel column that is 1 where the real outcome was at least the recorded one.
    pub censored: Option<usize>,
    /// The forecasts are order statistics of random draws. Those are right only on average over the draws, so no
    /// bet may depend on their values.
    pub sampled: bool,
    /// Whether to report every side and level of each feature, and not just the worst. The state is the same.
    pub conditions: bool,
    /// Whether each test has a bettor that follows the advice of a [`Calendar`](crate::Calendar).
    pub pool: bool,
}

impl Options {
    /// A marginal audit one step ahead, with the default skeptic and `alpha` 0.05.
    pub fn new(outcome: usize, quantiles: Vec<Quantile>) -> Self {
        Self {
            outcome,
            quantiles,
            others: Vec::new(),
            side: None,
            horizons: vec![Horizon(1)],
            features: Vec::new(),
            skeptic: Skeptic::Portfolio,
            alpha: 0.05,
            run_length: None,
            tolerance: 0.0,
            resolution: None,
            missing: Missing::Tie,
            exclude: None,
            censored: None,
            sampled: false,
            conditions: false,
            pool: false,
        }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let tolerance = self.tolerance;
        check_alpha(self.alpha)?;
        check_run_length(self.run_length)?;
        require!((0.0..0.5).contains(&tolerance), "tolerance must be at least 0 and below 0.5, got {tolerance}");
        require!(
            self.censored.is_none() || !self.forecasts().any(|forecast| forecast.is_of_a_class()),
            "censored= cannot go with probabilities of classes, since no class is known to lie above another"
        );
        if let Some(resolution) = self.resolution {
            require!(
                resolution == 0.0 || (resolution.is_normal() && resolution > 0.0),
                "resolution must be 0, or positive and not tiny, got {resolution:?}"
            );
        }
        self.check_forecasts()?;
        Horizon::check_all(&self.horizons)?;
        let count = self.features.len();
        require!(count <= MAX_FEATURES, "an audit takes at most {MAX_FEATURES} features, got {count}");
        for levels in self.features.iter().filter_map(Feature::levels) {
            require!((2..=MAX_LEVELS).contains(&levels), "levels must be 2 to {MAX_LEVELS}, got {levels}");
        }
        for (position, feature) in self.features.iter().enumerate() {
            if let Feature::Pair { first, second } = *feature {
                let all = numbers(&self.features);
                let fits = first.max(second) < all && numbers(&self.features[..position]) == all;
                require!(fits, "a pair must be of two numbers, and come after all of those");
            }
        }
        for lag in self.features.iter().filter_map(Feature::lag) {
            require!((1..=MAX_LAG).contains(&lag), "lag must be 1 to {MAX_LAG}, got {lag}");
        }
        require!(
            !(self.sampled && self.features.iter().any(|feature| matches!(feature, Feature::Forecast))),
            "a quantile of samples is too high whenever its draws happened to be, so betting on forecast_level() \
             would reject a perfect sampler; leave that feature out"
        );
        self.skeptic.check(&self.features)?;
        check_footprint(self.footprint())
    }

    fn check_forecasts(&self) -> Result<(), Error> {
        let count = self.claims();
        require!(count <= MAX_QUANTILES, "a test takes 1 to {MAX_QUANTILES} quantiles or other forecasts, got {count}");
        if !self.quantiles.is_empty() || self.others.is_empty() {
            check_levels(self.quantiles.iter().map(|quantile| quantile.level))?;
        }
        for forecast in &self.others {
            if let Forecast::Quantile(Quantile { level, .. })
            | Forecast::Interval(Interval { level, .. })
            | Forecast::Shortfall(Shortfall { level, .. }) = *forecast
            {
                check_levels([level].into_iter())?;
            }
        }
        for spec in self.specs() {
            require!(
                spec.shape.allows(Side::TooHigh) || spec.shape.allows(Side::TooLow),
                "a shortfall can be shown only to understate the risk: too low in the upper tail, or too high in the \
                 lower. Choose that side, or none"
            );
            require!(spec.is_counted || !self.pool, "pooling is for quantiles and intervals only");
        }
        Ok(())
    }

    /// The quantiles, and then the others.
    pub(super) fn forecasts(&self) -> impl Iterator<Item = Forecast> {
        self.quantiles.iter().copied().map(Forecast::Quantile).chain(self.others.iter().copied())
    }

    /// How many forecasts each row has. Each makes one claim.
    pub(super) fn claims(&self) -> usize {
        self.quantiles.len() + self.others.len()
    }

    pub(super) fn specs(&self) -> impl Iterator<Item = Spec> {
        let specs = self.forecasts().map(|forecast| forecast.spec(self.tolerance));
        specs.map(|spec| Spec { shape: spec.shape.only(self.side), ..spec })
    }

    pub(super) fn forecast_columns(&self) -> impl Iterator<Item = usize> {
        self.specs().flat_map(|spec| [spec.column].into_iter().chain(spec.second))
    }

    /// All claims see the same features, unless some feature is their own.
    pub(super) fn claims_per_dictionary(&self) -> usize {
        if self.features.iter().any(Feature::is_per_claim) { 1 } else { self.claims() }
    }

    pub(super) fn dictionaries(&self) -> usize {
        self.claims() / self.claims_per_dictionary()
    }

    /// The conditions under which a measured claim keeps sums: all rows, and each that is reported.
    pub(super) fn summed_conditions(&self) -> usize {
        1 + self.features.iter().map(Feature::reported_conditions).sum::<usize>()
    }

    /// How the rows of each stream wait for their outcomes.
    pub(super) fn delays(&self) -> impl Iterator<Item = Delay> {
        self.horizons.iter().map(|&horizon| Delay::among(horizon, self.horizons.len()))
    }

    /// Whether a series bets on whole runs. With one horizon, a run is just a row.
    pub(super) fn bets_on_runs(&self) -> bool {
        self.horizons.len() > 1 && self.skeptic.is_portfolio()
    }

    pub(super) fn columns(&self) -> usize {
        let features = self.features.iter().filter_map(Feature::column);
        self.forecast_columns()
            .chain(features)
            .chain(self.exclude)
            .chain(self.censored)
            .fold(self.outcome, usize::max)
            .saturating_add(1)
    }

    /// A rough upper bound on the bytes per lane, known before anything is allocated.
    pub(super) fn footprint(&self) -> usize {
        let features = self.features.len();
        let levels: usize = self.features.iter().filter_map(Feature::levels).sum();
        let lags: usize = self.features.iter().filter_map(Feature::lag).sum();
        let width = self.skeptic.terms().width(&self.features);
        let per_step = 16 * (features + 4) + 4 * width;
        let per_test = 128 * features + 64 * levels + 8 * lags + 2 * width * width;
        let per_test = per_test + self.run_length.map_or(0, |_| 2700 * (features + 1) + 64 * levels);
        let per_stream = |delay: Delay| (delay.slots() + 128) * per_step + per_test;
        self.delays().map(per_stream).sum::<usize>() * self.claims()
    }
}

pub(crate) fn check_levels(levels: impl ExactSizeIterator<Item = f64> + Clone) -> Result<(), Error> {
    let count = levels.len();
    require!((1..=MAX_QUANTILES).contains(&count), "a test takes 1 to {MAX_QUANTILES} quantiles, got {count}");
    for level in levels.clone() {
        let inside = (MARGIN..=1.0 - MARGIN).contains(&level);
        require!(inside, "a quantile level must be between {MARGIN} and {}, got {level}", 1.0 - MARGIN);
    }
    require!(levels.is_sorted_by(|a, b| a < b), "quantile levels must increase");
    Ok(())
}
