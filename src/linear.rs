//! Small dense linear algebra, one problem per lane, and the online Newton step built on it.

use crate::engine::{Persist, Visitor};
use crate::simd::{Lanes, Real, each_index, in_registers};

/// In three interleaved sums, since one would wait for each of its own additions.
#[inline(always)]
pub(crate) fn dot<F: Real<f32>>(a: &[F], b: &[F]) -> F {
    let (mut sums, (a, rest), b) = ([a[0].splat(0.0); 3], a.as_chunks::<3>(), &b[..a.len()]);
    for (a, b) in a.iter().zip(b.as_chunks::<3>().0) {
        for index in 0..3 {
            sums[index] = sums[index].add_product(a[index], b[index]);
        }
    }
    for (a, b) in rest.iter().zip(&b[3 * a.len()..]) {
        sums[2] = sums[2].add_product(*a, *b);
    }
    sums[0] + sums[1] + sums[2]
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
        let (entries, out) = (&self.0[..triangle(vector.len())], &mut out[..vector.len()]);
        each_index!(index in vector.len(), {
            let (row, value) = (&entries[triangle(index)..triangle(index + 1)], vector[index]);
            let mut sum = row[index] * value;
            for column in 0..index {
                sum = sum.add_product(row[column], vector[column]);
                out[column] = out[column].add_product(row[column], value);
            }
            out[index] = sum;
        });
    }

    /// `self -= scale × direction × directionᵀ`, the Sherman-Morrison step.
    #[inline(always)]
    pub fn shrink(&mut self, scale: F, direction: &[F]) {
        let (entries, scale) = (&mut self.0[..triangle(direction.len())], scale * -1.0);
        each_index!(index in direction.len(), {
            advance(&mut entries[triangle(index)..triangle(index + 1)], scale * direction[index], direction);
        });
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
        let zero = live.splat(0.0);
        in_registers!(direction = &mut self.direction[..vector.len()], {
            self.inverse.apply(vector, direction);
            let norm = dot(vector, direction);
            let damped = slope / (slope * slope * norm + 1.0);
            let step = damped * self.rate - excess / norm;
            // The norm is positive on a live row unless rounding has spoilt the matrix.
            let sound = zero.lt(norm * live) & step.known();
            advance(&mut self.theta[..vector.len()], step.where_else(sound, zero), direction);
            self.inverse.shrink((slope * damped).where_else(sound, zero), direction);
        });
    }
}

impl<L: Lanes> Persist<L> for Newton<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.singles(&mut self.theta);
        visitor.singles(&mut self.inverse.0);
    }
}
