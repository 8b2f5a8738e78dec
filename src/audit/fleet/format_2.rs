//! A fleet that release 0.3.0 saved. It had one learner for each cell at each horizon, and each date was a period.

use super::Fleet;
use super::horizon::{HorizonBets, Learner, Lessons};
use super::interval::RateSums;
use super::layout::{Counts, Extent};
use super::pool::{Pool, Totals};
use crate::audit::Audit;
use crate::audit::runs::RunAccounts;
use crate::error::{Error, require};
use crate::panel::{Cohort, SparseSums};

/// The arrays of a fleet in state format 2, flattened. A *tally* is a cell and then a quantile.
#[derive(Clone, Copy, Debug)]
pub struct FleetFormat2<'a> {
    /// The latest dates that had closed.
    pub times: &'a [i64],
    /// The log of the evidence, now and at its highest.
    pub standing: &'a [f64],
    /// The date on which it crossed, or `i64::MIN`.
    pub crossed_at: i64,
    /// Up to each of `times` and by horizon: the sums of the two scores and of their squares, by tally.
    pub edges: &'a [f64],
    /// The same for the rows, those below, and those at most equal.
    pub counts: &'a [i64],
    /// The same for the moments of pooling.
    pub moments: &'a [i64],
    /// By horizon and tally: the dates that had rows.
    pub dates: &'a [i64],
    /// By horizon and tally: the log of the learner's evidence.
    pub log_e: &'a [f64],
    /// The dates that were still open.
    pub open_times: &'a [i64],
    /// For each of those and by horizon: its counts and then its moments.
    pub open_sums: &'a [i64],
}

impl Fleet {
    /// Every learner keeps its wealth and its sums. The bets that format 2 lacked begin with the fleet's evidence.
    pub fn from_format_2(audit: &Audit, old: FleetFormat2) -> Result<Self, Error> {
        let extent = Extent::of(&audit.options, &audit.grid);
        let (kept, streams, tallies) = (old.times.len(), extent.streams, extent.cells * extent.quantiles);
        let fits = audit.options.horizons.iter().all(|horizon| horizon.0 <= kept)
            && old.standing.len() == 2
            && old.edges.len() == kept * streams * 4 * tallies
            && old.counts.len() == kept * streams * 3 * tallies
            && old.moments.len() == kept * streams * extent.moments()
            && [old.dates.len(), old.log_e.len()] == [streams * tallies; 2]
            && old.open_sums.len() == old.open_times.len() * streams * (3 * tallies + extent.moments());
        require!(fits, "the saved fleet does not fit the audit's options");

        let mut fleet = Self::after(audit, old.times);
        (fleet.log_e, fleet.log_peak, fleet.crossed_at) = (old.standing[0], old.standing[1], old.crossed_at);
        fleet.runs.accounts = RunAccounts::new(0.0, &audit.suspicions, fleet.log_e);
        fleet.runs.log_start = fleet.log_e;
        fleet.runs.early = None;
        for (stream, [in_pace, behind]) in fleet.horizons.iter_mut().enumerate() {
            old.restore(audit, stream, in_pace);
            // It takes no row whose origin was before now.
            behind.recent.push_back((-1, behind.reach));
            behind.log_start += fleet.log_e;
            behind.log_e = behind.log_start;
        }
        if extent.width > 0 {
            let totals = |date: usize, stream: usize| {
                let at = date * streams + stream;
                Totals {
                    counts: (0..tallies)
                        .map(|tally| counts_of(&old.counts[at * 3 * tallies..], tallies, tally))
                        .collect(),
                    moments: old.moments[at * extent.moments()..][..extent.moments()].to_vec(),
                }
            };
            fleet.pool =
                Pool((0..kept).map(|date| (0..streams).map(|stream| totals(date, stream)).collect()).collect());
        }
        let all_times = [old.times, old.open_times].concat();
        for (at, words) in old.open_sums.chunks(3 * tallies + extent.moments()).enumerate() {
            let (date, stream) = (kept + at / streams, at % streams);
            let origin = all_times[date - audit.options.horizons[stream].0];
            fleet.waiting.insert(Cohort { time: all_times[date], origin, stream }, sums_of(words, extent));
        }
        Ok(fleet)
    }
}

impl FleetFormat2<'_> {
    fn restore(&self, audit: &Audit, stream: usize, bets: &mut HorizonBets) {
        let grid = &audit.grid;
        let (kept, streams, tallies) = (self.times.len(), audit.options.horizons.len(), grid.tally(grid.cells(), 0));
        for tally in 0..tallies {
            let dates = self.dates[stream * tallies + tally] as f64;
            if dates == 0.0 {
                continue;
            }
            let counts = counts_of(&self.counts[((kept - 1) * streams + stream) * 3 * tallies..], tallies, tally);
            let lessons = |date: usize| Lessons {
                scores: std::array::from_fn(|which| {
                    self.edges[((date * streams + stream) * 4 + which) * tallies + tally]
                }),
                most_rows: 0.0,
            };
            let latest = lessons(kept - 1);
            let level = grid.levels[tally % grid.levels.len()];
            let below = latest.scores[0] + dates * (level + grid.tolerance);
            let above = dates * (1.0 - level + grid.tolerance) - latest.scores[1];
            let learner = Learner {
                log_wealth: self.log_e[stream * tallies + tally] - bets.log_start,
                latest,
                kept: latest,
                known: lessons(kept - bets.reach),
                counts,
                rates: RateSums::of_totals(dates, [below, above], 1.0 / bets.reach as f64),
            };
            bets.learners.insert(tally, learner);
        }
        // The bands take their share from all the others, so they must not begin with more than those have.
        let log_wealth = bets.learners.values().map(|learner| learner.log_wealth).fold(0.0, f64::min);
        let bands = tallies..grid.interval_tally();
        bets.learners.extend(bands.map(|tally| (tally, Learner { log_wealth, ..Learner::default() })));
        bets.recent = (-(bets.reach as i64)..0).map(|period| (period, 1)).collect();
        bets.kept_at = -1;
        bets.add_up(&grid.tally_shares());
    }
}

/// One tally's counts, given the rows, those below and those at most equal of all. Missing outcomes stay ties.
fn counts_of(words: &[i64], tallies: usize, tally: usize) -> Counts {
    let (below, at_most) = (words[tallies + tally], words[2 * tallies + tally]);
    Counts { rows: words[tally], below, at_most, ..Counts::default() }
}

fn sums_of(words: &[i64], extent: Extent) -> SparseSums {
    let tallies = extent.cells * extent.quantiles;
    let mut sums = SparseSums::default();
    (0..tallies).for_each(|tally| counts_of(words, tallies, tally).add_to(&mut sums, tally));
    let rows = words[..extent.quantiles].iter().copied().max().unwrap_or(0);
    Counts { rows, ..Counts::default() }.add_to(&mut sums, extent.presence());
    for (moment, &value) in words[3 * tallies..].iter().enumerate() {
        sums.add(extent.first_moment() + moment, value);
    }
    sums
}
