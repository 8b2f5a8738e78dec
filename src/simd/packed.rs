//! Full vectors for work that treats each row alone.
//!
//! Wide lanes are full already. A single lane packs consecutive steps into a vector instead, so that one long
//! series is as fast as many.

use fearless_simd::{Simd, SimdBase};

use super::wide::Numbers;
use super::{Lanes, MAX_WIDTH, Real, Scalar, Wide, kernel};

/// The doubles of the vectors that `L` packs its steps into.
pub(crate) type Packed<L> = <<L as Packing>::Full as Lanes>::Double;

pub(crate) trait Packing: Sized {
    type Full: Lanes;
    /// The same as [`Lanes::Double`].
    type Step;
    /// Steps in each full vector.
    const PACKED: usize;

    fn full(self) -> Self::Full;
    /// Packs the steps that `fill` writes, padding with NaN. `steps` is working space of their length.
    fn pack(self, steps: &mut [Self::Step], out: &mut [Packed<Self>], fill: impl FnOnce(&mut [Self::Step]));
    /// The inverse. `steps` is working space of the length wanted.
    fn unpack<'a>(self, packed: &'a [Packed<Self>], steps: &'a mut [Self::Step]) -> &'a [Self::Step];
    /// Each series' total of a count that was kept in full vectors.
    fn total(self, count: Packed<Self>) -> Self::Step;
    /// The lane and step of a full vector's lane.
    fn locate(lane: usize, vector: usize) -> (usize, usize) {
        (lane / Self::PACKED, vector * Self::PACKED + lane % Self::PACKED)
    }
}

impl<S: Simd> Packing for Wide<S> {
    type Full = Self;
    type Step = Numbers<S, S::f64s, 2>;
    const PACKED: usize = 1;

    fn full(self) -> Self {
        self
    }

    fn pack(self, steps: &mut [Self::Step], out: &mut [Self::Step], fill: impl FnOnce(&mut [Self::Step])) {
        fill(&mut out[..steps.len()]);
    }

    fn unpack<'a>(self, packed: &'a [Self::Step], steps: &'a mut [Self::Step]) -> &'a [Self::Step] {
        &packed[..steps.len()]
    }

    fn total(self, count: Self::Step) -> Self::Step {
        count
    }
}

impl<S: Simd> Packing for Scalar<S> {
    type Full = Wide<S>;
    type Step = f64;
    const PACKED: usize = S::f32s::LEN;

    fn full(self) -> Wide<S> {
        Wide(self.0)
    }

    fn pack(self, steps: &mut [f64], out: &mut [Packed<Self>], fill: impl FnOnce(&mut [f64])) {
        fill(steps);
        kernel!(self, {
            let runs = steps.chunks_exact(Self::PACKED);
            if !runs.remainder().is_empty() {
                let mut padded = [f64::NAN; MAX_WIDTH];
                padded[..runs.remainder().len()].copy_from_slice(runs.remainder());
                out[runs.len()] = self.full().load(&padded);
            }
            for (out, run) in out.iter_mut().zip(runs) {
                *out = self.full().load(run);
            }
        })
    }

    fn unpack<'a>(self, packed: &'a [Packed<Self>], steps: &'a mut [f64]) -> &'a [f64] {
        kernel!(self, {
            for (run, packed) in steps.chunks_mut(Self::PACKED).zip(packed) {
                let values: [f64; MAX_WIDTH] = std::array::from_fn(|lane| packed.lane(lane % Self::PACKED));
                match run.len() {
                    len if len == Self::PACKED => run.copy_from_slice(&values[..Self::PACKED]),
                    len => run.copy_from_slice(&values[..len]),
                }
            }
            steps
        })
    }

    fn total(self, count: Packed<Self>) -> f64 {
        (0..Self::PACKED).map(|lane| count.lane(lane)).sum()
    }
}
