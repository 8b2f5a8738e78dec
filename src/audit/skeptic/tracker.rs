//! Normalised least mean squares at a constant, high rate. It follows the last dozen rows or so, and so finds
//! gross faults within days, at the price of losing steadily on a good forecaster.

use super::Learner;
use super::bets::kelly;
use crate::audit::score::{Settled, Shape};
use crate::engine::{Persist, Visitor};
use crate::simd::{Lanes, Real};

const RATE: f32 = 0.15;
const RISK: f32 = 0.6;

#[derive(Clone)]
pub(super) struct Tracker<L: Lanes> {
    theta: Vec<L::Single>,
}

/// Features count for at most one standard deviation, so that none drowns the constant.
#[inline(always)]
fn tame<F: Real<f32>>(value: F) -> F {
    value.clip(value.splat(-1.0), value.splat(1.0))
}

impl<L: Lanes> Tracker<L> {
    pub fn new(lanes: L, width: usize) -> Self {
        Self { theta: vec![lanes.single(0.0); width] }
    }

    /// The predicted centred hit, and the squared length of the vector.
    #[inline(always)]
    fn predict(&self, vector: &[L::Single]) -> (L::Single, L::Single) {
        let (mut predicted, mut length) = ([vector[0].splat(0.0); 2], vector[0].splat(0.0));
        for (theta, value) in self.theta[..vector.len()].iter().zip(vector) {
            let value = tame(*value);
            predicted = [predicted[1], predicted[0].add_product(*theta, value)];
            length = length.add_product(value, value);
        }
        (predicted[0] + predicted[1], length)
    }
}

#[inline(always)]
fn bet_on<F: Real<f32>>(predicted: F, shape: Shape) -> F {
    let (low, high) = shape.limits(predicted.splat(RISK));
    kelly(predicted, shape).clip(low, high)
}

impl<L: Lanes> Learner<L> for Tracker<L> {
    #[inline(always)]
    fn bet(&self, vector: &[L::Single], shape: Shape) -> L::Single {
        bet_on(self.predict(vector).0, shape)
    }

    #[inline(always)]
    fn learn(&mut self, vector: &[L::Single], row: Settled<L::Single>, shape: Shape) -> L::Single {
        let (predicted, length) = self.predict(vector);
        let step = (row.centred_hit(shape) - predicted) * (row.live / (length + RATE.recip()));
        for (theta, value) in self.theta[..vector.len()].iter_mut().zip(vector) {
            *theta = theta.add_product(step, tame(*value));
        }
        bet_on(predicted, shape)
    }
}

impl<L: Lanes> Persist<L> for Tracker<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.singles(&mut self.theta);
    }
}
