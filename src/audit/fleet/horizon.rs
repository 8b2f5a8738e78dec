//! A fleet's bets at one horizon: a learner for each cell and quantile, which bets once a period.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::interval::RateSums;
use super::layout::Counts;
use crate::audit::cells::Grid;
use crate::audit::claim::Spec;
use crate::panel::SparseSums;

/// The most that a bet risks if it is settled before the next is placed, and otherwise.
const RISK_ALONE: f64 = 0.9;
const RISK_IN_OVERLAP: f64 = 0.75;
/// What is left after each period of the memory of a cell's fullest one.
pub(super) const FADE: f64 = 0.98;

/// What a learner has seen.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Lessons {
    /// The sums of the periods' scores `up` and `down`, and of their squares.
    pub scores: [f64; 4],
    /// The most rows that a period has had.
    pub most_rows: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Learner {
    pub log_wealth: f64,
    /// From all periods so far, from those up to `HorizonBets::kept_at`, and from those that the next bet may know.
    pub latest: Lessons,
    pub kept: Lessons,
    pub known: Lessons,
    pub counts: Counts,
    pub rates: RateSums,
}

/// The bets on the rows of one stream whose origins are at most `reach` periods back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct HorizonBets {
    pub reach: usize,
    /// By tally. One that has had no rows has no learner yet.
    pub learners: BTreeMap<usize, Learner>,
    /// The periods of the latest bets, with their units. Any `reach` periods in a row have at most `reach` units.
    pub recent: VecDeque<(i64, usize)>,
    pub kept_at: i64,
    /// The log of the evidence that it began with.
    pub log_start: f64,
    /// The log of its evidence.
    pub log_e: f64,
}

impl HorizonBets {
    pub fn new(reach: usize) -> Self {
        let log_start = log_safe_share(reach);
        Self {
            reach,
            learners: BTreeMap::new(),
            recent: VecDeque::new(),
            kept_at: i64::MIN,
            log_start,
            log_e: log_start,
        }
    }

    /// Settles the bets on period `number`, given its cohorts. `shares` are those of the tallies.
    pub fn settle(&mut self, grid: &Grid, shares: &[f64], number: i64, cohorts: &[&SparseSums]) {
        self.catch_up(number);
        let power = self.units(number) as f64 / self.reach as f64;
        let quantiles = grid.levels.len();
        let rows_in = |sums: &SparseSums, quantile: usize| Counts::read(sums, grid.tally(0, quantile)).rows as f64;
        let all_rows: Vec<f64> =
            (0..quantiles).map(|quantile| cohorts.iter().map(|sums| rows_in(sums, quantile)).sum()).collect();

        let mut totals: BTreeMap<usize, (Counts, [f64; 2])> = BTreeMap::new();
        for sums in cohorts {
            for (tally, counts) in Counts::read_all(sums, grid.interval_tally()) {
                let quantile = tally % quantiles;
                let level = grid.levels[quantile];
                let [rows, below, at_most] = counts.settled();
                // A cohort's weight may not depend on the features of others, which may have been known later.
                let scaled_rows = rows * all_rows[quantile] / rows_in(sums, quantile).max(1.0);
                let divisor = scaled_rows.max(self.learners.get(&tally).map_or(0.0, |learner| learner.known.most_rows));
                let (total, [up, down]) = totals.entry(tally).or_default();
                *total += counts;
                *up += (below - rows * (level + grid.tolerance)) / divisor;
                *down += (at_most - rows * (level - grid.tolerance)) / divisor;
            }
        }

        let risk = if self.reach == 1 { RISK_ALONE } else { RISK_IN_OVERLAP };
        for (tally, (counts, [up, down])) in totals {
            let learner = self.learners.entry(tally).or_default();
            let bet = learner.known.bet(&grid.specs[tally % quantiles], grid.tolerance, risk);
            learner.log_wealth += power * libm::log1p(bet * if bet > 0.0 { up } else { down });
            learner.rates.add(counts.seen(), learner.known.most_rows, power);
            learner.counts += counts;
            learner.latest.learn(up, down, counts.rows as f64);
        }
        self.add_up(shares);
    }

    /// Lets the learners know what they may of the periods that ended `reach` or more before this one.
    fn catch_up(&mut self, number: i64) {
        let Some(&(last, _)) = self.recent.back() else { return };
        let origin = number - self.reach as i64;
        if self.kept_at <= origin {
            for learner in self.learners.values_mut() {
                learner.known = if last <= origin { learner.latest } else { learner.kept };
                learner.kept = learner.latest;
            }
            self.kept_at = last;
        }
    }

    /// A bet asks for a unit for each period since the one before, and gets those that open bets have left.
    fn units(&mut self, number: i64) -> usize {
        let asked = self.recent.back().map_or(1, |&(last, _)| (number - last) as usize);
        self.recent.retain(|&(period, _)| number - period < self.reach as i64);
        let units = asked.min(self.reach - self.recent.iter().map(|(_, units)| units).sum::<usize>());
        self.recent.push_back((number, units));
        units
    }

    pub fn add_up(&mut self, shares: &[f64]) {
        let top = self.learners.values().map(|learner| learner.log_wealth).fold(0.0, f64::max);
        let mut unused = 1.0;
        let mut total = 0.0;
        for (&tally, learner) in &self.learners {
            unused -= shares[tally];
            total += shares[tally] * libm::exp(learner.log_wealth - top);
        }
        self.log_e = self.log_start + top + libm::log(total + f64::max(unused, 0.0) * libm::exp(-top));
    }
}

/// The log of the share of wealth that counts as evidence, since open bets may yet be lost.
pub(super) fn log_safe_share(reach: usize) -> f64 {
    if reach == 1 { 0.0 } else { libm::log(1.0 - RISK_IN_OVERLAP) }
}

impl Lessons {
    /// Kelly's bet on whichever side the ties leave no doubt of.
    fn bet(&self, &Spec { level, shape, .. }: &Spec, tolerance: f64, risk: f64) -> f64 {
        let [up, down, up_squares, down_squares] = self.scores;
        let variance = level * (1.0 - level);
        let bet = shape.fault(up / (variance + up_squares), down / (variance + down_squares));
        bet.clamp(-risk / (1.0 - level + tolerance), risk / (level + tolerance))
    }

    fn learn(&mut self, up: f64, down: f64, rows: f64) {
        for (total, term) in self.scores.iter_mut().zip([up, down, up * up, down * down]) {
            *total += term;
        }
        self.most_rows = rows.max(FADE * self.most_rows);
    }
}
