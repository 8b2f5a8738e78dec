//! The online Newton step (Hazan, Agarwal and Kale, 2007).
//!
//! With `A` a ridge plus the outer products of the gradients so far, `θ` is projected in the norm of `A` onto
//! the bets that the row's features allow, and then moves by `rate × A⁻¹ × gradient`. Both go along `A⁻¹φ`.

use super::Learner;
use super::linear::{Inverse, advance, allowed, dot, gradient};
use crate::engine::{Persist, Visitor};
use crate::quantile::score::{Settled, Shape};
use crate::simd::{Lanes, Real};

#[derive(Clone)]
pub(super) struct Ons<L: Lanes> {
    rate: f32,
    theta: Vec<L::Single>,
    inverse: Inverse<L::Single>,
    direction: Vec<L::Single>,
}

impl<L: Lanes> Ons<L> {
    pub fn new(lanes: L, width: usize, rate: f64, ridge: f64) -> Self {
        let zero = lanes.single(0.0);
        let inverse = Inverse::new(zero, width, ridge as f32);
        Self { rate: rate as f32, theta: vec![zero; width], inverse, direction: vec![zero; width] }
    }
}

impl<L: Lanes> Learner<L> for Ons<L> {
    #[inline(always)]
    fn bet(&self, vector: &[L::Single], shape: Shape) -> L::Single {
        allowed(dot(&self.theta, vector), shape)
    }

    #[inline(always)]
    fn learn(&mut self, vector: &[L::Single], row: Settled<L::Single>, shape: Shape) -> L::Single {
        let (wanted, zero) = (dot(&self.theta, vector), row.live.splat(0.0));
        let bet = allowed(wanted, shape);
        let gradient = gradient(bet, row);
        let direction = &mut self.direction[..];
        self.inverse.apply(vector, direction);
        let norm = dot(direction, vector);
        let damped = gradient / (gradient * gradient * norm + 1.0);
        // The norm is positive on a live row unless rounding has spoilt the matrix.
        let sound = zero.lt(norm * row.live);
        let step = damped * self.rate - (wanted - bet) / norm;
        advance(&mut self.theta, step.where_else(sound, zero), direction);
        self.inverse.shrink((gradient * damped).where_else(sound, zero), direction);
        bet
    }
}

impl<L: Lanes> Persist<L> for Ons<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.singles(&mut self.theta);
        visitor.singles(&mut self.inverse.0);
    }
}
