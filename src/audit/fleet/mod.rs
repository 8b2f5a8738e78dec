//! The evidence from many series taken together. The proofs are in `docs/guarantees.md`.
//!
//! A survey adds up the rows of each date. The fleet groups dates into periods, and bets on each period's mean hits:
//! by runs, and at each horizon apart.

mod changes;
mod format_2;
mod history;
mod horizon;
mod interval;
mod layout;
mod outlook;
mod periods;
mod pool;
mod report;
mod runs;
mod survey;
mod waves;

use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

pub use format_2::FleetFormat2;
use history::History;
pub use history::Stretch;
use horizon::HorizonBets;
use layout::{Counts, Extent};
pub use outlook::Outlook;
use periods::Periods;
use pool::Pool;
pub use report::{CellReport, Coverage, Latest};
use runs::FleetRuns;
pub(super) use survey::{Survey, Surveyed};

use super::Audit;
use super::runs::RUN_SHARE;
use crate::error::{Error, require};
use crate::panel::Cohorts;
use crate::{Calendar, Changes, DateSums, Engine, Evidence, Horizon, Panel, Purpose, saved};

/// How each horizon's wealth is split between the rows that keep pace with the periods, and those up to twice as slow.
const PACE_SHARES: [f64; 2] = [0.9, 0.1];

/// One fleet's bets and evidence. Each method must be given the audit that it was made with.
///
/// Saved states hold its fields in order, and those of its parts, so a change to any needs a new state format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fleet {
    log_e: f64,
    log_peak: f64,
    crossed_at: i64,
    /// The sums of dates that have not closed.
    waiting: Cohorts,
    periods: Periods,
    runs: FleetRuns,
    /// By stream, in the order of `PACE_SHARES`.
    horizons: Vec<[HorizonBets; 2]>,
    /// The tally of the central interval.
    interval: Counts,
    /// The last date of the latest period that had rows, and its tallies of all rows: by quantile, and then the interval's.
    latest: (i64, Vec<Counts>),
    pool: Pool,
    history: History,
}

impl Fleet {
    /// The verdict on all the series of a panel, which is played in one go. Rows of one date must have the same time.
    pub fn of_panel(audit: &Audit, engine: &Engine, panel: &Panel) -> Result<Self, Error> {
        let earlier = vec![i64::MIN; Horizon::longest(&audit.options.horizons)];
        let dates = panel.dates(audit.options.outcome, audit.options.horizons.len())?;
        let closing = dates.last().copied().unwrap_or(i64::MIN);
        let times = [&earlier[..], &dates[..]].concat();
        let sums = Mutex::default();
        let calendar = Calendar {
            members: &vec![0; panel.series()],
            offsets: &[0, times.len()],
            times: &times,
            closing: &[closing],
            purpose: Purpose::Survey(&sums),
        };
        engine.update(audit, &Panel { calendar: Some(calendar), ..panel.clone() }, None, None)?;
        let mut fleet = Self::after(audit, &earlier);
        fleet.update(audit, (&mut sums.into_inner().unwrap_or_else(PoisonError::into_inner), 0), &dates, closing);
        Ok(fleet)
    }

    /// A fleet with no evidence, whose dates follow these. `i64::MIN` stands for dates before the first.
    ///
    /// With pooling, its advice always covers as many of the latest closed dates as are given here.
    pub fn after(audit: &Audit, dates: &[i64]) -> Self {
        let horizons = &audit.options.horizons;
        let mut fleet = Self {
            log_e: 0.0,
            log_peak: 0.0,
            crossed_at: i64::MIN,
            waiting: Cohorts::new(),
            periods: Periods::after(dates, horizons),
            runs: FleetRuns::new(audit),
            horizons: horizons.iter().map(|horizon| [horizon.0, 2 * horizon.0].map(HorizonBets::new)).collect(),
            interval: Counts::default(),
            latest: (i64::MIN, Vec::new()),
            pool: Pool::new(Extent::of(&audit.options, &audit.grid), dates.len()),
            history: History::default(),
        };
        if dates.iter().any(|&date| date > i64::MIN) {
            fleet.runs.begin_now();
        }
        fleet.add_up();
        fleet
    }

