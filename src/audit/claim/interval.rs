//! An interval, judged by its coverage alone. Falling inside is a hit, so "too high" means too wide.

use serde::Deserialize;

use super::quantile::{pinball, sides};
use super::{Claim, Endings, Losses, Rows, Spec};
use crate::Error;
use crate::engine::Strand;
use crate::simd::{Lanes, Real, kernel};

/// The outcome falls within it as often as its level says, however the misses split between the two sides.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Interval {
    /// Between 0 and 1.
    pub level: f64,
    /// The panel column of lower bounds.
    pub lower: usize,
    /// That of upper bounds.
    pub upper: usize,
}

impl Interval {
    pub(super) fn spec(&self, tolerance: f64) -> Spec {
        Spec { second: Some(self.lower), ..Spec::counted(self.upper, self.level, tolerance) }
    }
}

impl<L: Lanes> Claim<L> for Interval {
    fn check(&self, strand: &Strand<L>, rows: &Rows<L>, _: usize) -> Result<(), Error> {
        strand.forbid(
            (None, "an interval's lower bound is above its upper bound"),
            #[inline(always)]
            |step| rows.forecasts[step].lt(rows.seconds[step]),
        )
    }

    fn settle(&mut self, strand: &Strand<L>, rows: &Rows<L>, mut endings: Endings<L>) {
        let lanes = strand.lanes;
        kernel!(lanes, {
            for (step, (&upper, &lower)) in rows.forecasts.iter().zip(rows.seconds).enumerate() {
                let live = lanes.indicator(upper.known());
                let [below_lower, above_lower] = sides(lanes, rows, step, lower);
                let [below_upper, above_upper] = sides(lanes, rows, step, upper);
                endings.count(step, live, [above_lower * below_upper, (below_lower * live).max(above_upper)]);
            }
        })
    }

    fn add_losses(&self, lanes: L, rows: &Rows<L>, _: &[L::Double], losses: &mut Losses<L>) {
        let tail = (1.0 - self.level) / 2.0;
        losses.add(
            lanes,
            rows.forecasts.len(),
            #[inline(always)]
            |step| {
                let outcome = rows.outcomes[step];
                (pinball(tail, outcome - rows.seconds[step]) + pinball(1.0 - tail, outcome - rows.forecasts[step]))
                    * 0.5
            },
        );
    }
}
