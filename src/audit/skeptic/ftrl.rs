//! Follow the regularised leader, with linearised losses and a quadratic regulariser.
//!
//! The leader is the sum of the gradients so far times the step size, projected onto the bets allowed.

use super::Learner;
use super::bets::{allowed, gradient, step_size};
use crate::audit::score::{Settled, Shape};
use crate::engine::{Persist, Visitor};
use crate::linear::{advance, dot};
use crate::simd::Lanes;

#[derive(Clone)]
pub(super) struct Ftrl<L: Lanes> {
    rate: f32,
    gradients: Vec<L::Single>,
    squares: L::Single,
}

impl<L: Lanes> Ftrl<L> {
    pub fn new(lanes: L, width: usize, rate: f64) -> Self {
        Self { rate: rate as f32, gradients: vec![lanes.single(0.0); width], squares: lanes.single(0.0) }
    }
}

impl<L: Lanes> Learner<L> for Ftrl<L> {
    #[inline(always)]
    fn bet(&self, vector: &[L::Single], shape: Shape) -> L::Single {
        allowed(step_size(self.rate, self.squares, shape) * dot(vector, &self.gradients), shape)
    }

    #[inline(always)]
    fn learn(&mut self, vector: &[L::Single], row: Settled<L::Single>, shape: Shape) -> L::Single {
        let bet = self.bet(vector, shape);
        let gradient = gradient(bet, row);
        self.squares = self.squares + gradient * gradient * dot(vector, vector);
        advance(&mut self.gradients[..vector.len()], gradient, vector);
        bet
    }
}

impl<L: Lanes> Persist<L> for Ftrl<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.singles(&mut self.gradients);
        visitor.single(&mut self.squares);
    }
}
