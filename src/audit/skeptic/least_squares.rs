//! Recursive least squares of the centred hit on all numeric features. It finds many small faults together.
//!
//! The matrix depends on the features alone, so quantiles share it.

use super::Bettor;
use super::bets::kelly;
use crate::audit::score::Score;
use crate::engine::{Persist, Track, Visitor};
use crate::linear::{Inverse, advance, dot};
use crate::simd::{Lanes, MAX_STEPS, Real, in_registers, kernel, unrolled};

const RIDGE: f32 = 80.0;
/// The matrix is frozen after this many rows, before rounding could make it indefinite.
const FROZEN_AFTER: f32 = 65_536.0;

pub(super) struct LeastSquares<L: Lanes> {
    rows: L::Single,
    inverse: Inverse<L::Single>,
    /// Coefficients, for each quantile in turn.
    theta: Vec<L::Single>,
    /// For each step of the strand: the direction in which its residual moves the coefficients, and how far.
    directions: Vec<L::Single>,
    dampings: Vec<L::Single>,
}

impl<L: Lanes> LeastSquares<L> {
    pub fn new(lanes: L, width: usize, quantiles: usize) -> Self {
        let zero = lanes.single(0.0);
        Self {
            rows: zero,
            inverse: Inverse::new(zero, width, RIDGE),
            theta: vec![zero; quantiles * width],
            directions: vec![zero; MAX_STEPS * width],
            dampings: vec![zero; MAX_STEPS],
        }
    }

    /// `prepare` for a single lane whose matrix is frozen. Its steps are then independent, and can share vectors.
    fn prepare_packed(&mut self, lanes: L, vectors: &[L::Single], width: usize) {
        let zero = lanes.full().single(0.0);
        let inverse = Inverse(self.inverse.0.iter().map(|&entry| lanes.every(entry)).collect());
        let packs = (vectors.len() / width).div_ceil(L::PACKED);
        // Each stage is done for all steps in turn, since a vector is slow to read just after its lanes were written.
        let [mut packed, mut directions] = [(); 2].map(|()| vec![zero; packs * width]);
        let mut dampings = vec![zero; packs];
        for (step, vector) in vectors.chunks_exact(width).enumerate() {
            self.rows = self.rows + vector[0];
            for (packed, value) in packed[step / L::PACKED * width..].iter_mut().zip(vector) {
                *L::single_of(packed, step) = *value;
            }
        }
        let out = directions.chunks_exact_mut(width).zip(&mut dampings);
        kernel!(lanes, {
            for (vector, (direction, damping)) in packed.chunks_exact(width).zip(out) {
                inverse.apply(vector, direction);
                *damping = (zero + 1.0) / (dot(direction, vector) + 1.0);
            }
        });
        for (step, direction) in self.directions[..vectors.len()].chunks_exact_mut(width).enumerate() {
            self.dampings[step] = *L::single_of(&mut dampings[step / L::PACKED], step);
            for (value, packed) in direction.iter_mut().zip(&mut directions[step / L::PACKED * width..]) {
                *value = *L::single_of(packed, step);
            }
        }
    }
}

impl<L: Lanes> Bettor<L> for LeastSquares<L> {
    fn prepare(&mut self, lanes: L, vectors: &Track<L::Single>, steps: usize) {
        let width = vectors.width();
        if L::PACKED > 1 && steps >= L::PACKED && self.rows.lane(0) >= FROZEN_AFTER {
            return self.prepare_packed(lanes, vectors.due(steps), width);
        }
        unrolled!(lanes, width, {
            let out = self.directions.chunks_exact_mut(width).zip(&mut self.dampings);
            for (vector, (direction, damping)) in vectors.due(steps).chunks_exact(width).zip(out) {
                in_registers!(direction = direction, {
                    self.inverse.apply(vector, direction);
                    *damping = lanes.single(1.0) / (dot(direction, vector) + 1.0);
                    let learning = self.rows.lt(lanes.single(FROZEN_AFTER));
                    self.inverse.shrink(damping.where_else(learning, lanes.single(0.0)), direction);
                });
                self.rows = self.rows + vector[0];
            }
        })
    }

    fn bet(&mut self, lanes: L, quantile: usize, vectors: &Track<L::Single>, score: &Score<L>, bets: &mut [L::Single]) {
        let (steps, width, shape) = (bets.len(), vectors.width(), score.shape);
        unrolled!(lanes, width, {
            in_registers!(theta = &mut self.theta[quantile * width..][..width], {
                for (step, (bet, row)) in bets.iter_mut().zip(score.steps.due(steps)).enumerate() {
                    let at = step * width..step * width + width;
                    let fitted = dot(theta, &vectors.due(steps)[at.clone()]);
                    let predicted =
                        if vectors.is_delayed() { dot(theta, &vectors.now(steps)[at.clone()]) } else { fitted };
                    *bet = kelly(predicted, shape);
                    let residual = (row.centred_hit(shape) - fitted) * row.live;
                    advance(theta, residual * self.dampings[step], &self.directions[step * width..][..width]);
                }
            });
        })
    }
}

impl<L: Lanes> Persist<L> for LeastSquares<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.single(&mut self.rows);
        visitor.singles(&mut self.inverse.0);
        visitor.singles(&mut self.theta);
    }
}
