//! One-parameter natural exponential families. Every change is a tilt `e^(ηy)`, so `ln e = ηy - ψ(η)`.

use std::marker::PhantomData;

use super::Family;
use crate::confirm::Value;
use crate::confirm::sheet::Sheet;
use crate::simd::{Lanes, Real, Truth};

/// A family, as functions of a row's two parameters. Every method must be `#[inline(always)]`.
pub(in crate::confirm) trait Natural {
    /// `ψ(η) = ln E[e^(ηY)]`. It may be NaN where it is infinite.
    fn cumulant<L: Lanes>(lanes: L, parameters: [L::Double; 2], eta: L::Double) -> L::Double;
    /// The mean of the source.
    fn mean<D: Real<f64>>(parameters: [D; 2]) -> D;
    /// The mean after a tilt.
    fn tilted_mean<L: Lanes>(lanes: L, parameters: [L::Double; 2], eta: L::Double) -> L::Double;
    /// The variance of the member with this mean.
    fn variance<D: Real<f64>>(parameters: [D; 2], mean: D) -> D;
    /// The tilt that takes a mean to `mean + amount`. Not finite if there is none.
    fn tilt_for<L: Lanes>(lanes: L, parameters: [L::Double; 2], mean: L::Double, amount: L::Double) -> L::Double;
    /// A tilt safely below those with no normaliser.
    #[inline(always)]
    fn most<D: Real<f64>>(parameters: [D; 2]) -> D {
        parameters[0].splat(LEARNED_TILT)
    }
    fn rules_out<D: Real<f64>>(parameters: [D; 2], outcome: D) -> D::Mask;
    /// Minus the log of Chernoff's bound on the chance of a possible outcome this far out. It is half the deviance.
    fn remoteness(parameters: [f64; 2], outcome: f64) -> f64;
    /// Whether outcomes are counts, whose natural unit is never less than 1.
    const COUNTS: bool = true;
}

/// `count × ln(count / expected)`, which tends to 0 with the count.
pub(super) fn divergence(count: f64, expected: f64) -> f64 {
    if count == 0.0 { 0.0 } else { count * (count / expected).ln() }
}

/// A learned tilt stays within this, so that its exponential is an ordinary number.
const LEARNED_TILT: f64 = 50.0;

/// Set where an outcome is not a count, or is positive though the mean is 0.
#[inline(always)]
pub(super) fn no_count<D: Real<f64>>(mean: D, outcome: D) -> D::Mask {
    let zero = outcome.splat(0.0);
    outcome.lt(zero) | outcome.floor().lt(outcome) | (mean.eq(zero) & zero.lt(outcome))
}

pub(in crate::confirm) struct Tilted<L: Lanes, N> {
    lanes: L,
    values: [Value; 2],
    parameters: [L::Double; 2],
    eta: Option<L::Double>,
    family: PhantomData<N>,
}

impl<L: Lanes, N: Natural> Tilted<L, N> {
    #[inline(always)]
    pub fn new(lanes: L, values: [Value; 2]) -> Self {
        Self { lanes, values, parameters: [lanes.double(0.0); 2], eta: None, family: PhantomData }
    }

    #[inline(always)]
    fn add(&mut self, eta: L::Double) {
        self.eta = Some(self.eta.unwrap_or(self.lanes.double(0.0)) + eta);
    }

    #[inline(always)]
    fn mean(&self) -> L::Double {
        if let Some(eta) = self.eta {
            N::tilted_mean(self.lanes, self.parameters, eta)
        } else {
            N::mean(self.parameters)
        }
    }
}

impl<L: Lanes, N: Natural> Family<L> for Tilted<L, N> {
    #[inline(always)]
    fn at(&mut self, sheet: &Sheet<L>, step: usize) -> &mut Self {
        (self.parameters, self.eta) = ([sheet.get(self.values[0], step), sheet.get(self.values[1], step)], None);
        self
    }

    #[inline(always)]
    fn shift(&mut self, amount: L::Double) {
        let zero = self.lanes.double(0.0);
        self.add(zero.where_else(amount.eq(zero), N::tilt_for(self.lanes, self.parameters, self.mean(), amount)));
    }

    #[inline(always)]
    fn tilt(&mut self, outcome: L::Double, _: L::Double, _: Option<L::Double>) {
        self.add(outcome);
    }

    #[inline(always)]
    fn nudge(&mut self, amount: L::Double) {
        let most = N::most(self.parameters);
        self.add(most.where_else(most.lt(amount), amount).max(self.lanes.double(-LEARNED_TILT)));
    }

    #[inline(always)]
    fn log_ratio(&self, outcome: L::Double) -> L::Double {
        let eta = self.eta.unwrap_or(self.lanes.double(0.0));
        let cumulant = N::cumulant(self.lanes, self.parameters, eta);
        let finite = (cumulant.abs() + eta.abs()).lt(self.lanes.double(f64::INFINITY));
        (eta * outcome - cumulant).where_else(finite, self.lanes.double(f64::NAN))
    }

    #[inline(always)]
    fn moments(&self) -> [L::Double; 2] {
        let mean = self.mean();
        [mean, N::variance(self.parameters, mean)]
    }

    #[inline(always)]
    fn rules_out(&self, outcome: L::Double) -> Truth<L> {
        N::rules_out(self.parameters, outcome)
    }

    #[inline(always)]
    fn units_per_nudge(&self) -> L::Double {
        let deviation = self.moments()[1].sqrt();
        let one = self.lanes.double(1.0);
        if N::COUNTS { deviation.where_else(one.lt(deviation), one) } else { deviation }
    }
}
