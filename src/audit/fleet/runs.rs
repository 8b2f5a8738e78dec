//! A fleet's run bets. They are those of a series, with periods for steps and the rows of all series in each mean.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::layout::{Counts, Extent};
use super::periods::{Period, Periods};
use crate::audit::Audit;
use crate::audit::runs::{RunAccounts, Schedule};
use crate::panel::SparseSums;

/// Up to this many runs are remembered, to say what they show if there is no verdict yet.
const EARLY_RUNS: usize = 16;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Run {
    /// By tally: its rows, those below, and those at most equal.
    tallies: BTreeMap<usize, [f64; 3]>,
    /// Its rows in the table, bet on or not.
    pub size: f64,
    /// The most rows that one series can have in it.
    pub cohorts: usize,
}

impl Run {
    /// Within a cohort, the rows of a cell stand in for all the rows that are bet on.
    fn add(&mut self, audit: &Audit, sums: &SparseSums) {
        let grid = &audit.grid;
        self.cohorts += 1;
        self.size += Counts::read(sums, Extent::of(&audit.options, grid).presence()).rows as f64;
        for (tally, counts) in Counts::read_all(sums, grid.interval_tally() + 1) {
            let marginal = if tally == grid.interval_tally() { tally } else { tally % grid.levels.len() };
            let scale = Counts::read(sums, marginal).rows as f64 / counts.rows as f64;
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
    present: Run,
    /// The runs that have ended with rows in them, while they are few and the fleet has no evidence from before them.
    pub early: Option<Vec<Run>>,
}

impl FleetRuns {
    pub fn new(audit: &Audit) -> Self {
        Self {
            schedule: Schedule::new(0.0, &audit.options.horizons),
            accounts: RunAccounts::new(0.0, &audit.claims, 0.0),
            present: Run::default(),
            log_start: 0.0,
            early: Some(Vec::new()),
        }
    }

    /// Takes up no run that was issued before now.
    pub fn begin_now(&mut self) {
        self.schedule.begin_now();
    }

    /// Takes a period that is complete, and settles the run if it ends there.
    pub fn advance(&mut self, audit: &Audit, periods: &Periods, period: &Period) {
        let horizons = &audit.options.horizons;
        // The origin of a run is the end of a period.
        let cohorts_at = |steps: usize| {
            let is_of_run =
                move |&(stream, origin): &(usize, i64)| horizons[stream].0 == steps && periods.end(steps) == origin;
            period.iter().filter(move |(key, _)| is_of_run(key)).map(|(_, sums)| sums)
        };
        let sees_run = cohorts_at(self.schedule.shortest()).next().is_some();
        let (steps, ends) = self.schedule.step(sees_run);
        cohorts_at(steps as usize).for_each(|sums| self.present.add(audit, sums));
        if !ends {
            return;
        }
        let mut run = std::mem::take(&mut self.present);
        if run.tallies.is_empty() {
            return;
        }
        self.accounts.settle(&audit.claims, true, run.size, |tally| run.tally(tally));
        self.early.take_if(|early| early.len() == EARLY_RUNS);
        if let Some(early) = &mut self.early {
            // An outlook sees no feature.
            run.tallies.retain(|&tally, _| tally < audit.grid.levels.len() || tally == audit.grid.interval_tally());
            early.push(run);
        }
    }

    pub fn log_e(&self) -> f64 {
        self.accounts.safe_wealth(0, self.schedule.may_be_open()).ln()
    }
}
