//! Online gradient descent (Zinkevich, 2003), with a step size that adapts to the gradients so far.
//!
//! `θ` is projected onto the bets that the row's features allow, and then moves along the gradient.

use super::Learner;
use super::bets::{allowed, gradient, step_size};
use crate::audit::score::{Settled, Shape};
use crate::engine::{Persist, Visitor};
use crate::linear::{advance, dot};
use crate::simd::{Lanes, Real};

#[derive(Clone)]
pub(super) struct Ogd<L: Lanes> {
    rate: f32,
    theta: Vec<L::Single>,
    squares: L::Single,
}

impl<L: Lanes> Ogd<L> {
    pub fn new(lanes: L, width: usize, rate: f64) -> Self {
        Self { rate: rate as f32, theta: vec![lanes.single(0.0); width], squares: lanes.single(0.0) }
    }
}

impl<L: Lanes> Learner<L> for Ogd<L> {
    #[inline(always)]
    fn bet(&self, vector: &[L::Single], shape: Shape) -> L::Single {
        allowed(dot(vector, &self.theta), shape)
    }

    #[inline(always)]
    fn learn(&mut self, vector: &[L::Single], row: Settled<L::Single>, shape: Shape) -> L::Single {
        let (wanted, length) = (dot(vector, &self.theta), dot(vector, vector));
        let bet = allowed(wanted, shape);
        let gradient = gradient(bet, row);
        self.squares = self.squares + gradient * gradient * length;
        let projection = (wanted - bet) * row.live / length.max(length.splat(1.0));
        advance(
            &mut self.theta[..vector.len()],
            step_size(self.rate, self.squares, shape) * gradient - projection,
            vector,
        );
        bet
    }
}

impl<L: Lanes> Persist<L> for Ogd<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.singles(&mut self.theta);
        visitor.single(&mut self.squares);
    }
}
