//! Full vectors for one long series.
//!
//! Wide lanes are full already. A single lane *packs* consecutive steps into a vector for work that treats each row
//! alone, and *bundles* several features for work that treats each feature alone.

use fearless_simd::{Simd, SimdBase};

use super::wide::Numbers;
use super::{Lanes, MAX_WIDTH, Real, Scalar, Wide, kernel};

/// The doubles of the vectors that `L` packs its steps into.
pub(crate) type Packed<L> = <<L as Packing>::Full as Lanes>::Double;

/// Their singles.
pub(crate) type Singles<L> = <<L as Packing>::Full as Lanes>::Single;

/// Some consecutive features that share a full vector: one for wide lanes, and up to a vector's worth for a single lane.
#[derive(Clone, Copy)]
pub(crate) struct Bundle {
    pub first: usize,
    pub len: usize,
}

impl Bundle {
    pub fn all<L: Packing>(features: usize) -> impl Iterator<Item = Self> {
        (0..features).step_by(L::PACKED).map(move |first| Self { first, len: L::PACKED.min(features - first) })
    }
}

pub(crate) trait Packing: Sized {
    type Full: Lanes;
    /// The same as [`Lanes::Double`].
    type Step;
    /// The same as [`Lanes::Single`].
    type Small;
    /// Steps or features in each full vector.
    const PACKED: usize;

    fn full(self) -> Self::Full;
    /// Packs the steps that `fill` writes, padding with NaN. `steps` is working space of their length.
    fn pack(self, steps: &mut [Self::Step], out: &mut [Packed<Self>], fill: impl FnOnce(&mut [Self::Step]));
    /// The inverse. `steps` is working space of the length wanted.
    fn unpack<'a>(self, packed: &'a [Packed<Self>], steps: &'a mut [Self::Step]) -> &'a [Self::Step];
    /// Each series' total of a count that was kept in full vectors.
    fn total(self, count: Packed<Self>) -> Self::Step;
    /// The same value for every feature of a bundle.
    fn every(self, value: Self::Small) -> Singles<Self>;
    /// A bundle of the first values. There must be a full vector's worth, and all must be finite.
    fn gather(self, values: &[Self::Small], bundle: Bundle) -> Singles<Self>;
    /// Makes what `fill` writes feature number `index` of some bundles. `steps` is working space of their length.
    fn bundle(
        self,
        steps: &mut [Self::Step],
        index: usize,
        out: &mut [Packed<Self>],
        fill: impl FnOnce(&mut [Self::Step]),
    );
    /// One feature of a bundle, in single precision and in double.
    fn single_of(bundle: &mut Singles<Self>, index: usize) -> &mut Self::Small;
    fn double_of(bundle: &mut Packed<Self>, index: usize) -> &mut Self::Step;

    /// The lane and step of a full vector's lane.
    fn locate(lane: usize, vector: usize) -> (usize, usize) {
        (lane / Self::PACKED, vector * Self::PACKED + lane % Self::PACKED)
    }
}

impl<S: Simd> Packing for Wide<S> {
    type Full = Self;
    type Step = Numbers<S, S::f64s, 2>;
    type Small = Numbers<S, S::f32s, 1>;
    const PACKED: usize = 1;

    #[inline(always)]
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

    #[inline(always)]
    fn every(self, value: Self::Small) -> Self::Small {
        value
    }

    #[inline(always)]
    fn gather(self, values: &[Self::Small], _: Bundle) -> Self::Small {
        values[0]
    }

    fn bundle(self, steps: &mut [Self::Step], _: usize, out: &mut [Self::Step], fill: impl FnOnce(&mut [Self::Step])) {
        fill(&mut out[..steps.len()]);
    }

    #[inline(always)]
    fn single_of(bundle: &mut Self::Small, _: usize) -> &mut Self::Small {
        bundle
    }

    #[inline(always)]
    fn double_of(bundle: &mut Self::Step, _: usize) -> &mut Self::Step {
        bundle
    }
}

impl<S: Simd> Packing for Scalar<S> {
    type Full = Wide<S>;
    type Step = f64;
    type Small = f32;
    const PACKED: usize = S::f32s::LEN;

    #[inline(always)]
    fn full(self) -> Wide<S> {
        Wide(self.0)
    }

    #[expect(clippy::chunks_exact_to_as_chunks, reason = "a constant of a generic type cannot size an array")]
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

    #[inline(always)]
    fn every(self, value: f32) -> Singles<Self> {
        self.full().single(value)
    }

    #[inline(always)]
    fn gather(self, values: &[f32], bundle: Bundle) -> Singles<Self> {
        const POSITIONS: [f32; MAX_WIDTH] = [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];
        let is_own = self.full().load_singles(&POSITIONS).lt(self.every(bundle.len as f32));
        self.full().load_singles(values).where_else(is_own, self.every(0.0))
    }

    fn bundle(self, steps: &mut [f64], index: usize, out: &mut [Packed<Self>], fill: impl FnOnce(&mut [f64])) {
        fill(steps);
        out.iter_mut().zip(steps).for_each(|(bundle, value)| bundle.set_lane(index % Self::PACKED, *value));
    }

    #[inline(always)]
    fn single_of(bundle: &mut Singles<Self>, index: usize) -> &mut f32 {
        bundle.lane_mut(index % Self::PACKED)
    }

    #[inline(always)]
    fn double_of(bundle: &mut Packed<Self>, index: usize) -> &mut f64 {
        bundle.lane_mut(index % Self::PACKED)
    }
}
