//! The normal family. With `z = (y - μ) / σ`, a shift of `d` standard deviations and a variance factor `c`,
//!
//! `ln e = -½ ln c + ½ (1 - 1/c) z² + d (z - d/2) / c`,
//!
//! which is equation 40 of the paper when `c = 1` and equation 42 when `d = 0`.

use super::Family;
use crate::confirm::Value;
use crate::confirm::sheet::Sheet;
use crate::simd::{Lanes, Real, Truth, math};

#[inline(always)]
pub(in crate::confirm) fn standard_log_ratio<L: Lanes>(
    lanes: L,
    z: L::Double,
    d: L::Double,
    c: Option<L::Double>,
) -> L::Double {
    let (one, shifted) = (lanes.double(1.0), d * (z - d * 0.5));
    let Some(factor) = c else { return shifted };
    let inverse = one / factor;
    (z * (one - inverse) * z - math::ln(lanes, factor)) * 0.5 + shifted * inverse
}

pub(in crate::confirm) struct Normal<L: Lanes> {
    lanes: L,
    parameters: [Value; 2],
    mean: L::Double,
    sd: L::Double,
    shift: L::Double,
    factor: Option<L::Double>,
}

impl<L: Lanes> Normal<L> {
    #[inline(always)]
    pub fn new(lanes: L, parameters: [Value; 2]) -> Self {
        let zero = lanes.double(0.0);
        Self { lanes, parameters, mean: zero, sd: zero, shift: zero, factor: None }
    }

    #[inline(always)]
    fn factor(&self) -> L::Double {
        self.factor.unwrap_or(self.lanes.double(1.0))
    }
}

impl<L: Lanes> Family<L> for Normal<L> {
    #[inline(always)]
    fn at(&mut self, sheet: &Sheet<L>, step: usize) -> &mut Self {
        (self.mean, self.sd) = (sheet.get(self.parameters[0], step), sheet.get(self.parameters[1], step));
        (self.shift, self.factor) = (self.lanes.double(0.0), None);
        self
    }

    #[inline(always)]
    fn shift(&mut self, amount: L::Double) {
        self.shift = self.shift + amount;
    }

    #[inline(always)]
    fn scale(&mut self, factor: L::Double) {
        self.factor = Some(self.factor() * factor);
    }

    /// Completes the square. The normaliser is finite only while the quadratic coefficient is below 1.
    #[inline(always)]
    fn tilt(&mut self, outcome: L::Double, residual: L::Double, square: Option<L::Double>) {
        let mut amount = residual + outcome * self.sd * self.sd * self.factor();
        if let Some(square) = square {
            let (one, undefined) = (self.lanes.double(1.0), self.lanes.double(f64::NAN));
            let factor = (one / (one - square)).where_else(square.lt(one), undefined);
            self.scale(factor);
            amount = amount * factor;
        }
        self.shift(amount);
    }

    #[inline(always)]
    fn nudge(&mut self, amount: L::Double) {
        self.shift(amount);
    }

    #[inline(always)]
    fn log_ratio(&self, outcome: L::Double) -> L::Double {
        let precision = self.lanes.double(1.0) / self.sd;
        standard_log_ratio(self.lanes, (outcome - self.mean) * precision, self.shift * precision, self.factor)
    }

    #[inline(always)]
    fn moments(&self) -> [L::Double; 2] {
        [self.mean + self.shift, self.sd * self.sd * self.factor()]
    }

    #[inline(always)]
    fn information(&self, outcome: L::Double) -> [L::Double; 2] {
        let precision = self.lanes.double(1.0) / (self.sd * self.sd);
        [(outcome - self.mean) * precision, precision]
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
