//! A quantile. Its score is a hit less the level.

use serde::Deserialize;

use super::{Claim, Endings, Losses, Rows, Spec};
use crate::audit::score::Settled;
use crate::audit::tally::Hits;
use crate::engine::Strand;
use crate::simd::{Lanes, Real, kernel};

/// The outcome falls below it as often as its level says.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quantile {
    /// Between 0 and 1.
    pub level: f64,
    /// The panel column of forecasts. NaN means no bet.
    pub column: usize,
}

impl Quantile {
    pub(super) fn spec(&self, tolerance: f64) -> Spec {
        Spec::counted(self.column, self.level, tolerance)
    }
}

impl<L: Lanes> Claim<L> for Quantile {
    fn settle(&mut self, strand: &Strand<L>, rows: &Rows<L>, mut endings: Endings<L>) {
        let lanes = strand.lanes;
        kernel!(lanes, {
            for (step, &forecast) in rows.forecasts.iter().enumerate() {
                endings.count(step, lanes.indicator(forecast.known()), sides(lanes, rows, step, forecast));
            }
        })
    }

    fn add_losses(&self, lanes: L, rows: &Rows<L>, _: &[L::Double], losses: &mut Losses<L>) {
        losses.add(
            lanes,
            rows.forecasts.len(),
            #[inline(always)]
            |step| pinball(self.level, rows.outcomes[step] - rows.forecasts[step]),
        );
    }
}

impl<L: Lanes> Endings<'_, L> {
    /// Ends a row of a counted claim, given 1 where it was surely a hit and where it was surely none.
    #[inline(always)]
    pub(super) fn count(&mut self, step: usize, live: L::Single, [below, above]: [L::Single; 2]) {
        self.hits[step] = Hits::new(live, below, live - above);
        let (up, down) = (below - live * self.shape.loss_up, live * self.shape.loss_down - above);
        self.scores[step] = Settled { up, down, live };
    }
}

/// 1 where the outcome is surely below the forecast, and where it is surely above. A missing one is neither.
#[inline(always)]
pub(super) fn sides<L: Lanes>(lanes: L, rows: &Rows<L>, step: usize, forecast: L::Double) -> [L::Single; 2] {
    let (least_outcome, greatest_outcome) = rows.rounding.outcome(lanes, rows.outcomes[step]);
    let (least_forecast, greatest_forecast) = rows.rounding.forecast(lanes, forecast);
    let mut is_below = greatest_outcome.lt(least_forecast);
    if let Some(is_censored) = rows.is_censored(step) {
        is_below = is_below & !is_censored;
    }
    [lanes.indicator(is_below), lanes.indicator(greatest_forecast.lt(least_outcome))]
}

/// The loss of a quantile that the outcome exceeded by this `error`.
#[inline(always)]
pub(super) fn pinball<D: Real<f64>>(level: f64, error: D) -> D {
    error * error.splat(level).where_else(error.splat(0.0).lt(error), error.splat(level - 1.0))
}
