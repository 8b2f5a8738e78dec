//! What a few runs show, when they are too few for a verdict that holds under any dependence between series.

use serde::Serialize;

use super::runs::Run;
use crate::audit::runs::{Event, RUN_SHARE, STAKES};
use crate::audit::{Audit, Side};

/// The bets on a run's mean, per standard deviation.
const SLOPES: [f64; 2] = [0.5, 2.0];
/// A verdict that is further off than this is not foretold.
const MOST_RUNS: usize = 200;

/// What a fleet's first runs suggest. It is no verdict.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Outlook {
    /// The runs that have been bet on.
    pub runs: usize,
    /// The largest mean correlation between the series' hits, in hundredths, under which they are beyond chance.
    pub correlation: Option<f64>,
    /// How many runs a verdict would take in all, if each were like the mean of those so far.
    pub runs_needed: Option<usize>,
}

pub(super) fn outlook(audit: &Audit, runs: &[Run]) -> Outlook {
    let mut correlations = (1..100).rev().map(|hundredths| f64::from(hundredths) / 100.0);
    let correlation = correlations.find(|&correlation| evidence(audit, runs, correlation) * audit.options.alpha >= 1.0);
    Outlook { runs: runs.len(), correlation, runs_needed: runs_needed(audit, runs) }
}

/// An e-value against right forecasts whose series have at most this mean correlation.
fn evidence(audit: &Audit, runs: &[Run], correlation: f64) -> f64 {
    let grid = &audit.grid;
    let mut events = Vec::new();
    for side in [Side::TooHigh, Side::TooLow] {
        // Only a count has a known variance.
        let counted = (0..grid.specs.len()).filter(|&claim| grid.specs[claim].is_counted);
        events.extend(counted.map(|claim| Event::of_claim(grid, 0, claim, side)));
        events.extend(Event::of_interval(grid, side));
    }
    events.retain(|event| event.is_allowed(&audit.options, grid));
    let payoff = |event: Event, slope: f64, run: &Run| {
        let counts @ [rows, ..] = run.tally(event.tally);
        if rows == 0.0 || event.chance >= 1.0 {
            return 1.0;
        }
        let series = (rows / run.cohorts as f64).max(1.0);
        let variance = (1.0 - event.chance) / event.chance * (correlation + (1.0 - correlation) / series);
        let surprise = (event.payoff(counts, rows) - 1.0) / variance.sqrt();
        (1.0 + slope * surprise).max(0.0).powi(2) / (1.0 + slope * slope)
    };
    let wealth = |event: Event, slope: f64| runs.iter().map(|run| payoff(event, slope, run)).product::<f64>();
    let total: f64 = events.iter().flat_map(|&event| SLOPES.map(|slope| wealth(event, slope))).sum();
    total / (events.len() * SLOPES.len()).max(1) as f64
}

fn runs_needed(audit: &Audit, runs: &[Run]) -> Option<usize> {
    let mut accounts = Vec::new();
    for suspicion in audit.suspicions.iter().filter(|suspicion| suspicion.cell == 0) {
        let payoff_of = |run: &Run| suspicion.payoff(&|tally| run.tally(tally), run.size);
        for stake in STAKES {
            let log_wealth: f64 = runs.iter().map(|run| (stake * (payoff_of(run) - 1.0)).ln_1p()).sum();
            accounts.push((RUN_SHARE * suspicion.share / STAKES.len() as f64, log_wealth / runs.len() as f64));
        }
    }
    let wealth_after =
        |count: usize| accounts.iter().map(|(share, growth)| share * (growth * count as f64).exp()).sum::<f64>();
    (runs.len() + 1..=MOST_RUNS).find(|&count| wealth_after(count) * audit.options.alpha >= 1.0)
}
