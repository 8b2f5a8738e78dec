//! Compares outcomes with forecasts, at full precision and with every doubt settled as a tie.

use super::Options;
use super::tally::Hits;
use crate::engine::Strand;
use crate::panel::Panel;
use crate::simd::{Lanes, Real, kernel};

/// A whole outcome ties with any forecast within this, unless a resolution is given.
const REACH_OF_A_COUNT: f64 = 0.5;

/// Which outcomes tie with a forecast besides an equal one.
#[derive(Clone, Copy)]
enum Ties {
    None,
    /// The nearest whole number, or both if they are equally near.
    NearestCount,
    /// The neighbours on either side, on a grid with this step.
    Grid(f64),
}

/// How two numbers are brought onto the same scale before they are compared.
#[derive(Clone, Copy)]
pub(super) struct Rounding {
    /// Some column is float32, so values equal in that precision are a tie.
    single: bool,
    ties: Ties,
}

impl Rounding {
    pub fn new(options: &Options, panel: &Panel) -> Self {
        let mut columns = options.forecast_columns().chain([options.outcome]);
        let single = columns.any(|column| panel.columns[column].is_single_precision());
        let ties = match options.resolution {
            None => Ties::NearestCount,
            Some(0.0) => Ties::None,
            Some(step) => Ties::Grid(step),
        };
        Self { single, ties }
    }

    /// The least and greatest values that an outcome stands for.
    #[inline(always)]
    pub fn outcome<L: Lanes>(self, lanes: L, outcome: L::Double) -> (L::Double, L::Double) {
        let rounded = self.precise(lanes, outcome);
        match self.ties {
            Ties::None => (rounded, rounded),
            Ties::NearestCount => {
                let is_whole = outcome.floor().eq(outcome);
                let reach = lanes.double(REACH_OF_A_COUNT).where_else(is_whole, lanes.double(0.0));
                (rounded - reach, rounded + reach)
            }
            Ties::Grid(step) => {
                let nearest = (rounded / step + 0.5).floor();
                (nearest, nearest)
            }
        }
    }

    /// The least and greatest values that a forecast stands for.
    #[inline(always)]
    pub fn forecast<L: Lanes>(self, lanes: L, forecast: L::Double) -> (L::Double, L::Double) {
        let forecast = self.precise(lanes, forecast);
        let Ties::Grid(resolution) = self.ties else { return (forecast, forecast) };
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

/// Fills the last of `hits` with how each row ended for the interval between two of the quantiles.
pub(super) fn settle_interval<L: Lanes>(
    strand: &Strand<L>,
    (low, high): (usize, usize),
    hits: &mut [Vec<Hits<L::Single>>],
) {
    let Some((interval, quantiles)) = hits.split_last_mut() else { return };
    kernel!(strand.lanes, {
        for ((hits, low), high) in interval[..strand.len].iter_mut().zip(&quantiles[low]).zip(&quantiles[high]) {
            *hits = Hits::between(*low, *high);
        }
    })
}

/// Takes the rows with no outcome out of `hits`. Bets settle them as ties, but the rates shown are of outcomes seen.
pub(super) fn keep_seen<L: Lanes>(lanes: L, outcomes: &[L::Double], hits: &mut [Hits<L::Single>]) {
    kernel!(lanes, {
        for (hits, outcome) in hits.iter_mut().zip(outcomes) {
            *hits = hits.times(lanes.indicator(outcome.known()));
        }
    })
}
