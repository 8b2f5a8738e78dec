//! A fleet's run bets. They are those of a series, with periods for steps and the rows of all series in each mean.

use serde::{Deserialize, Serialize};

use super::layout::Counts;
use super::periods::{Period, Periods};
use crate::audit::Audit;
use crate::audit::runs::{RunAccounts, Schedule};
use crate::panel::SparseSums;

/// Up to this many runs are remembered, to say what they show if there is no verdict yet.
const EARLY_RUNS: usize = 16;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Run {
    pub sums: SparseSums,
    /// The most rows that one series can have in it.
    pub cohorts: usize,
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
        // The rows of a run share their origin, which is the end of a period.
        let cohorts_at = |steps: usize| {
            let is_of_run =
                move |&(stream, origin): &(usize, i64)| horizons[stream].0 == steps && periods.end(steps) == origin;
            period.iter().filter(move |(key, _)| is_of_run(key)).map(|(_, sums)| sums)
        };
        let sees_run = cohorts_at(self.schedule.shortest()).next().is_some();
        let (steps, ends) = self.schedule.step(sees_run);
        for sums in cohorts_at(steps as usize) {
            self.present.cohorts += 1;
            for (tally, counts) in Counts::read_all(sums, audit.grid.interval_tally() + 1) {
                counts.add_to(&mut self.present.sums, tally);
            }
        }
        if ends {
            let run = std::mem::take(&mut self.present);
            self.accounts.settle(&audit.claims, true, |tally| Counts::read(&run.sums, tally).settled());
            if run.sums.iter().next().is_some() {
                self.early.take_if(|early| early.len() == EARLY_RUNS);
                self.early.iter_mut().for_each(|early| early.push(run.clone()));
            }
        }
    }

    pub fn log_e(&self) -> f64 {
        self.accounts.safe_wealth(0, self.schedule.may_be_open()).ln()
    }
}
