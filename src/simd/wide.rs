//! As many lanes as a register holds in single precision. Double precision takes two registers.

use std::marker::PhantomData;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Not, Sub};

use fearless_simd::prelude::*;

use super::{BIASED, Lanes, MAX_WIDTH, Mask, ROOT_BITS, Real, kernel};

#[derive(Clone, Copy)]
pub(crate) struct Wide<S>(pub S);

/// `N` registers of numbers `V`, treated as one vector.
#[derive(Clone, Copy)]
pub(crate) struct Numbers<S, V, const N: usize>([V; N], PhantomData<S>);

/// `N` registers of truth values `M`.
#[derive(Clone, Copy)]
pub(crate) struct Truths<S, M, const N: usize>([M; N], PhantomData<S>);

/// Builds a `Numbers` or `Truths` from an expression for register `i`.
macro_rules! each {
    ($wrapper:ident, $i:ident => $register:expr) => {{
        let $i = 0;
        let mut registers = [$register; N];
        for $i in 1..N {
            registers[$i] = $register;
        }
        $wrapper(registers, PhantomData)
    }};
}

/// SSE has no fused multiply-add. Its emulation is so long that a copy in every formula would take most of the build.
#[inline(never)]
fn emulated_add_product<S: Simd, V: SimdFloat<S>, const N: usize>(
    sum: Numbers<S, V, N>,
    a: Numbers<S, V, N>,
    b: Numbers<S, V, N>,
) -> Numbers<S, V, N> {
    sum.0[0].token().vectorize(
        #[inline(always)]
        || each!(Numbers, i => a.0[i].mul_add_precise(b.0[i], sum.0[i])),
    )
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident),+) => {$(
        impl<S: Simd, V: SimdFloat<S>, const N: usize> $trait for Numbers<S, V, N> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                each!(Numbers, i => self.0[i].$method(other.0[i]))
            }
        }
        arithmetic!(@plain $trait $method f32);
        arithmetic!(@plain $trait $method f64);
    )+};
    (@plain $trait:ident $method:ident $float:ty) => {
        impl<S: Simd, V: SimdFloat<S, Element = $float>, const N: usize> $trait<$float> for Numbers<S, V, N> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: $float) -> Self {
                each!(Numbers, i => self.0[i].$method(other))
            }
        }
    };
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);

macro_rules! logic {
    ($($trait:ident $method:ident),+) => {$(
        impl<S: Simd, M: SimdMask<S>, const N: usize> $trait for Truths<S, M, N> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                each!(Truths, i => self.0[i].$method(other.0[i]))
            }
        }
    )+};
}
logic!(BitAnd bitand, BitOr bitor);

impl<S: Simd, M: SimdMask<S>, const N: usize> Not for Truths<S, M, N> {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        each!(Truths, i => !self.0[i])
    }
}

impl<S: Simd, M: SimdMask<S>, const N: usize> Mask for Truths<S, M, N> {
    #[inline(always)]
    fn any(self) -> bool {
        (self.0[0] | self.0[N - 1]).any_true()
    }
}

impl<S, V, E, const N: usize> Real<E> for Numbers<S, V, N>
where
    S: Simd,
    V: SimdFloat<S, Element = E>,
    E: Copy,
    Self: super::Arithmetic<Self> + super::Arithmetic<E>,
{
    type Mask = Truths<S, V::Mask, N>;

    #[inline(always)]
    fn splat(self, value: E) -> Self {
        each!(Numbers, i => V::splat(self.0[i].token(), value))
    }
    #[inline(always)]
    fn lane(&self, lane: usize) -> E {
        self.0[lane / V::LEN].as_slice()[lane % V::LEN]
    }
    #[inline(always)]
    fn lane_mut(&mut self, lane: usize) -> &mut E {
        &mut self.0[lane / V::LEN].as_mut_slice()[lane % V::LEN]
    }
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        each!(Numbers, i => self.0[i].min(other.0[i]))
    }
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        each!(Numbers, i => self.0[i].max(other.0[i]))
    }
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        if const { cfg!(any(target_arch = "x86", target_arch = "x86_64")) && size_of::<V>() <= 16 } {
            return emulated_add_product(self, a, b);
        }
        each!(Numbers, i => a.0[i].mul_add_precise(b.0[i], self.0[i]))
    }
    #[inline(always)]
    fn abs(self) -> Self {
        each!(Numbers, i => self.0[i].abs())
    }
    #[inline(always)]
    fn sqrt(self) -> Self {
        each!(Numbers, i => self.0[i].sqrt())
    }
    #[inline(always)]
    fn floor(self) -> Self {
        each!(Numbers, i => self.0[i].floor())
    }
    #[inline(always)]
    fn lt(self, other: Self) -> Self::Mask {
        each!(Truths, i => self.0[i].simd_lt(other.0[i]))
    }
    #[inline(always)]
    fn le(self, other: Self) -> Self::Mask {
        each!(Truths, i => self.0[i].simd_le(other.0[i]))
    }
    #[inline(always)]
    fn eq(self, other: Self) -> Self::Mask {
        each!(Truths, i => self.0[i].simd_eq(other.0[i]))
    }
    #[inline(always)]
    fn where_else(self, mask: Self::Mask, other: Self) -> Self {
        each!(Numbers, i => mask.0[i].select(self.0[i], other.0[i]))
    }
}

