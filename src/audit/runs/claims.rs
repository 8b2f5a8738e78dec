//! What a run bet can claim: that the forecasts are too narrow, too wide, too high or too low, in some cell.

use crate::audit::Fault;
use crate::audit::cells::Grid;
use crate::simd::Real;

/// The share of the run bets that sees no feature.
const MARGINAL_SHARE: f64 = 0.7;

/// Where an outcome falls. A tie is on neither side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::audit) enum Side {
    Below,
    Above,
}

/// Something that a row's outcome may do.
#[derive(Clone, Copy, Debug)]
pub(in crate::audit) struct Event {
    pub tally: usize,
    pub side: Side,
    /// The most likely that it can be if the forecasts are right.
    pub chance: f64,
}

impl Event {
    pub fn of_quantile(grid: &Grid, cell: usize, quantile: usize, side: Side) -> Self {
        let level = grid.levels[quantile];
        let chance = if side == Side::Below { level } else { 1.0 - level };
        Self { tally: grid.tally(cell, quantile), side, chance: chance + grid.tolerance }
    }

    /// Falling inside the central interval, which is `Below`, or outside it.
    pub fn of_interval(grid: &Grid, side: Side) -> Option<Self> {
        let level = grid.interval_level()?;
        let chance = if side == Side::Below { level } else { 1.0 - level };
        Some(Self { tally: grid.interval_tally(), side, chance: chance + 2.0 * grid.tolerance })
    }

    /// The mean payoff of `size` places, given the tally of the rows that fill some of them.
    ///
    /// A row pays one over the chance if the event happened, and otherwise nothing. An empty place pays 1. The size
    /// must not depend on features or outcomes, which some rows of a run may have known and others not.
    #[inline(always)]
    pub fn payoff<D: Real<f64>>(self, [rows, below, at_most]: [D; 3], size: D) -> D {
        let happened = if self.side == Side::Below { below } else { rows - at_most };
        (happened * self.chance.recip() - rows) / size + 1.0
    }
}

/// That some events happen too often.
#[derive(Clone, Debug)]
pub(in crate::audit) struct Claim {
    pub cell: usize,
    pub fault: Fault,
    /// Its share of the run bets.
    pub share: f64,
    pub events: Vec<Event>,
}

impl Claim {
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

/// Fills `out` with what a unit staked on each claim gains in a run of some `size`.
///
/// `tally` gives the run's rows, those below, and those at most equal.
#[inline(always)]
pub(in crate::audit) fn gains<D: Real<f64>>(claims: &[Claim], size: D, tally: impl Fn(usize) -> [D; 3], out: &mut [D]) {
    for (claim, gain) in claims.iter().zip(out) {
        *gain = claim.payoff(&tally, size) - 1.0;
    }
}

/// Every claim, cell by cell.
pub(in crate::audit) fn claims(grid: &Grid) -> Vec<Claim> {
    (0..grid.cells()).flat_map(|cell| claims_in(grid, cell)).collect()
}

fn claims_in(grid: &Grid, cell: usize) -> Vec<Claim> {
    let events = |side: Side, is_chosen: fn(f64) -> bool| -> Vec<Event> {
        let chosen = (0..grid.levels.len()).filter(|&quantile| is_chosen(grid.levels[quantile]));
        chosen.map(|quantile| Event::of_quantile(grid, cell, quantile, side)).collect()
    };
    let too_high = events(Side::Below, |_| true);
    let too_low = events(Side::Above, |_| true);
    let mut weighted = vec![(3.0, Fault::TooHigh, too_high), (3.0, Fault::TooLow, too_low)];
    if let Some(inside) = Event::of_interval(grid, Side::Below) {
        let lower_tail = events(Side::Below, |level| level < 0.5);
        let upper_tail = events(Side::Above, |level| level > 0.5);
        weighted.push((6.0, Fault::TooNarrow, [&lower_tail[..], &upper_tail[..]].concat()));
        if cell == 0 {
            weighted.push((4.0, Fault::TooWide, vec![inside]));
            weighted.push((2.0, Fault::TooHigh, lower_tail));
            weighted.push((2.0, Fault::TooLow, upper_tail));
        }
    }
    let unit = grid.share(cell, MARGINAL_SHARE) / weighted.iter().map(|(weight, ..)| weight).sum::<f64>();
    weighted.into_iter().map(|(weight, fault, events)| Claim { cell, fault, share: weight * unit, events }).collect()
}
