//! What a confirmation compares: a source predictive, and corrections to it.

use serde::Deserialize;

use super::Reference;
use crate::Horizon;

/// A number for each row.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    /// From this panel column. A row where it is NaN is skipped.
    Column(usize),
    /// The same in every row.
    Constant(f64),
}

/// The predictive distribution in use today.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs)]
pub enum Source {
    Normal {
        mean: Value,
        sd: Value,
    },
    /// Bernoulli if `n` is 1.
    Binomial {
        n: Value,
        p: Value,
    },
    Poisson {
        mean: Value,
    },
    /// Its variance is `mean + mean² / size`.
    NegativeBinomial {
        mean: Value,
        size: Value,
    },
    Gamma {
        shape: Value,
        scale: Value,
    },
    /// Student's t.
    #[serde(rename = "studentt")]
    StudentT {
        /// Its mean.
        mean: Value,
        /// Its standard deviation.
        sd: Value,
        /// Its degrees of freedom, which are over 2.
        df: Value,
    },
    /// The outcome is the position of its class.
    Categorical {
        probabilities: Vec<Value>,
    },
    /// Anything else. It takes only [`Correction::Given`] and [`Correction::Densities`].
    Other,
}

/// The function of the outcome in a term of an exponential tilt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Statistic {
    /// `y`, for any numeric source but Student's t.
    Outcome,
    /// `(y - μ) / σ²`, for a normal source.
    Residual,
    /// `(y - μ)² / 2σ²`, for a normal source.
    Square,
    /// 1 if the outcome is this class.
    Class(usize),
}

/// `coefficient × along × statistic`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Term {
    pub coefficient: f64,
    pub along: Value,
    pub statistic: Statistic,
}

/// A change to a predictive that stays in its family.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs)]
pub enum Change {
    /// Adds `amount × along` to the mean of a numeric source.
    Shift { amount: f64, along: Value },
    /// Multiplies the variance of a normal source or of Student's t.
    Scale { factor: f64 },
    /// Multiplies each class's probability, and normalises.
    Weights { weights: Vec<f64> },
    /// Multiplies the density by the exponential of the sum of the terms, and normalises.
    Tilt { terms: Vec<Term> },
}

/// A change, and the rows it applies to.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// What changes.
    pub change: Change,
    /// 1 in the subgroup and 0 elsewhere.
    pub within: Value,
}

/// How a learned correction learns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// The ridge estimate, along one direction.
    PlugIn,
    /// The online Newton step, along any number.
    Newton,
}

/// A predictive to compare with the source.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Correction {
    /// Chosen in advance.
    Fixed {
        /// Applied to the source in turn.
        steps: Vec<Step>,
        /// If there are any, the comparison is with the source after these, as in a test beyond a tolerance.
        against: Vec<Step>,
    },
    /// A tilt that the caller has worked out at each outcome.
    Given {
        /// The panel column of the log of the tilt.
        log_tilt: usize,
        /// The log of its normaliser.
        log_normaliser: Value,
        /// Whether that is exact, or else a certified upper bound, which cannot refute.
        exact: bool,
    },
    /// Two log densities at each outcome.
    Densities {
        /// The panel column of the corrected predictive's.
        corrected: usize,
        /// That of the source's.
        source: usize,
    },
    /// Fitted to the outcomes known at each origin. It shifts the mean of a normal source or of Student's t, and tilts
    /// any other by `e^(ηy)`.
    Learned {
        /// The directions.
        along: Vec<Value>,
        /// The ridge. With none it is the information in one typical row, whatever the units.
        prior: Option<f64>,
        /// The largest size of the coefficient, or with [`Method::Newton`] of the whole shift. With none, the whole
        /// shift is at most 1.5 standard deviations of the source, or about 1.5 for counts that vary less.
        bound: Option<f64>,
        /// See [`Method`].
        method: Method,
    },
}

/// One of the corrections in a mixture of whole wealth paths.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Component {
    /// Its share of the first unit of wealth, relative to the others'.
    pub weight: f64,
    /// What it bets on.
    pub correction: Correction,
}

/// The options of a [`Confirmation`](super::Confirmation).
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// The panel column of outcomes. A row where it is NaN is skipped.
    pub outcome: usize,
    /// See [`Source`].
    pub source: Source,
    /// One for a single correction.
    pub components: Vec<Component>,
    /// One per stream of predictions.
    pub horizons: Vec<Horizon>,
    /// The error rate of each boundary.
    pub alpha: f64,
    /// If set, a change detector runs too, with at least this many steps between false alarms on average.
    pub run_length: Option<f64>,
    /// If set, bets are on each residual's rank among those of a reference, in place of its outcome.
    pub reference: Option<Reference>,
}

impl Options {
    /// One correction, one step ahead, at `alpha` 0.05.
    pub fn new(outcome: usize, source: Source, correction: Correction) -> Self {
        let components = vec![Component { weight: 1.0, correction }];
        Self { outcome, source, components, horizons: vec![Horizon(1)], alpha: 0.05, run_length: None, reference: None }
    }
}

impl Step {
    /// Whether it leaves every outcome possible.
    pub(super) fn is_positive(&self) -> bool {
        !matches!(&self.change, Change::Weights { weights } if weights.contains(&0.0))
    }
}

impl Correction {
    /// Refutation needs a fixed, strictly positive tilt with an exact normaliser.
    pub fn can_refute(&self) -> bool {
        match self {
            Self::Fixed { steps, .. } => steps.iter().all(Step::is_positive),
            Self::Given { exact, .. } => *exact,
            Self::Densities { .. } => true,
            Self::Learned { .. } => false,
        }
    }

    /// How many coefficients it learns.
    pub fn learns(&self) -> usize {
        if let Self::Learned { along, .. } = self { along.len() } else { 0 }
    }
}