    /// Takes the sums of fleet `number` out of a survey, and bets on the `dates` up to `closing`.
    ///
    /// The dates are those after the last that closed, in order. With pooling, it returns the advice for the latest
    /// dates that had closed before and for all of these.
    pub fn update(
        &mut self,
        audit: &Audit,
        (survey, number): (&mut DateSums, usize),
        dates: &[i64],
        closing: i64,
    ) -> Vec<f32> {
        let extent = Extent::of(&audit.options, &audit.grid);
        let shares = audit.grid.tally_shares();
        let mut cohorts = survey.take(number);
        cohorts.retain(|cohort, _| dates.binary_search(&cohort.time).is_ok());
        for (cohort, sums) in std::mem::take(&mut self.waiting) {
            cohorts.entry(cohort).or_default().merge(sums);
        }

        let remembered = self.pool.0.len();
        let closed = dates.partition_point(|&date| date <= closing);
        for &date in &dates[..closed] {
            self.pool.begin_date();
            while let Some(entry) = cohorts.first_entry().filter(|entry| entry.key().time <= date) {
                let (cohort, sums) = entry.remove_entry();
                self.pool.add(extent, cohort.stream, &sums);
                self.periods.add(cohort, sums, audit.options.horizons[cohort.stream], extent);
            }
            self.settle_period(audit, &shares, date);
        }
        self.waiting = cohorts;
        let advice = self.pool.advice(audit, extent, dates.len() - closed);
        self.pool.keep_latest(remembered);
        advice
    }

    /// Settles the bets on the open period, if it ends with this date.
    fn settle_period(&mut self, audit: &Audit, shares: &[f64], date: i64) {
        let periods = &self.periods;
        let Some(period) = periods.complete() else { return };
        self.runs.advance(audit, periods, period, date);
        if !period.is_empty() {
            let tallies = (0..audit.grid.levels.len()).chain([audit.grid.interval_tally()]);
            let total = |tally: usize| period.values().map(|sums| Counts::read(sums, tally)).sum();
            self.latest = (date, tallies.map(total).collect());
            self.history.add(&audit.grid, period, date);
        }
        let cohorts: Vec<_> = period.iter().collect();
        for of_stream in cohorts.chunk_by(|one, other| one.0.0 == other.0.0) {
            let stream = of_stream[0].0.0;
            let mut rest = of_stream;
            for bets in &mut self.horizons[stream] {
                let (earlier, own) = rest.split_at(rest.partition_point(|(key, _)| key.1 < periods.end(bets.reach)));
                rest = earlier;
                if !own.is_empty() {
                    let own: Vec<_> = own.iter().map(|&(_, sums)| sums).collect();
                    bets.settle(&audit.grid, shares, periods.count, &own);
                    own.iter().for_each(|sums| self.interval += Counts::read(sums, audit.grid.interval_tally()));
                }
            }
        }
        self.periods.close(date);
        self.add_up();
        self.log_peak = self.log_peak.max(self.log_e);
        if self.crossed_at == i64::MIN && self.log_e >= -audit.options.alpha.ln() {
            self.crossed_at = date;
        }
    }

    fn add_up(&mut self) {
        let each = (1.0 - RUN_SHARE) / self.horizons.len() as f64;
        let by_horizon = self.horizons.iter().flat_map(|both| both.iter().zip(PACE_SHARES));
        let parts = by_horizon.map(|(bets, share)| (each * share, bets.log_e)).chain([(RUN_SHARE, self.runs.log_e())]);
        let top = parts.clone().map(|(_, log_e)| log_e).fold(f64::MIN, f64::max);
        self.log_e = top + libm::log(parts.map(|(share, log_e)| share * libm::exp(log_e - top)).sum());
    }

    /// Where its evidence stands, as of the last period that ended.
    pub fn evidence(&self) -> Evidence {
        Evidence::new(self.log_e, self.log_peak, self.crossed_at)
    }

    /// Whether its evidence is more than waves of misses would give. An alarm needs that, but no guarantee rests on it.
    pub fn is_off_on_average(&self, audit: &Audit) -> bool {
        self.log_e >= -audit.options.alpha.ln() * self.runs.inflation()
    }

    /// What its change detector has found, if it has one.
    ///
    /// The `cause` is 0 for all rows, and otherwise one more than a feature's position. The `condition` is the side of a
    /// number, or the code of a level up to the last place.
    pub fn changes(&self) -> Option<Changes> {
        self.runs.detector.as_ref().map(|detector| detector.changes)
    }

    /// Its hits over time, in at most 40 stretches.
    pub fn history(&self, audit: &Audit) -> Vec<Stretch> {
        self.history.stretches(&audit.grid)
    }

    /// The natural log of the most evidence that it has had.
    pub fn log_peak(&self) -> f64 {
        self.log_peak
    }

    /// Its state, to be saved.
    pub fn to_bytes(&self) -> Vec<u8> {
        saved::to_bytes(self)
    }

    /// The fleet that [`to_bytes`](Self::to_bytes) saved under the same audit.
    pub fn from_bytes(audit: &Audit, bytes: &[u8]) -> Result<Self, Error> {
        let fleet: Self = saved::from_bytes("fleet", bytes)?;
        let fits =
            fleet.horizons.len() == audit.options.horizons.len() && fleet.runs.accounts.len() == audit.suspicions.len();
        require!(fits, "the saved fleet does not fit the audit's options");
        Ok(fleet)
    }
}
