//! What the learners of a linear bet `⟨θ, φ⟩` have in common.

use crate::quantile::score::{Settled, Shape};
use crate::simd::Real;

/// Online convex learners risk at most this share, which keeps their gradients bounded.
const RISK: f32 = 0.5;

#[inline(always)]
pub(super) fn dot<F: Real<f32>>(a: &[F], b: &[F]) -> F {
    let mut sum = a[0] * b[0];
    for (a, b) in a[1..].iter().zip(&b[1..]) {
        sum = sum.add_product(*a, *b);
    }
    sum
}

/// `target += step × direction`.
#[inline(always)]
pub(super) fn advance<F: Real<f32>>(target: &mut [F], step: F, direction: &[F]) {
    for (target, direction) in target.iter_mut().zip(direction) {
        *target = target.add_product(step, *direction);
    }
}

/// The nearest bet that an online convex learner may make.
#[inline(always)]
pub(super) fn allowed<F: Real<f32>>(wanted: F, shape: Shape) -> F {
    let (low, high) = shape.limits(wanted.splat(RISK));
    wanted.where_else(wanted.known(), wanted.splat(0.0)).clip(low, high)
}

/// The slope of the log payoff at `bet`. Where the payoff has a kink at 0, the slope nearest to 0.
#[inline(always)]
pub(super) fn gradient<F: Real<f32>>(bet: F, row: Settled<F>) -> F {
    let zero = bet.splat(0.0);
    let at_zero = row.up.max(zero) + row.down.min(zero);
    let slope = row.up.where_else(zero.lt(bet), row.down.where_else(bet.lt(zero), at_zero));
    slope / (bet * slope + 1.0)
}

/// The AdaGrad-norm step size, given the sum of squared gradients.
#[inline(always)]
pub(super) fn step_size<F: Real<f32>>(rate: f32, squares: F, shape: Shape) -> F {
    squares.splat(rate) / ((squares + shape.variance) * shape.variance).sqrt()
}

/// The Kelly bet on a predicted centred hit, less the part that the tolerance forgives.
#[inline(always)]
pub(super) fn kelly<F: Real<f32>>(predicted: F, shape: Shape) -> F {
    let forgiven = predicted.clip(predicted.splat(-shape.tolerance), predicted.splat(shape.tolerance));
    (predicted - forgiven) * shape.variance.recip()
}

#[inline(always)]
fn triangle(width: usize) -> usize {
    width * (width + 1) / 2
}

/// The inverse of a ridge plus a sum of outer products, kept as a lower triangle.
#[derive(Clone)]
pub(super) struct Inverse<F>(pub Vec<F>);

impl<F: Real<f32>> Inverse<F> {
    pub fn new(zero: F, width: usize, ridge: f32) -> Self {
        let rows = (0..width).flat_map(|row| (0..=row).map(move |column| row == column));
        Self(rows.map(|diagonal| if diagonal { zero + ridge.recip() } else { zero }).collect())
    }

    /// `out = self × vector`.
    #[inline(always)]
    pub fn apply(&self, vector: &[F], out: &mut [F]) {
        let (mut rest, out) = (&self.0[..triangle(vector.len())], &mut out[..vector.len()]);
        for (index, value) in vector.iter().enumerate() {
            let row;
            (row, rest) = rest.split_at(index + 1);
            let mut sum = row[index] * *value;
            for ((entry, other), out) in row[..index].iter().zip(vector).zip(&mut *out) {
                sum = sum.add_product(*entry, *other);
                *out = out.add_product(*entry, *value);
            }
            out[index] = sum;
        }
    }

    /// `self -= scale × direction × directionᵀ`, the Sherman-Morrison step.
    #[inline(always)]
    pub fn shrink(&mut self, scale: F, direction: &[F]) {
        let (mut rest, scale) = (&mut self.0[..triangle(direction.len())], scale * -1.0);
        for (index, value) in direction.iter().enumerate() {
            let row;
            (row, rest) = rest.split_at_mut(index + 1);
            advance(row, scale * *value, direction);
        }
    }
}
