//! One lane, for a series that has no neighbours of similar length.

use std::hint::select_unpredictable;

use fearless_simd::Simd;

use super::{BIASED, Lanes, MAX_STEPS, MAX_WIDTH, Mask, ROOT_BITS, Real};

#[derive(Clone, Copy)]
pub(crate) struct Scalar<S>(pub S);

impl Mask for bool {
    #[inline(always)]
    fn any(self) -> bool {
        self
    }
}

macro_rules! real {
    ($float:ty) => {
        impl Real<$float> for $float {
            type Mask = bool;

            #[inline(always)]
            fn splat(self, value: Self) -> Self {
                value
            }
            #[inline(always)]
            fn lane(&self, _: usize) -> Self {
                *self
            }
            #[inline(always)]
            fn lane_mut(&mut self, _: usize) -> &mut Self {
                self
            }
            #[inline(always)]
            fn min(self, other: Self) -> Self {
                select_unpredictable(self < other, self, other)
            }
            #[inline(always)]
            fn max(self, other: Self) -> Self {
                select_unpredictable(self > other, self, other)
            }
            #[inline(always)]
            fn add_product(self, a: Self, b: Self) -> Self {
                a.mul_add(b, self)
            }
            #[inline(always)]
            fn abs(self) -> Self {
                <$float>::abs(self)
            }
            #[inline(always)]
            fn sqrt(self) -> Self {
                <$float>::sqrt(self)
            }
            #[inline(always)]
            fn floor(self) -> Self {
                <$float>::floor(self)
            }
            #[inline(always)]
            fn lt(self, other: Self) -> bool {
                self < other
            }
            #[inline(always)]
            fn le(self, other: Self) -> bool {
                self <= other
            }
            #[inline(always)]
            fn eq(self, other: Self) -> bool {
                self == other
            }
            #[inline(always)]
            fn where_else(self, mask: bool, other: Self) -> Self {
                select_unpredictable(mask, self, other)
            }
        }
    };
}
real!(f32);
real!(f64);

impl<S: Simd> Lanes for Scalar<S> {
    const WIDTH: usize = 1;
    const USUAL_STEPS: usize = MAX_STEPS;

    type Single = f32;
    type Double = f64;

    #[inline(always)]
    fn single(self, value: f32) -> f32 {
        value
    }
    #[inline(always)]
    fn double(self, value: f64) -> f64 {
        value
    }
    #[inline(always)]
    fn widen(self, value: f32) -> f64 {
        value.into()
    }
    #[inline(always)]
    fn narrow(self, value: f64) -> f32 {
        value as f32
    }
    #[inline(always)]
    fn indicator(self, mask: bool) -> f32 {
        mask.into()
    }
    #[inline(always)]
    fn power_of_two(self, exponent: f64) -> f64 {
        f64::from_bits((exponent + BIASED).to_bits() << 52)
    }
    #[inline(always)]
    fn exponent(self, value: f64) -> f64 {
        f64::from_bits(value.to_bits() >> 52 | (BIASED - 1023.0).to_bits()) - BIASED
    }
    #[inline(always)]
    fn rough_inverse_root(self, value: f32) -> f32 {
        f32::from_bits(ROOT_BITS.wrapping_sub(value.to_bits() >> 1))
    }
    fn transpose(self, runs: &[&[f64]; MAX_WIDTH], steps: &mut [f64]) {
        steps.copy_from_slice(&runs[0][..steps.len()]);
    }
    #[inline(always)]
    fn compile<R>(self, body: impl FnOnce() -> R) -> R {
        self.0.vectorize(body)
    }
}
