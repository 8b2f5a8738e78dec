//! What a fleet says about its cells.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Fleet;
use super::horizon::{HorizonBets, Learner, log_safe_share};
use super::interval::interval;
use super::layout::Counts;
use super::outlook::{Outlook, outlook};
use crate::audit::{Audit, Side};

/// The rows of a fleet under one condition, for one forecast at one horizon.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct CellReport {
    /// The position of the horizon in the options.
    pub horizon_index: usize,
    /// The position of the forecast.
    pub level_index: usize,
    /// 0 for all rows. Then come the two sides of each number, or the levels of each category, in turn.
    /// Last come the three bands of each number.
    pub cell: usize,
    /// The rows that have an outcome.
    pub rows: i64,
    /// Those with an outcome below the forecast.
    pub below: i64,
    /// Those with an outcome below the forecast or tied with it.
    pub at_most: i64,
    /// The rows whose missing outcome settled as a tie.
    pub missing: i64,
    /// The hit rate less its level, as the bets settled it: beyond what ties explain, and on a side that is bet on.
    pub effect: f64,
    /// The same in standard errors, as if the rows were independent.
    pub deviations: f64,
    /// A lower end for the rate of outcomes below the forecast.
    pub low: f64,
    /// An upper end for the rate of outcomes at most equal to it.
    pub high: f64,
    /// The log of the evidence from bets on these rows alone.
    pub log_e: f64,
    /// The log of the most evidence from a run bet that this quantile is too high here, among others and at any horizon.
    pub log_e_too_high: f64,
    /// The same for too low.
    pub log_e_too_low: f64,
}

/// How often outcomes fell within a central interval, or below a quantile.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Coverage {
    /// How often they should.
    pub level: f64,
    /// The rows that have an outcome and both quantiles.
    pub rows: i64,
    /// Those with an outcome strictly inside.
    pub inside: i64,
    /// Those with an outcome inside or tied with an end.
    pub covered: i64,
}

/// A fleet's latest period, beside those before it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Latest {
    /// Its last date.
    pub date: i64,
    /// By quantile, and then for the central interval if there is one. Being inside that counts as being below.
    pub coverage: Vec<Coverage>,
    /// The same for all earlier periods.
    pub usual: Vec<Coverage>,
}

impl Coverage {
    fn of(level: f64, [rows, below, at_most]: [f64; 3]) -> Self {
        Self { level, rows: rows as i64, inside: below as i64, covered: at_most as i64 }
    }
}

impl Fleet {
    /// How many rows have been bet on, at the quantile that has the most.
    pub fn rows(&self, audit: &Audit) -> i64 {
        let rows_in = |bets: &HorizonBets| {
            let marginal = bets.learners.range(..audit.grid.levels.len());
            marginal.map(|(_, learner)| learner.counts.rows).max().unwrap_or(0)
        };
        self.horizons.iter().flatten().map(rows_in).sum()
    }

