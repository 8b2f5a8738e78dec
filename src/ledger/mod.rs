//! Compounds payoffs into wealth and notes when it crosses a boundary. It knows nothing of forecasts.

mod account;
mod book;
mod detector;
mod overlap;
mod ratios;
mod watch;
mod wealth;

pub(crate) use account::Account;
pub(crate) use book::{Book, Standing};
pub use detector::Changes;
pub(crate) use detector::{Alternative, Cause, Detector, NOWHERE, Turn, check_run_length};
pub(crate) use overlap::Allowance;
pub(crate) use ratios::{Leap, LogAccount, log_mean};
pub use watch::Evidence;
pub(crate) use watch::Watch;
pub(crate) use wealth::Wealth;

use crate::error::{Error, require};

/// The most steps ahead that a forecast may look.
pub const MAX_HORIZON: usize = 1000;

/// How far ahead a stream of forecasts looks.
///
/// A step is one of a series' distinct times. A forecast `h` steps ahead was made knowing the outcomes
/// up to `h` steps before its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
pub struct Horizon(pub usize);

impl Horizon {
    /// The most steps that any of these looks ahead.
    pub(crate) fn longest(horizons: &[Self]) -> usize {
        horizons.iter().map(|horizon| horizon.0).max().unwrap_or(1)
    }

    pub(crate) fn check_all(horizons: &[Self]) -> Result<(), Error> {
        let count = horizons.len();
        require!((1..=MAX_HORIZON).contains(&count), "there must be 1 to {MAX_HORIZON} horizons, got {count}");
        horizons.iter().try_for_each(|horizon| horizon.check())
    }

    fn check(self) -> Result<(), Error> {
        require!((1..=MAX_HORIZON).contains(&self.0), "a horizon must be 1 to {MAX_HORIZON} steps, got {}", self.0);
        Ok(())
    }
}

pub(crate) fn check_alpha(alpha: f64) -> Result<(), Error> {
    require!((1e-100..1.0).contains(&alpha), "alpha must be at least 1e-100 and below 1, got {alpha:?}");
    Ok(())
}

/// Wealth 1 as it is held in lanes. Holding it so low leaves the most room for growth.
pub(crate) const UNIT: f64 = power_of_two(UNIT_EXPONENT);
const UNIT_EXPONENT: i64 = -700;

pub(crate) const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}
