//! Families of predictives, each with its exact normaliser.
//!
//! A new numeric family is a file with a [`Natural`] in it, a variant of `Source` and an arm in [`with_family`]
//! and in [`remoteness`].

mod binomial;
mod categorical;
mod gamma;
mod natural;
mod negative_binomial;
mod normal;
mod poisson;
mod student;

pub(super) use binomial::Binomial;
pub(super) use categorical::{Categorical, improper};
pub(super) use gamma::Gamma;
use natural::Natural;
pub(super) use natural::Tilted;
pub(super) use negative_binomial::NegativeBinomial;
pub(super) use normal::{Normal, standard_log_ratio};
pub(super) use poisson::Poisson;
pub(super) use student::StudentT;

use super::sheet::Sheet;
use super::{Source, Value};
use crate::simd::{Lanes, Real, Truth};

/// One row's source predictive and the changes made to it so far. Every method must be `#[inline(always)]`.
///
/// The options are checked so that a family is never asked for a change that it lacks.
pub(super) trait Family<L: Lanes> {
    /// Becomes the unchanged source of a row.
    fn at(&mut self, sheet: &Sheet<L>, step: usize) -> &mut Self;

    /// Adds to the mean.
    fn shift(&mut self, _amount: L::Double) {}
    /// Multiplies the variance.
    fn scale(&mut self, _factor: L::Double) {}
    /// Multiplies the probability of a class.
    fn weigh(&mut self, _class: usize, _factor: L::Double) {}
    /// Multiplies the density by the exponential of these multiples of the statistics of the same names.
    fn tilt(&mut self, _outcome: L::Double, _residual: L::Double, _square: Option<L::Double>) {}
    /// Moves in the direction that a learner learns, but never so far that there is no normaliser.
    fn nudge(&mut self, _amount: L::Double) {}

    /// `ln(h(y) / Z)` for the changes made, even where the source rules `y` out. NaN if `Z` is not finite.
    fn log_ratio(&self, outcome: L::Double) -> L::Double;
    /// Fills `out` with the log ratio of each class, if outcomes are classes.
    fn log_ratios_by_class(&self, _out: &mut [L::Double]) {}
    /// The mean and variance after the changes. NaN if outcomes are not numbers.
    fn moments(&self) -> [L::Double; 2];
    /// The slope and minus the curvature of the log ratio in a nudge, at the source.
    #[inline(always)]
    fn information(&self, outcome: L::Double) -> [L::Double; 2] {
        let [mean, variance] = self.moments();
        [outcome - mean, variance]
    }
    /// How many natural units of the source a nudge of 1 moves it: mostly, standard deviations.
    #[inline(always)]
    fn units_per_nudge(&self) -> L::Double {
        self.moments()[1].sqrt()
    }
    /// Set where the source gives the outcome probability 0.
    fn rules_out(&self, outcome: L::Double) -> Truth<L>;
}

/// Minus the log of a bound on the chance that a source gives an outcome this far out. It is infinite outside the
/// support, and 0 if outcomes are not numbers. `number` gives the row's parameters.
pub(super) fn remoteness(source: &Source, number: impl Fn(Value) -> f64, outcome: f64) -> f64 {
    fn of<N: Natural>(parameters: [f64; 2], outcome: f64) -> f64 {
        if N::rules_out(parameters, outcome) { f64::INFINITY } else { N::remoteness(parameters, outcome) }
    }
    match *source {
        Source::Normal { mean, sd } => ((outcome - number(mean)) / number(sd)).powi(2) / 2.0,
        Source::StudentT { mean, sd, df } => student::remoteness((outcome - number(mean)) / number(sd), number(df)),
        Source::Binomial { n, p } => of::<Binomial>([n, p].map(number), outcome),
        Source::Poisson { mean } => of::<Poisson>([mean, mean].map(number), outcome),
        Source::NegativeBinomial { mean, size } => of::<NegativeBinomial>([mean, size].map(number), outcome),
        Source::Gamma { shape, scale } => of::<Gamma>([shape, scale].map(number), outcome),
        Source::Categorical { .. } | Source::Other => 0.0,
    }
}

/// Runs a kernel with `$family` bound to the family of a source, for the rows of a sheet.
macro_rules! with_family {
    ($sheet:expr, $source:expr, $family:ident => $body:expr) => {{
        use $crate::confirm::family::*;
        use $crate::confirm::{Source, Value};
        let (lanes, weights) = ($sheet.lanes, &$sheet.weights);
        macro_rules! run {
            ($new:expr) => {
                $crate::simd::kernel!(lanes, {
                    let mut $family = $new;
                    $body
                })
            };
        }
        match *$source {
            Source::Normal { mean, sd } => run!(Normal::new(lanes, [mean, sd])),
            Source::StudentT { mean, sd, df } => run!(StudentT::new(lanes, [mean, sd, df])),
            Source::Binomial { n, p } => run!(Tilted::<_, Binomial>::new(lanes, [n, p])),
            Source::Poisson { mean } => run!(Tilted::<_, Poisson>::new(lanes, [mean, mean])),
            Source::NegativeBinomial { mean, size } => run!(Tilted::<_, NegativeBinomial>::new(lanes, [mean, size])),
            Source::Gamma { shape, scale } => run!(Tilted::<_, Gamma>::new(lanes, [shape, scale])),
            Source::Categorical { ref probabilities } => {
                run!(Categorical::new(lanes, probabilities, weights.borrow_mut()))
            }
            // Its corrections read only their own columns, and a normal rules nothing out.
            Source::Other => run!(Normal::new(lanes, [Value::Constant(1.0); 2])),
        }
    }};
}
pub(super) use with_family;
