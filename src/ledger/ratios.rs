//! Wealth made of likelihood ratios, which can be of any size and so are added as logs.

use super::{UNIT, Watch};
use crate::engine::{Persist, Visitor};
use crate::simd::{Lanes, Mask, Real, kernel, math};

/// Totals treat less wealth than this as this much, which changes no decision and avoids slow subnormals.
const LEAST_LOG: f64 = -130.0;
/// And more as this much, which is beyond any boundary.
const MOST_LOG: f64 = 700.0;

/// The log of a weighted sum, given weights that sum to 1 and the logs of the terms.
pub(crate) fn log_mean(terms: impl ExactSizeIterator<Item = (f64, f64)> + Clone) -> f64 {
    let most = terms.clone().map(|(_, log)| log).fold(f64::NEG_INFINITY, f64::max);
    if terms.len() == 1 || most.is_infinite() {
        return most;
    }
    most + terms.map(|(weight, log)| weight * (log - most).exp()).sum::<f64>().ln()
}

/// Stakes everything on each row, so it suits one step ahead only.
pub(crate) struct LogAccount<L: Lanes>(L::Double);

impl<L: Lanes> LogAccount<L> {
    pub fn new(lanes: L) -> Self {
        Self(lanes.double(0.0))
    }

    /// Adds `sign` times each log ratio and writes the log of wealth after each. Zero and infinity are for good.
    pub fn settle(&mut self, lanes: L, log_ratios: &[L::Double], sign: f64, out: &mut [L::Double]) {
        kernel!(lanes, {
            let (mut sum, sign, infinity) = (self.0, lanes.double(sign), lanes.double(f64::INFINITY));
            for (log_ratio, out) in log_ratios.iter().zip(&mut *out) {
                sum = sum + *log_ratio * sign;
                *out = sum;
            }
            // Only opposite infinities make NaN. That is rare enough to be worth doing again with care.
            let careful = if (!sum.known()).any() { log_ratios.len() } else { 0 };
            sum = if careful > 0 { self.0 } else { sum };
            for (log_ratio, out) in log_ratios[..careful].iter().zip(out) {
                sum = sum.add_product(*log_ratio, sign).where_else(sum.abs().lt(infinity), sum);
                *out = sum;
            }
            self.0 = sum;
        })
    }

    /// Turns logs of wealth into `weight` times that wealth, as a [`Book`](super::Book) totals it.
    pub fn to_totals(lanes: L, weight: f64, wealth: &mut [L::Double]) {
        kernel!(lanes, {
            for wealth in wealth {
                *wealth =
                    math::exp(lanes, wealth.clip(lanes.double(LEAST_LOG), lanes.double(MOST_LOG))) * UNIT * weight;
            }
        })
    }

    pub fn log_wealth(&self, lane: usize) -> f64 {
        self.0.lane(lane)
    }
}

impl<L: Lanes> Persist<L> for LogAccount<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.double(&mut self.0);
    }
}

/// A watch that also notes how its boundary was reached: by how much, and the largest step on the way.
pub(crate) struct Leap<L: Lanes> {
    pub watch: Watch<L>,
    /// The wealth after the last step.
    last: L::Double,
    /// The largest difference of logs, or ratio of totals, up to the crossing.
    largest: L::Double,
    /// The log of wealth at the crossing, and NaN before it.
    landing: L::Double,
}

impl<L: Lanes> Leap<L> {
    pub fn new(lanes: L, watch: Watch<L>, start: f64) -> Self {
        let (last, largest) = if watch.in_logs { (start.ln(), 0.0) } else { (start * UNIT, 1.0) };
        Self { watch, last: lanes.double(last), largest: lanes.double(largest), landing: lanes.double(f64::NAN) }
    }

    pub fn observe(&mut self, lanes: L, wealth: &[L::Double], time: impl Fn(usize, usize) -> Option<i64>) {
        let (in_logs, last, mut crossings) = (self.watch.in_logs, self.last, Vec::new());
        self.watch.observe(lanes, wealth, |lane, step| {
            crossings.push((lane, step));
            time(lane, step)
        });
        for (lane, step) in crossings {
            let path = wealth[..=step].iter().map(|wealth| wealth.lane(lane));
            let largest = largest_step(in_logs, last.lane(lane), self.largest.lane(lane), path);
            self.largest.set_lane(lane, largest);
            self.landing.set_lane(lane, self.watch.log_of(wealth[step].lane(lane)));
        }
        kernel!(lanes, {
            let largest = largest_step(in_logs, last, self.largest, wealth.iter().copied());
            self.largest = self.largest.where_else(self.landing.known(), largest);
            self.last = wealth[wealth.len() - 1];
        })
    }

    /// The log of wealth at the crossing, or NaN, and the most that one step added to it until then.
    pub fn report(&self, lane: usize) -> (f64, f64) {
        let largest = self.largest.lane(lane);
        (self.landing.lane(lane), if self.watch.in_logs { largest } else { largest.ln() })
    }
}

#[inline(always)]
fn largest_step<D: Real<f64>>(in_logs: bool, mut last: D, mut largest: D, path: impl Iterator<Item = D>) -> D {
    // Below this, a total depends on when its accounts were rescaled.
    let floor = last.splat(UNIT * 1e-50);
    for next in path {
        let step = if in_logs { next - last } else { next / last.max(floor) };
        (largest, last) = (step.where_else(largest.lt(step), largest), next);
    }
    largest
}

impl<L: Lanes> Persist<L> for Leap<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.watch.visit(visitor);
        [&mut self.last, &mut self.largest, &mut self.landing].into_iter().for_each(|field| visitor.double(field));
    }
}