    /// Every cell that has had rows. The intervals of this many `fleets` all hold together.
    pub fn cells(&self, audit: &Audit, fleets: usize) -> Vec<CellReport> {
        let grid = &audit.grid;
        let quantiles = grid.levels.len();
        let by_runs = self.evidence_by_runs(audit);
        // The bands of all numbers count as one more direction.
        let directions = grid.directions.len() + usize::from(!grid.bands.is_empty());
        let tests = fleets * self.horizons.as_flattened().len() * quantiles * directions;
        let mut reports = Vec::new();
        for (horizon_index, both) in self.horizons.iter().enumerate() {
            let mut by_tally: BTreeMap<usize, Vec<(&HorizonBets, &Learner)>> = BTreeMap::new();
            for bets in both {
                bets.learners
                    .iter()
                    .for_each(|(&tally, learner)| by_tally.entry(tally).or_default().push((bets, learner)));
            }
            for (tally, parts) in by_tally {
                let cell = tally / quantiles;
                let counts: Counts = parts.iter().map(|(_, learner)| learner.counts).sum();
                let sums: Vec<_> = parts.iter().map(|(bets, learner)| (learner.rates, bets.reach > 1)).collect();
                let scanned = tests * grid.directions.get(grid.direction_of(cell)).unwrap_or(&grid.bands).len();
                let (low, high) = interval(&sums, audit.options.alpha / scanned as f64);
                let [rows, below, at_most] = counts.seen();
                let evidence = parts.iter().map(|(bets, learner)| log_safe_share(bets.reach) + learner.log_wealth);
                let (spec, [settled, surely, possibly]) = (&grid.specs[tally % quantiles], counts.settled());
                let effect = spec.shape.fault(surely / settled - spec.level, possibly / settled - spec.level);
                reports.push(CellReport {
                    effect,
                    deviations: effect.abs() * settled.sqrt() / spec.deviation_of_hit,
                    horizon_index,
                    level_index: tally % quantiles,
                    cell,
                    rows: rows as i64,
                    below: below as i64,
                    at_most: at_most as i64,
                    missing: counts.missing,
                    // The interval weighs periods a little differently, so it is widened to hold the plain rates.
                    low: low.min(below / rows),
                    high: high.max(at_most / rows),
                    log_e: evidence.fold(f64::MIN, f64::max),
                    log_e_too_high: by_runs[tally][0],
                    log_e_too_low: by_runs[tally][1],
                });
            }
        }
        reports
    }

    /// By tally: the log of the most evidence from a suspicion that outcomes are too often below, and too often above.
    fn evidence_by_runs(&self, audit: &Audit) -> Vec<[f64; 2]> {
        let grid = &audit.grid;
        let mut evidence = vec![[f64::MIN; 2]; grid.interval_tally() + 1];
        for (number, suspicion) in audit.suspicions.iter().enumerate() {
            let log_e = self.runs.accounts.wealth_of(number, 0).ln() - self.runs.log_start;
            for event in &suspicion.events {
                let most = &mut evidence[event.tally][usize::from(event.side == Side::TooLow)];
                *most = most.max(log_e);
            }
        }
        // An interval that is too wide has its lower end too low, or its upper end too high.
        if let Some((low, high)) = grid.interval {
            let too_wide = evidence[grid.interval_tally()][0];
            evidence[low][1] = evidence[low][1].max(too_wide);
            evidence[high][0] = evidence[high][0].max(too_wide);
        }
        evidence
    }

    /// The coverage of the central interval over all horizons, if the quantiles make one.
    pub fn coverage(&self, audit: &Audit) -> Option<Coverage> {
        Some(Coverage::of(audit.grid.interval_level()?, self.interval.seen())).filter(|coverage| coverage.rows > 0)
    }

    /// The coverage in its latest period, if one has ended.
    pub fn latest(&self, audit: &Audit) -> Option<Latest> {
        let (date, latest) = &self.latest;
        let levels = audit.grid.levels.iter().copied().chain(audit.grid.interval_level());
        let learners =
            |quantile: usize| self.horizons.iter().flatten().filter_map(move |bets| bets.learners.get(&quantile));
        let totals =
            (0..audit.grid.levels.len()).map(|quantile| learners(quantile).map(|learner| learner.counts).sum());
        let both =
            levels.zip(totals.chain([self.interval])).zip(latest).map(|((level, total), latest): ((_, Counts), _)| {
                let before = std::array::from_fn(|which| (total.seen()[which] - latest.seen()[which]).max(0.0));
                (Coverage::of(level, latest.seen()), Coverage::of(level, before))
            });
        let (coverage, usual) = both.unzip();
        (!latest.is_empty()).then_some(Latest { date: *date, coverage, usual })
    }

    /// What its runs suggest, while there are only a few.
    pub fn outlook(&self, audit: &Audit) -> Option<Outlook> {
        self.runs.early.as_deref().filter(|runs| !runs.is_empty()).map(|runs| outlook(audit, runs))
    }
}
