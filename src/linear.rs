//! Small dense linear algebra, one problem per lane, and the online Newton step built on it.

use crate::engine::{Persist, Visitor};
use crate::simd::{Lanes, Real};

#[inline(always)]
pub(crate) fn dot<F: Real<f32>>(a: &[F], b: &[F]) -> F {
    let mut sum = a[0] * b[0];
    for (a, b) in a[1..].iter().zip(&b[1..]) {
        sum = sum.add_product(*a, *b);
    }
    sum
}

/// `target += step × direction`.
#[inline(always)]
pub(crate) fn advance<F: Real<f32>>(target: &mut [F], step: F, direction: &[F]) {
    for (target, direction) in target.iter_mut().zip(direction) {
        *target = target.add_product(step, *direction);
    }
}

#[inline(always)]
fn triangle(width: usize) -> usize {
    width * (width + 1) / 2
}

/// The inverse of a ridge plus a sum of outer products, kept as a lower triangle.
#[derive(Clone)]
pub(crate) struct Inverse<F>(pub Vec<F>);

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

/// The online Newton step (Hazan, Agarwal and Kale, 2007) for a gain that depends on `⟨θ, φ⟩` alone.
///
/// With `A` a ridge plus the outer products of the gradients so far, `θ` is projected in the norm of `A` onto
/// the values that the row allows, and then moves by `rate × A⁻¹ × gradient`. Both go along `A⁻¹φ`.
#[derive(Clone)]
pub(crate) struct Newton<L: Lanes> {
    rate: f32,
    pub theta: Vec<L::Single>,
    inverse: Inverse<L::Single>,
    direction: Vec<L::Single>,
}

impl<L: Lanes> Newton<L> {
    pub fn new(lanes: L, width: usize, rate: f64, ridge: f64) -> Self {
        let zero = lanes.single(0.0);
        let inverse = Inverse::new(zero, width, ridge as f32);
        Self { rate: rate as f32, theta: vec![zero; width], inverse, direction: vec![zero; width] }
    }

    /// `excess` is how far `⟨θ, φ⟩` is beyond what the row allows, and `slope` the gain's slope at the limit.
    #[inline(always)]
    pub fn step(&mut self, vector: &[L::Single], excess: L::Single, slope: L::Single, live: L::Single) {
        self.inverse.apply(vector, &mut self.direction);
        let (norm, zero) = (dot(&self.direction, vector), live.splat(0.0));
        let damped = slope / (slope * slope * norm + 1.0);
        let step = damped * self.rate - excess / norm;
        // The norm is positive on a live row unless rounding has spoilt the matrix.
        let sound = zero.lt(norm * live) & step.known();
        advance(&mut self.theta, step.where_else(sound, zero), &self.direction);
        self.inverse.shrink((slope * damped).where_else(sound, zero), &self.direction);
    }
}

impl<L: Lanes> Persist<L> for Newton<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.singles(&mut self.theta);
        visitor.singles(&mut self.inverse.0);
    }
}
