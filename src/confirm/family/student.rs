//! Student's t with ν degrees of freedom, given by its mean and standard deviation.
//!
//! It can be shifted and scaled. Its tails are too heavy for any exponential tilt to have a normaliser.

use super::Family;
use crate::confirm::Value;
use crate::confirm::sheet::Sheet;
use crate::simd::{Lanes, Real, Truth, math};

pub(in crate::confirm) struct StudentT<L: Lanes> {
    lanes: L,
    parameters: [Value; 3],
    mean: L::Double,
    sd: L::Double,
    freedom: L::Double,
    shift: L::Double,
    factor: L::Double,
}

impl<L: Lanes> StudentT<L> {
    #[inline(always)]
    pub fn new(lanes: L, parameters: [Value; 3]) -> Self {
        let zero = lanes.double(0.0);
        Self { lanes, parameters, mean: zero, sd: zero, freedom: zero, shift: zero, factor: zero }
    }
}

/// Both tails beyond `z` standard deviations have a chance of at most `(1 + z² / (ν − 2))^(−ν / 2)`.
pub(super) fn remoteness(z: f64, freedom: f64) -> f64 {
    freedom / 2.0 * (z * z / (freedom - 2.0)).ln_1p()
}

impl<L: Lanes> Family<L> for StudentT<L> {
    #[inline(always)]
    fn at(&mut self, sheet: &Sheet<L>, step: usize) -> &mut Self {
        self.mean = sheet.get(self.parameters[0], step);
        self.sd = sheet.get(self.parameters[1], step);
        self.freedom = sheet.get(self.parameters[2], step);
        (self.shift, self.factor) = (self.lanes.double(0.0), self.lanes.double(1.0));
        self
    }

    #[inline(always)]
    fn shift(&mut self, amount: L::Double) {
        self.shift = self.shift + amount;
    }

    #[inline(always)]
    fn scale(&mut self, factor: L::Double) {
        self.factor = self.factor * factor;
    }

    #[inline(always)]
    fn nudge(&mut self, amount: L::Double) {
        self.shift(amount);
    }

    #[inline(always)]
    fn log_ratio(&self, outcome: L::Double) -> L::Double {
        let (before, after) = ((outcome - self.mean) / self.sd, (outcome - self.mean - self.shift) / self.sd);
        let width = self.freedom - 2.0;
        let ratio = (width + before * before) / (width + after * after / self.factor);
        (math::ln(self.lanes, ratio) * (self.freedom + 1.0) - math::ln(self.lanes, self.factor)) * 0.5
    }

    #[inline(always)]
    fn moments(&self) -> [L::Double; 2] {
        [self.mean + self.shift, self.sd * self.sd * self.factor]
    }

    /// The curvature is its mean under the source, which is always positive.
    #[inline(always)]
    fn information(&self, outcome: L::Double) -> [L::Double; 2] {
        let (residual, width) = (outcome - self.mean, (self.freedom - 2.0) * self.sd * self.sd);
        let slope = (self.freedom + 1.0) * residual / (width + residual * residual);
        [slope, (self.freedom + 1.0) * self.freedom / ((self.freedom + 3.0) * width)]
    }

    #[inline(always)]
    fn rules_out(&self, outcome: L::Double) -> Truth<L> {
        outcome.lt(outcome)
    }

    #[inline(always)]
    fn units_per_nudge(&self) -> L::Double {
        self.lanes.double(1.0) / self.sd
    }
}