impl<S: Simd> Wide<S> {
    /// The first `WIDTH` values.
    #[inline(always)]
    pub(super) fn load(self, values: &[f64]) -> Numbers<S, S::f64s, 2> {
        const N: usize = 2;
        each!(Numbers, i => S::f64s::from_slice(self.0, &values[i * S::f64s::LEN..][..S::f64s::LEN]))
    }

    #[inline(always)]
    pub(super) fn load_singles(self, values: &[f32]) -> Numbers<S, S::f32s, 1> {
        Numbers([S::f32s::from_slice(self.0, &values[..S::f32s::LEN])], PhantomData)
    }
}

impl<S: Simd> Lanes for Wide<S> {
    const WIDTH: usize = S::f32s::LEN;
    const USUAL_STEPS: usize = 48;

    type Single = Numbers<S, S::f32s, 1>;
    type Double = Numbers<S, S::f64s, 2>;

    #[inline(always)]
    fn single(self, value: f32) -> Self::Single {
        Numbers([S::f32s::splat(self.0, value)], PhantomData)
    }
    #[inline(always)]
    fn double(self, value: f64) -> Self::Double {
        Numbers([S::f64s::splat(self.0, value); 2], PhantomData)
    }
    #[inline(always)]
    fn widen(self, value: Self::Single) -> Self::Double {
        Numbers(value.0[0].widen().into(), PhantomData)
    }
    #[inline(always)]
    fn narrow(self, value: Self::Double) -> Self::Single {
        Numbers([value.0[0].narrow(value.0[1])], PhantomData)
    }
    #[inline(always)]
    fn indicator(self, mask: super::Truth<Self>) -> Self::Single {
        let mask = mask.0[0].narrow(mask.0[1]);
        Numbers([mask.select(self.single(1.0).0[0], self.single(0.0).0[0])], PhantomData)
    }
    #[inline(always)]
    fn power_of_two(self, exponent: Self::Double) -> Self::Double {
        const N: usize = 2;
        each!(Numbers, i => S::f64s::from_bits((exponent.0[i] + BIASED).to_bits() << 52))
    }
    #[inline(always)]
    fn exponent(self, value: Self::Double) -> Self::Double {
        const N: usize = 2;
        each!(Numbers, i => S::f64s::from_bits(value.0[i].to_bits() >> 52 | (BIASED - 1023.0).to_bits()) - BIASED)
    }
    #[inline(always)]
    fn rough_inverse_root(self, value: Self::Single) -> Self::Single {
        Numbers([S::f32s::from_bits((value.0[0].to_bits() >> 1 ^ u32::MAX) + (ROOT_BITS + 1))], PhantomData)
    }

    fn transpose(self, runs: &[&[f64]; MAX_WIDTH], steps: &mut [Self::Double]) {
        kernel!(self, {
            let (side, len) = (S::f64s::LEN, steps.len().next_multiple_of(S::f64s::LEN));
            for half in 0..2 {
                let mut own = [&runs[0][..len]; MAX_WIDTH / 2];
                for (own, run) in own[..side].iter_mut().zip(&runs[half * side..]) {
                    *own = &run[..len];
                }
                for (index, steps) in steps.chunks_mut(side).enumerate() {
                    let mut square = [S::f64s::splat(self.0, 0.0); MAX_WIDTH / 2];
                    for (row, run) in square[..side].iter_mut().zip(own) {
                        *row = S::f64s::from_slice(self.0, &run[index * side..][..side]);
                    }
                    // Each perfect shuffle rotates the bits of an element's position by one.
                    for _ in 0..side.ilog2() {
                        let before = square;
                        for i in 0..side / 2 {
                            (square[2 * i], square[2 * i + 1]) = before[i].interleave(before[i + side / 2]);
                        }
                    }
                    for (i, row) in square[..side].iter().enumerate() {
                        if let Some(step) = steps.get_mut(i) {
                            step.0[half] = *row;
                        }
                    }
                }
            }
        })
    }

    #[inline(always)]
    fn compile<R>(self, body: impl FnOnce() -> R) -> R {
        self.0.vectorize(body)
    }
}
