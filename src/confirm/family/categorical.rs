//! Class probabilities. A tilt is a weight per class, and `e = w(y) / Σ w(k) p(k)`: equation 39 of the paper.

use std::cell::RefMut;

use super::Family;
use crate::confirm::Value;
use crate::confirm::sheet::Sheet;
use crate::simd::{Lanes, Real, Truth, math};

/// Probabilities may miss a sum of 1 by this much per class, as when rounded to two decimals ...
const ROUNDING: f64 = 0.005;
/// ... but by no more than this in all. They are then rescaled to sum to 1.
const MOST_ROUNDING: f64 = 0.02;

/// Set where the probabilities are further from a sum of 1 than rounding explains.
#[inline(always)]
pub(in crate::confirm) fn improper<L: Lanes>(sheet: &Sheet<L>, probabilities: &[Value], step: usize) -> Truth<L> {
    let mut excess = sheet.lanes.double(-1.0);
    for &probability in probabilities {
        excess = excess + sheet.get(probability, step);
    }
    excess.splat(MOST_ROUNDING.min(ROUNDING * probabilities.len() as f64) + 1e-9).lt(excess.abs())
}

pub(in crate::confirm) struct Categorical<'a, L: Lanes> {
    lanes: L,
    values: &'a [Value],
    /// The probability and weight of each class.
    classes: RefMut<'a, Vec<[L::Double; 2]>>,
}

impl<'a, L: Lanes> Categorical<'a, L> {
    #[inline(always)]
    pub fn new(lanes: L, values: &'a [Value], mut classes: RefMut<'a, Vec<[L::Double; 2]>>) -> Self {
        classes.resize(values.len(), [lanes.double(0.0); 2]);
        Self { lanes, values, classes }
    }

    /// The sum of the probabilities, and their sum with the weights.
    #[inline(always)]
    fn sums(&self) -> [L::Double; 2] {
        let [mut total, mut normaliser] = [self.lanes.double(0.0); 2];
        for &[probability, weight] in self.classes.iter() {
            (total, normaliser) = (total + probability, normaliser.add_product(weight, probability));
        }
        [total, normaliser]
    }

    #[inline(always)]
    fn log_ratio_of(&self, weight: L::Double, [total, normaliser]: [L::Double; 2]) -> L::Double {
        let zero = self.lanes.double(0.0);
        let proper = zero.lt(normaliser) & normaliser.lt(zero + f64::INFINITY);
        math::ln(self.lanes, weight / normaliser * total).where_else(proper, zero + f64::NAN)
    }
}

impl<L: Lanes> Family<L> for Categorical<'_, L> {
    #[inline(always)]
    fn at(&mut self, sheet: &Sheet<L>, step: usize) -> &mut Self {
        for (class, &value) in self.classes.iter_mut().zip(self.values) {
            *class = [sheet.get(value, step), self.lanes.double(1.0)];
        }
        self
    }

    #[inline(always)]
    fn weigh(&mut self, class: usize, factor: L::Double) {
        self.classes[class][1] = self.classes[class][1] * factor;
    }

    #[inline(always)]
    fn log_ratio(&self, outcome: L::Double) -> L::Double {
        let mut own = self.lanes.double(0.0);
        for (class, &[_, weight]) in self.classes.iter().enumerate() {
            own = weight.where_else(outcome.eq(self.lanes.double(class as f64)), own);
        }
        self.log_ratio_of(own, self.sums())
    }

    #[inline(always)]
    fn log_ratios_by_class(&self, out: &mut [L::Double]) {
        let sums = self.sums();
        for (log_ratio, &[_, weight]) in out.iter_mut().zip(self.classes.iter()) {
            *log_ratio = self.log_ratio_of(weight, sums);
        }
    }

    #[inline(always)]
    fn moments(&self) -> [L::Double; 2] {
        [self.lanes.double(f64::NAN); 2]
    }

    #[inline(always)]
    fn rules_out(&self, outcome: L::Double) -> Truth<L> {
        let (zero, mut own) = (self.lanes.double(0.0), self.lanes.double(1.0));
        for (class, [probability, _]) in self.classes.iter().enumerate() {
            own = probability.where_else(outcome.eq(zero + class as f64), own);
        }
        own.eq(zero)
    }
}
