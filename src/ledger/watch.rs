//! The running maximum of an e-process and the time at which it first reached `1 / alpha`.

use bytemuck::{Pod, Zeroable};

use super::{UNIT, power_of_two};
use crate::engine::{Persist, Visitor};
use crate::schema::describe;
use crate::simd::{Lanes, MAX_WIDTH, Mask, Real, kernel};

/// Running totals are exact below this wealth, so the running maximum stops here.
const CEILING: f64 = UNIT * power_of_two(900);
const NEVER: i64 = i64::MIN;

/// Where an e-process stands.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Evidence {
    /// The natural log of the e-value now.
    pub log_e: f64,
    /// The anytime p-value: one over the running maximum, at most 1. Below 10⁻²⁷⁰ it may be 0.
    pub p_value: f64,
    crossed_at: i64,
}

describe!(Evidence { log_e, p_value, crossed_at });

impl Evidence {
    pub(crate) fn new(log_e: f64, log_peak: f64, crossed_at: i64) -> Self {
        Self { log_e, p_value: (-log_peak).exp(), crossed_at }
    }

    /// The time at which the e-value first reached `1 / alpha`.
    pub fn crossed_at(&self) -> Option<i64> {
        (self.crossed_at != NEVER).then_some(self.crossed_at)
    }
}

pub(crate) struct Watch<L: Lanes> {
    pub(super) in_logs: bool,
    boundary: f64,
    peak: L::Double,
    crossed_at: [i64; MAX_WIDTH],
}

impl<L: Lanes> Watch<L> {
    /// Watches wealth as a [`Book`](super::Book) totals it.
    pub fn new(lanes: L, alpha: f64) -> Self {
        Self { in_logs: false, boundary: UNIT / alpha, peak: lanes.double(UNIT), crossed_at: [NEVER; MAX_WIDTH] }
    }

    /// Watches the log of wealth.
    pub fn in_logs(lanes: L, alpha: f64) -> Self {
        Self { in_logs: true, boundary: -alpha.ln(), peak: lanes.double(0.0), crossed_at: [NEVER; MAX_WIDTH] }
    }

    /// Looks at the wealth after some steps. Where a lane first crosses, `time` is asked when that step was.
    pub fn observe(&mut self, lanes: L, wealth: &[L::Double], mut time: impl FnMut(usize, usize) -> Option<i64>) {
        let (before, boundary) = (self.peak, self.boundary);
        let ceiling = if self.in_logs { f64::INFINITY } else { CEILING };
        let any_crossed;
        (self.peak, any_crossed) = kernel!(lanes, {
            let (mut peak, boundary) = (before, lanes.double(boundary));
            for wealth in wealth {
                peak = peak.max(*wealth);
            }
            (peak.min(lanes.double(ceiling)), (before.lt(boundary) & boundary.le(peak)).any())
        });
        if any_crossed {
            for lane in (0..L::WIDTH).filter(|&lane| before.lane(lane) < boundary && self.peak.lane(lane) >= boundary) {
                let step = wealth.iter().position(|wealth| wealth.lane(lane) >= boundary);
                self.crossed_at[lane] = step.and_then(|step| time(lane, step)).unwrap_or(NEVER);
            }
        }
    }

    /// The natural log of a wealth that this watch was shown.
    pub fn log_of(&self, wealth: f64) -> f64 {
        if self.in_logs { wealth } else { wealth.min(CEILING).ln() - UNIT.ln() }
    }

    /// When the lane first crossed, or the least time if it has not.
    pub fn crossed_at(&self, lane: usize) -> i64 {
        self.crossed_at[lane]
    }

    pub fn evidence(&self, lane: usize, log_e: f64) -> Evidence {
        let p_value = match self.peak.lane(lane) {
            peak if self.in_logs => (-peak).exp(),
            peak if peak < CEILING => UNIT / peak,
            _ => 0.0,
        };
        Evidence { log_e, p_value, crossed_at: self.crossed_at[lane] }
    }
}

impl<L: Lanes> Persist<L> for Watch<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.double(&mut self.peak);
        visitor.time(&mut self.crossed_at);
    }
}
