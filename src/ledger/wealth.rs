//! A positive number that neither overflows nor underflows.

use std::cmp::Ordering;
use std::f64::consts::LN_2;
use std::iter::Sum;
use std::ops::{Add, Mul};

use super::power_of_two;

/// `mantissa × 2^exponent`. The mantissa starts in [1, 2), and a few weights and sums cannot take it out of range.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wealth {
    exponent: i64,
    mantissa: f64,
}

impl Wealth {
    pub const ZERO: Self = Self { exponent: i64::MIN / 4, mantissa: 1.0 };

    /// `value × 2^exponent`. A value too small to be a normal number counts as zero.
    #[inline]
    pub fn new(value: f64, exponent: i64) -> Self {
        if !value.is_normal() {
            return Self::ZERO;
        }
        let own = (value.to_bits() >> 52) as i64 - 1023;
        Self { exponent: exponent + own, mantissa: value * power_of_two(-own) }
    }

    #[inline]
    fn in_units_of(self, exponent: i64) -> f64 {
        self.mantissa * power_of_two((self.exponent - exponent).max(-900))
    }

    #[inline]
    pub fn ln(self) -> f64 {
        self.mantissa.ln() + self.exponent as f64 * LN_2
    }
}

impl PartialEq for Wealth {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Wealth {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let exponent = self.exponent.max(other.exponent);
        self.in_units_of(exponent).partial_cmp(&other.in_units_of(exponent))
    }
}

impl Add for Wealth {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let exponent = self.exponent.max(other.exponent);
        Self { exponent, mantissa: self.in_units_of(exponent) + other.in_units_of(exponent) }
    }
}

impl Mul<f64> for Wealth {
    type Output = Self;

    #[inline]
    fn mul(self, factor: f64) -> Self {
        if factor == 0.0 { Self::ZERO } else { Self { mantissa: self.mantissa * factor, ..self } }
    }
}

impl Sum for Wealth {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.reduce(Add::add).unwrap_or(Self::ZERO)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_reach_beyond_the_range_of_floats() {
        let (huge, tiny) = (Wealth::new(3.0, 5000), Wealth::new(3.0, -5000));
        assert_eq!(huge + huge * 3.0, Wealth::new(12.0, 5000));
        assert_eq!(huge + tiny, huge);
        assert_eq!(tiny + huge * 0.0, tiny);
        assert!(tiny < huge && (tiny.ln() - (3f64.ln() - 5000.0 * LN_2)).abs() < 1e-9);
    }
}
