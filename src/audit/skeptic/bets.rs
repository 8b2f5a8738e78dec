//! What the learners of a linear bet `⟨θ, φ⟩` have in common.

use crate::audit::score::{Settled, Shape};
use crate::simd::Real;

/// Online convex learners risk at most this share, which keeps their gradients bounded.
const RISK: f32 = 0.5;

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
