//! A fleet's run bets. They are those of a series, with periods for steps and the rows of all series in each mean.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::changes::FleetDetector;
use super::horizon::FADE;
use super::layout::{Counts, Extent};
use super::periods::{Period, Periods};
use super::waves::Persistence;
use crate::audit::Audit;
use crate::audit::runs::{RunAccounts, Schedule, gains};
use crate::panel::SparseSums;

/// Up to this many runs are remembered, to say what they show if there is no verdict yet.
const EARLY_RUNS: usize = 16;

/// By tally: the largest share of a cohort's rows that its cell has had.
type Shares = BTreeMap<usize, f64>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Run {
    /// By tally: its rows, those below, and those at most equal.
    tallies: BTreeMap<usize, [f64; 3]>,
    shares: Shares,
    /// Its rows in the table, bet on or not.
    pub size: f64,
    /// The most rows that one series can have in it.
    pub cohorts: usize,
}

impl Run {
    /// Within a cohort, the rows of a cell stand in for all that are bet on if it has its `usual` share of them or more.
    ///
    /// If it has less they count for less, so that a date with a few such rows does not weigh as much as one with many.
    fn add(&mut self, audit: &Audit, sums: &SparseSums, usual: &Shares) {
        let grid = &audit.grid;
        self.cohorts += 1;
        self.size += Counts::read(sums, Extent::of(&audit.options, grid).presence()).rows as f64;
        for (tally, counts) in Counts::read_all(sums, grid.interval_tally() + 1) {
            if grid.bands.contains(&(tally / grid.levels.len())) {
                continue;
            }
            let marginal = if tally == grid.interval_tally() { tally } else { tally % grid.levels.len() };
            let share = counts.rows as f64 / Counts::read(sums, marginal).rows as f64;
            let scale = share.max(usual.get(&tally).copied().unwrap_or(0.0)).recip();
            let largest = self.shares.entry(tally).or_default();
            *largest = largest.max(share);
            for (total, count) in self.tallies.entry(tally).or_default().iter_mut().zip(counts.settled()) {
                *total += scale * count;
            }
        }
    }

    pub fn tally(&self, tally: usize) -> [f64; 3] {
        self.tallies.get(&tally).copied().unwrap_or_default()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FleetRuns {
    schedule: Schedule<f32>,
    pub accounts: RunAccounts<f64>,
    /// The log of the evidence that the accounts began with.
    pub log_start: f64,
    pub detector: Option<FleetDetector>,
    /// Those of the runs that have ended, which fade.
    shares: Shares,
    /// By suspicion.
    persistence: Vec<Persistence>,
    present: Run,
    /// The runs that have ended with rows in them, while they are few and the fleet has no evidence from before them.
    pub early: Option<Vec<Run>>,
}

impl FleetRuns {
    pub fn new(audit: &Audit) -> Self {
        Self {
            schedule: Schedule::new(0.0, &audit.options.horizons),
            accounts: RunAccounts::new(0.0, &audit.suspicions, 0.0),
            detector: FleetDetector::if_needed(audit),
            shares: Shares::new(),
            persistence: vec![Persistence::default(); audit.suspicions.len()],
            present: Run::default(),
            log_start: 0.0,
            early: Some(Vec::new()),
        }
    }

    /// Takes up no run that was issued before now.
    pub fn begin_now(&mut self) {
        self.schedule.begin_now();
    }

    /// Takes a period that is complete on this date, and settles the run if it ends there.
    pub fn advance(&mut self, audit: &Audit, periods: &Periods, period: &Period, date: i64) {
        let horizons = &audit.options.horizons;
        // A run begins at the end of a period, and may have any row that was issued no earlier.
        let cohorts_at = |steps: usize| {
            let is_of_run =
                move |&(stream, origin): &(usize, i64)| horizons[stream].0 == steps && periods.end(steps) <= origin;
            period.iter().filter(move |(key, _)| is_of_run(key)).map(|(_, sums)| sums)
        };
        let sees_run = cohorts_at(self.schedule.shortest()).next().is_some();
        let (steps, ends) = self.schedule.step(sees_run);
        cohorts_at(steps as usize).for_each(|sums| self.present.add(audit, sums, &self.shares));
        if let Some(detector) = &mut self.detector {
            detector.bets.note(steps as usize == self.schedule.shortest(), date as f64);
        }
        if ends {
            self.end_run(audit, steps);
        }
        if let Some(detector) = &mut self.detector {
            detector.check(audit, self.schedule.may_be_open(), date);
        }
    }

    /// Settles the present run, which has reached this horizon.
    fn end_run(&mut self, audit: &Audit, horizon: f32) {
        let mut run = std::mem::take(&mut self.present);
        if run.tallies.is_empty() {
            return;
        }
        for (tally, share) in std::mem::take(&mut run.shares) {
            let usual = self.shares.entry(tally).or_default();
            *usual = share.max(FADE * *usual);
        }
        let mut gained = vec![0.0; audit.suspicions.len()];
        gains(&audit.suspicions, run.size, |tally| run.tally(tally), &mut gained);
        self.accounts.settle(&audit.suspicions, true, &gained);
        self.persistence.iter_mut().zip(&gained).for_each(|(persistence, &gain)| persistence.add(gain));
        if let Some(detector) = &mut self.detector {
            detector.bets.settle(&audit.suspicions, true, self.schedule.steps_up_to(horizon).into(), &gained);
        }
        self.early.take_if(|early| early.len() == EARLY_RUNS);
        if let Some(early) = &mut self.early {
            // An outlook sees no feature.
            run.tallies.retain(|&tally, _| tally < audit.grid.levels.len() || tally == audit.grid.interval_tally());
            early.push(run);
        }
    }

    /// The [`inflation`](Persistence::inflation) of the suspicion that has won most.
    pub fn inflation(&self) -> f64 {
        let log_wealth = |suspicion: &usize| self.accounts.wealth_of(*suspicion, 0).ln();
        let richest = (0..self.persistence.len()).max_by(|one, other| log_wealth(one).total_cmp(&log_wealth(other)));
        richest.map_or(1.0, |suspicion| self.persistence[suspicion].inflation())
    }

    pub fn log_e(&self) -> f64 {
        self.accounts.safe_wealth(0, self.schedule.may_be_open()).ln()
    }
}
