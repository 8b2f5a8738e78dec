//! What a run bet can suspect: that the forecasts are too narrow, too wide, too high or too low, in some cell.

use crate::audit::cells::Grid;
use crate::audit::{Fault, Forecast, Options, Side};
use crate::simd::Real;

/// The share of the run bets that sees no feature.
const MARGINAL_SHARE: f64 = 0.7;

/// Something that a row's outcome may do.
#[derive(Clone, Copy, Debug)]
pub(in crate::audit) struct Event {
    pub tally: usize,
    /// The outcome is below the forecast if that is too high. A tie is on neither side.
    pub side: Side,
    /// The most likely that it can be if the forecasts are right.
    pub chance: f64,
}

impl Event {
    pub fn of_claim(grid: &Grid, cell: usize, claim: usize, side: Side) -> Self {
        let level = grid.levels[claim];
        let chance = if side == Side::TooHigh { level } else { 1.0 - level };
        Self { tally: grid.tally(cell, claim), side, chance: chance + grid.tolerance }
    }

    /// Falling inside the central interval, which is `TooHigh`, or outside it.
    pub fn of_interval(grid: &Grid, side: Side) -> Option<Self> {
        let level = grid.interval_level()?;
        let chance = if side == Side::TooHigh { level } else { 1.0 - level };
        Some(Self { tally: grid.interval_tally(), side, chance: chance + 2.0 * grid.tolerance })
    }

    /// Whether its side may be bet on. Both ends of the central interval must allow either.
    pub fn is_allowed(&self, options: &Options, grid: &Grid) -> bool {
        if self.tally == grid.interval_tally() {
            return options.side.is_none();
        }
        grid.specs[self.tally % grid.specs.len()].shape.allows(self.side)
    }

    /// The mean payoff of `size` places, given the tally of the rows that fill some of them.
    ///
    /// A row pays one over the chance if the event happened, and otherwise nothing. An empty place pays 1. The size
    /// must not depend on features or outcomes, which some rows of a run may have known and others not.
    #[inline(always)]
    pub fn payoff<D: Real<f64>>(self, [rows, below, at_most]: [D; 3], size: D) -> D {
        let happened = if self.side == Side::TooHigh { below } else { rows - at_most };
        (happened * self.chance.recip() - rows) / size + 1.0
    }
}

/// That some events happen too often.
#[derive(Clone, Debug)]
pub(in crate::audit) struct Suspicion {
    pub cell: usize,
    pub fault: Fault,
    /// Its share of the run bets.
    pub share: f64,
    pub events: Vec<Event>,
}

impl Suspicion {
    /// The mean payoff of its events. It is never negative, and right forecasts give it a mean of at most 1.
    #[inline(always)]
    pub fn payoff<D: Real<f64>>(&self, tally: &impl Fn(usize) -> [D; 3], size: D) -> D {
        let mut total = size.splat(0.0);
        for event in &self.events {
            total = total + event.payoff(tally(event.tally), size);
        }
        total / self.events.len() as f64
    }
}

/// Fills `out` with what a unit staked on each suspicion gains in a run of some `size`.
///
/// `tally` gives the run's rows, those below, and those at most equal.
#[inline(always)]
pub(in crate::audit) fn gains<D: Real<f64>>(
    suspicions: &[Suspicion],
    size: D,
    tally: impl Fn(usize) -> [D; 3],
    out: &mut [D],
) {
    for (suspicion, gain) in suspicions.iter().zip(out) {
        *gain = suspicion.payoff(&tally, size) - 1.0;
    }
}

/// Every suspicion, cell by cell.
pub(in crate::audit) fn suspicions(options: &Options, grid: &Grid) -> Vec<Suspicion> {
    (0..grid.cells()).flat_map(|cell| suspicions_in(options, grid, cell)).collect()
}

/// The quantiles are suspected together, and each other forecast alone.
fn suspicions_in(options: &Options, grid: &Grid, cell: usize) -> Vec<Suspicion> {
    let quantiles = options.quantiles.len();
    let events = |side: Side, is_chosen: fn(f64) -> bool| -> Vec<Event> {
        let chosen = (0..quantiles).filter(|&quantile| is_chosen(grid.levels[quantile]));
        chosen.map(|quantile| Event::of_claim(grid, cell, quantile, side)).collect()
    };
    let too_high = events(Side::TooHigh, |_| true);
    let too_low = events(Side::TooLow, |_| true);
    let mut weighted = vec![(3.0, Fault::TooHigh, too_high), (3.0, Fault::TooLow, too_low)];
    if let Some(inside) = Event::of_interval(grid, Side::TooHigh) {
        let lower_tail = events(Side::TooHigh, |level| level < 0.5);
        let upper_tail = events(Side::TooLow, |level| level > 0.5);
        weighted.push((6.0, Fault::TooNarrow, [&lower_tail[..], &upper_tail[..]].concat()));
        if cell == 0 {
            weighted.push((4.0, Fault::TooWide, vec![inside]));
            weighted.push((2.0, Fault::TooHigh, lower_tail));
            weighted.push((2.0, Fault::TooLow, upper_tail));
        }
    }
    for (claim, forecast) in (quantiles..).zip(&options.others) {
        let is_interval = matches!(forecast, Forecast::Interval(_));
        let faults = if is_interval { [Fault::TooWide, Fault::TooNarrow] } else { [Fault::TooHigh, Fault::TooLow] };
        for (side, fault) in [Side::TooHigh, Side::TooLow].into_iter().zip(faults) {
            weighted.push((3.0, fault, vec![Event::of_claim(grid, cell, claim, side)]));
        }
    }
    weighted.retain(|(_, _, events)| !events.is_empty() && events.iter().all(|event| event.is_allowed(options, grid)));
    let unit = grid.share(cell, MARGINAL_SHARE) / weighted.iter().map(|(weight, ..)| weight).sum::<f64>();
    weighted
        .into_iter()
        .map(|(weight, fault, events)| Suspicion { cell, fault, share: weight * unit, events })
        .collect()
}
