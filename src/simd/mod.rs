//! Lanes: one series per lane, so that each formula is written once for any vector width.
//!
//! Only correctly rounded operations are offered, emulated where the hardware lacks them. A series therefore gets
//! the same bits in any lane, at any width, on any instruction set.

pub(crate) mod math;
mod packed;
mod scalar;
mod wide;

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Not, Sub};

use fearless_simd::Level;

pub(crate) use packed::{Bundle, Packed, Packing, Singles};
pub(crate) use scalar::Scalar;
pub(crate) use wide::Wide;

/// The most lanes any instruction set has.
pub(crate) const MAX_WIDTH: usize = 16;

/// The most steps any tile has.
pub(crate) const MAX_STEPS: usize = 128;

/// Adding this to a small whole number leaves that number, plus the exponent's bias, in the lowest bits.
const BIASED: f64 = (1u64 << 52) as f64 + 1023.0;

/// Taking half a number's bits from these halves and negates its exponent.
const ROOT_BITS: u32 = 0x5f37_5a86;

/// Compiles a block for the instruction set of `lanes`.
///
/// Whatever the block calls on lanes must be `#[inline(always)]`, or it runs as slow calls. That
/// rules out closures in iterator adaptors, which is why kernels use plain `for` loops. The block takes
/// what it names by value, so that constants stay in registers.
macro_rules! kernel {
    ($lanes:expr, $body:expr) => {
        $lanes.compile(
            #[inline(always)]
            move || $body,
        )
    };
}
pub(crate) use kernel;

/// The greatest width that [`unrolled`] makes a constant.
pub(crate) const UNROLLED: usize = 12;

/// Runs a block with `$width` as a constant if it is small, so that loops over it unroll into registers.
macro_rules! unrolled {
    ($lanes:expr, $width:ident, $body:expr) => {
        unrolled!(@each $lanes, $width, $body, 2 3 4 5 6 7 8 9 10 11 12)
    };
    (@each $lanes:expr, $width:ident, $body:expr, $($size:literal)+) => {
        match $width {
            // Vectors of four are left out, to keep the build short.
            $($size if const { L::WIDTH * L::PACKED > 4 } => $crate::simd::kernel!($lanes, {
                let $width: usize = $size;
                $body
            }),)+
            _ => $crate::simd::kernel!($lanes, $body),
        }
    };
}
pub(crate) use unrolled;

/// A loop from 0 whose first rounds are written out. The compiler will not unroll a loop over the rows of a triangle,
/// and turns one that copies into a call.
macro_rules! each_index {
    ($index:ident in $len:expr, $body:block) => {
        $crate::simd::each_index!(@first $index, $len, $body, 0 1 2 3 4 5 6 7 8 9 10 11);
        #[allow(clippy::needless_range_loop, reason = "the body also serves the rounds that are written out")]
        for $index in $crate::simd::UNROLLED..$len $body
    };
    (@first $index:ident, $len:expr, $body:block, $($round:literal)+) => {$(
        let $index: usize = $round;
        if $index < $len $body
    )+};
}
pub(crate) use each_index;

/// Binds `$name` to a copy of a short vector, which can stay in registers, and writes that back after the block.
macro_rules! in_registers {
    ($name:ident = $vector:expr, $body:expr) => {{
        let home: &mut [_] = $vector;
        let (mut stack, len) = ([home[0].splat(0.0); $crate::simd::UNROLLED], home.len());
        let is_short = len <= stack.len();
        if is_short {
            $crate::simd::each_index!(index in len, { stack[index] = home[index] });
        }
        let $name = if is_short { &mut stack[..len] } else { &mut *home };
        $body;
        if is_short {
            $crate::simd::each_index!(index in len, { home[index] = stack[index] });
        }
    }};
}
pub(crate) use in_registers;

pub(crate) fn clear<L: Lanes>(lanes: L, values: &mut [L::Double]) {
    kernel!(lanes, values.fill(lanes.double(0.0)))
}

/// Asks for memory that will be read soon. Lanes read too many places at once for the processor to guess.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        fearless_simd::kernel!(
            #[inline(always)]
            fn line(_sse2: Sse2, address: *const i8) {
                _mm_prefetch::<_MM_HINT_T1>(address);
            }
        );

        if let Some(sse2) = Level::baseline().as_sse2() {
            for value in values.iter().step_by(64 / size_of::<T>()) {
                line(sse2, std::ptr::from_ref(value).cast());
            }
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = values;
}

/// The part of a column that the next tile will read.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ahead<'a> {
    pub bytes: &'a [u8],
    /// Each lane's first row.
    pub firsts: [usize; MAX_WIDTH],
    /// The bytes in a number, the numbers in a row, and which of those this column has.
    pub size: usize,
    pub stride: usize,
    pub share: usize,
}

impl Ahead<'_> {
    /// Asks for the parts of this step and of all later ones.
    #[inline(always)]
    pub fn from<L: Lanes>(&self, first: usize) {
        if !self.bytes.is_empty() {
            (first..L::USUAL_STEPS).for_each(|step| self.part::<L>(step));
        }
    }

    /// Asks for one step's part. Memory then arrives while the step's work goes on.
    #[inline(always)]
    pub fn part<L: Lanes>(&self, step: usize) {
        let (lane, part) = (step / (L::USUAL_STEPS / L::WIDTH), step % (L::USUAL_STEPS / L::WIDTH));
        if (part * L::WIDTH).is_multiple_of(8) {
            let start = (self.firsts[lane % MAX_WIDTH] * self.stride + self.share * L::USUAL_STEPS + part * L::WIDTH)
                * self.size;
            self.bytes.get(start..start + L::WIDTH * size_of::<f64>()).into_iter().for_each(prefetch);
        }
    }
}

