//! A linear bet chosen in advance: the fixed comparator of "Bet on Features".

use super::Learner;
use crate::audit::Feature;
use crate::audit::score::{Settled, Shape};
use crate::engine::{Persist, Visitor};
use crate::error::{Error, require};
use crate::simd::Lanes;

#[derive(Clone)]
pub(super) struct Fixed {
    bet: f32,
    /// One per numeric feature.
    coefficients: Vec<f32>,
}

pub(super) fn check(bet: f64, coefficients: &[f64], features: &[Feature]) -> Result<(), Error> {
    let count = features.len();
    require!(coefficients.len() == count, "a fixed bet needs a coefficient for each of {count} features");
    for value in coefficients.iter().chain([&bet]) {
        require!((*value as f32).is_finite(), "a fixed bet and its coefficients must be finite, got {value}");
    }
    let on_category =
        features.iter().zip(coefficients).any(|(feature, &value)| feature.levels().is_some() && value != 0.0);
    require!(!on_category, "a fixed bet has no coefficient for a category; make a boolean feature of the level");
    Ok(())
}

impl Fixed {
    pub fn new(bet: f64, coefficients: &[f64], features: &[Feature]) -> Self {
        let numeric = coefficients.iter().zip(features).filter(|(_, feature)| feature.levels().is_none());
        Self { bet: bet as f32, coefficients: numeric.map(|(&value, _)| value as f32).collect() }
    }
}

impl<L: Lanes> Learner<L> for Fixed {
    #[inline(always)]
    fn bet(&self, vector: &[L::Single], _: Shape) -> L::Single {
        let mut bet = vector[0] * self.bet;
        for (raw, coefficient) in vector[1 + self.coefficients.len()..].iter().zip(&self.coefficients) {
            bet = bet + *raw * *coefficient;
        }
        bet
    }

    #[inline(always)]
    fn learn(&mut self, vector: &[L::Single], _: Settled<L::Single>, shape: Shape) -> L::Single {
        Learner::<L>::bet(self, vector, shape)
    }
}

impl<L: Lanes> Persist<L> for Fixed {
    fn visit(&mut self, _: &mut dyn Visitor<L>) {}
}
