//! The bands of a number: its lowest values, its middle and its highest. A slope cannot see a fault that lies in one.

use super::report::BLANK;
use crate::simd::Real;

/// The middle reaches this many running standard deviations to either side of the running mean.
pub const MIDDLE_ENDS: f32 = 0.35;
/// The lowest and the highest values lie beyond this many. A short run of a flag could land exactly on a rounder number.
pub const TAIL_BEGINS: f32 = 1.76;

pub(super) const BANDS: usize = 3;
/// The conditions that stand for the lowest values, the middle and the highest. No level has these codes.
pub const BAND_CODES: [f32; BANDS] = [BLANK + 2.0, BLANK + 4.0, BLANK + 6.0];

/// Which band a standardised value lies in, if any. A blank one, which is exactly 0, lies in none.
#[inline(always)]
pub(super) fn bands_of<F: Real<f32>>(value: F) -> [F::Mask; BANDS] {
    let (zero, distance) = (value.splat(0.0), value.abs());
    let is_middle = zero.lt(distance) & distance.lt(value.splat(MIDDLE_ENDS));
    [value.lt(value.splat(-TAIL_BEGINS)), is_middle, value.splat(TAIL_BEGINS).lt(value)]
}