/// The positions of the set bits.
pub(crate) struct Bits(pub u64);

impl Iterator for Bits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lowest = (self.0 != 0).then_some(self.0.trailing_zeros() as usize);
        self.0 &= self.0.wrapping_sub(1);
        lowest
    }
}

/// A truth value per lane.
pub(crate) trait Mask: Copy + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self> {
    fn any(self) -> bool;
}

/// The four operations, with lanes or a plain number on the right.
pub(crate) trait Arithmetic<R>:
    Sized + Add<R, Output = Self> + Sub<R, Output = Self> + Mul<R, Output = Self> + Div<R, Output = Self>
{
}

impl<T, R> Arithmetic<R> for T where T: Add<R, Output = T> + Sub<R, Output = T> + Mul<R, Output = T> + Div<R, Output = T>
{}

/// A floating-point number of type `E` per lane.
pub(crate) trait Real<E>: Copy + Arithmetic<Self> + Arithmetic<E> + Send + 'static {
    type Mask: Mask;

    /// `value` in every lane.
    fn splat(self, value: E) -> Self;
    fn lane(&self, lane: usize) -> E;
    fn lane_mut(&mut self, lane: usize) -> &mut E;

    /// The lesser of two numbers. Instruction sets disagree about NaN, so neither may be NaN.
    fn min(self, other: Self) -> Self;
    /// The greater of two numbers, neither of which may be NaN.
    fn max(self, other: Self) -> Self;
    /// `self + a × b`, rounded once.
    fn add_product(self, a: Self, b: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;
    fn lt(self, other: Self) -> Self::Mask;
    fn le(self, other: Self) -> Self::Mask;
    fn eq(self, other: Self) -> Self::Mask;
    /// `self` where the mask is set and `other` elsewhere.
    fn where_else(self, mask: Self::Mask, other: Self) -> Self;

    #[inline(always)]
    fn set_lane(&mut self, lane: usize, value: E) {
        *self.lane_mut(lane) = value;
    }

    #[inline(always)]
    fn clip(self, low: Self, high: Self) -> Self {
        self.max(low).min(high)
    }

    /// Set where `self` is not NaN.
    #[inline(always)]
    fn known(self) -> Self::Mask {
        self.eq(self)
    }
}

/// A truth value per lane of doubles.
pub(crate) type Truth<L> = <<L as Lanes>::Double as Real<f64>>::Mask;

/// A vector width and the instruction set that runs it.
pub(crate) trait Lanes:
    Packing<Step = Self::Double, Small = Self::Single> + Copy + Send + Sync + 'static
{
    /// Series that advance together.
    const WIDTH: usize;
    /// Steps in a tile whose streams have a row at each: enough to repay setting up a loop, and few enough for the cache.
    const USUAL_STEPS: usize;

    /// Single precision, for bets: their precision has no bearing on validity.
    type Single: Real<f32>;
    /// Double precision, for inputs, counts and wealth.
    type Double: Real<f64>;

    fn single(self, value: f32) -> Self::Single;
    fn double(self, value: f64) -> Self::Double;
    fn widen(self, value: Self::Single) -> Self::Double;
    fn narrow(self, value: Self::Double) -> Self::Single;
    /// 1 where the mask is set and 0 elsewhere.
    fn indicator(self, mask: Truth<Self>) -> Self::Single;
    /// `2^exponent`, for a whole number from -1022 to 1023.
    fn power_of_two(self, exponent: Self::Double) -> Self::Double;
    /// `floor(log2(value))`, for a positive normal number.
    fn exponent(self, value: Self::Double) -> Self::Double;
    /// `1 / √value` to within 4%, for a positive normal number.
    fn rough_inverse_root(self, value: Self::Single) -> Self::Single;
    /// Turns a run of values for each lane into steps. A run must be as long as `steps`, rounded up to a cache line.
    fn transpose(self, runs: &[&[f64]; MAX_WIDTH], steps: &mut [Self::Double]);
    /// See [`kernel`].
    fn compile<R>(self, body: impl FnOnce() -> R) -> R;
}

/// An instruction set that this processor supports. The default is the fastest.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet {
    name: &'static str,
    pub(crate) level: Level,
    /// Whether series may share a vector.
    pub(crate) wide: bool,
}

impl InstructionSet {
    /// Every instruction set this processor supports, fastest first. All give the same results.
    pub fn available() -> Vec<Self> {
        let best = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let levels = [
            ("avx512", best.as_avx512().map(Level::Avx512)),
            ("avx2", best.as_avx2().map(Level::Avx2)),
            ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
            ("sse2", best.as_sse2().map(Level::Sse2)),
        ];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let levels = [("native", Some(best))];
        let vector = levels.into_iter().filter_map(|(name, level)| Some(Self { name, level: level?, wide: true }));
        vector.chain([Self { name: "scalar", level: Level::baseline(), wide: false }]).collect()
    }

    /// A short name, such as `avx2`.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

impl Default for InstructionSet {
    fn default() -> Self {
        Self::available()[0]
    }
}
