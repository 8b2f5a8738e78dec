//! Sums of positive numbers that do not depend on the order of adding.
//!
//! Each number is rounded to single precision and added to one of 32 whole numbers. Number `i` counts units of
//! `2^(8i - 150)`.

use crate::ledger::power_of_two;

pub(crate) const PLACES: usize = 32;

/// The place that a number is added to, and how many of that place's units it is.
#[inline(always)]
pub(crate) fn in_units(value: f64) -> (usize, i64) {
    let bits = (value as f32).to_bits();
    let exponent = (bits >> 23) as usize & 0xff;
    let mantissa = if exponent == 0 { 0 } else { i64::from(bits & 0x7f_ffff | 0x80_0000) };
    (exponent / 8, mantissa << (exponent % 8))
}

/// What so many units of a place come to.
pub(crate) fn worth(place: usize, units: i64) -> f64 {
    units as f64 * power_of_two(8 * place as i64 - 150)
}
