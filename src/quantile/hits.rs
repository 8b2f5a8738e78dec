//! Compares outcomes with forecasts, at full precision and with every doubt settled as a tie.

use super::Options;
use super::score::{Score, Settled};
use super::tally::Hits;
use crate::engine::Strand;
use crate::panel::Panel;
use crate::simd::{Lanes, Real, kernel};

/// How two numbers are brought onto the same scale before they are compared.
#[derive(Clone, Copy)]
pub(super) struct Rounding {
    /// Some column is float32, so values equal in that precision are a tie.
    single: bool,
    resolution: Option<f64>,
}

impl Rounding {
    pub fn new(options: &Options, panel: &Panel) -> Self {
        let mut columns = options.quantiles.iter().map(|quantile| quantile.column).chain([options.outcome]);
        let single = columns.any(|column| panel.columns[column].is_single_precision());
        Self { single, resolution: options.resolution }
    }

    #[inline(always)]
    pub fn outcome<L: Lanes>(self, lanes: L, outcome: L::Double) -> L::Double {
        match self.resolution {
            Some(resolution) => (self.precise(lanes, outcome) / resolution + 0.5).floor(),
            None => self.precise(lanes, outcome),
        }
    }

    /// The least and greatest outcomes that tie with a forecast.
    #[inline(always)]
    pub fn forecast<L: Lanes>(self, lanes: L, forecast: L::Double) -> (L::Double, L::Double) {
        let forecast = self.precise(lanes, forecast);
        let Some(resolution) = self.resolution else { return (forecast, forecast) };
        // 0.3 / 0.1 falls short of 3 by a rounding error, yet 0.3 is a possible outcome.
        let (steps, zero) = (forecast / resolution, lanes.double(0.0));
        let nearest = (steps + 0.5).floor();
        let slack = steps.abs() * if self.single { 1e-7 } else { 1e-14 };
        let steps = nearest.where_else((steps - nearest).abs().le(slack) & slack.lt(zero + 0.01), steps);
        (steps.floor(), zero - (zero - steps).floor())
    }

    #[inline(always)]
    fn precise<L: Lanes>(self, lanes: L, value: L::Double) -> L::Double {
        if self.single { lanes.widen(lanes.narrow(value)) } else { value }
    }
}

/// Fills `hits` with how each row ended, and `score` with what they pay.
pub(super) fn settle<L: Lanes>(
    strand: &Strand<L>,
    rounding: Rounding,
    outcomes: &[L::Double],
    forecasts: &[L::Double],
    hits: &mut [Hits<L::Single>],
    score: &mut Score<L>,
) {
    let (lanes, steps, slots, shape) = (strand.lanes, strand.len, strand.slots(), score.shape);
    kernel!(lanes, {
        let (outcomes, forecasts, hits) = (&outcomes[..steps], &forecasts[..steps], &mut hits[..steps]);
        let settled = score.steps.now_mut(steps);
        for step in 0..steps {
            let outcome = rounding.outcome(lanes, outcomes[step]);
            let (least, greatest) = rounding.forecast(lanes, forecasts[step]);
            // A missing outcome is NaN, so it is neither below nor above: a tie.
            let live = lanes.indicator(forecasts[step].known());
            let (below, above) = (lanes.indicator(outcome.lt(least)), lanes.indicator(greatest.lt(outcome)));
            hits[step] = Hits::new(live, below, live - above);
            settled[step] = Settled { up: below - live * shape.loss_up, down: live * shape.loss_down - above, live };
        }
        score.steps.delay(slots);
    })
}
