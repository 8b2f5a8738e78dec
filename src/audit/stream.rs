//! One horizon of a series: its tests, the features they share and their joint bettors.

use std::ops::Range;

use super::cells::{Labels, RowCells};
use super::change::{self, EXPERTS};
use super::claim::{Endings, Rows, check_classes};
use super::dictionary::{Dictionary, Own};
use super::fleet::{Survey, Surveyed};
use super::hits::{Rounding, keep_seen, settle_interval};
use super::intake::Intake;
use super::joint::{Joint, patterns};
use super::measured::as_hits;
use super::report::Unfilled;
use super::runs::SeriesRuns;
use super::score::Settled;
use super::scratch::{Scratch, Sheet, Workspace};
use super::skeptic::Shares;
use super::test::{Common, Test};
use super::{Audit, Options};
use crate::Error;
use crate::engine::{Delay, Persist, Place, Queue, Strand, Tile, Visitor};
use crate::ledger::{Allowance, Alternative, Standing, Wealth};
use crate::panel::{Calendar, Purpose};
use crate::simd::{Lanes, clear, kernel};

/// With many quantiles, the joint bettors hold nearly this share of a stream's wealth.
const JOINT_SHARE: f64 = 0.5;

/// Claims that see the same features: all of them, or each alone if some feature is its own.
struct Group<L: Lanes> {
    claims: Range<usize>,
    dictionary: Dictionary<L>,
    bettors: Shares<L>,
}

impl<L: Lanes> Group<L> {
    /// Reads the features of a strand's rows into the dictionary.
    fn read(&mut self, strand: &mut Strand<L>, sheet: &Sheet<L>, scratch: &mut Scratch<L>) {
        let (steps, first) = (strand.len, self.claims.start);
        let outcomes = &sheet.observed(first)[..steps];
        let own = Own { outcomes, forecasts: &sheet.forecasts[first][..steps], hits: &sheet.hits[first][..steps] };
        let is_alone = self.claims.len() < sheet.forecasts.len();
        let live = if is_alone { own.live(strand.lanes, &mut scratch.live[..steps]) } else { &sheet.live[..steps] };
        self.dictionary.read(
            strand,
            &own,
            live,
            &mut scratch.values[..steps],
            (&mut scratch.bundle, &mut scratch.work),
        );
    }

    /// Adds the rows that it has read to their fleets' sums. The survey must have located their cohorts.
    fn add_up(
        &self,
        Audit { options, grid, .. }: &Audit,
        place: (&Calendar, usize),
        (strand, sheet): (&mut Strand<L>, &Sheet<L>),
        (cells, scratch): (&mut RowCells<L>, &mut Scratch<L>),
        survey: &mut Survey<L>,
    ) {
        cells.find((options, grid), strand, &self.dictionary, Labels::Cells, &mut scratch.values[..strand.len]);
        let rows = Surveyed { grid, claims: self.claims.clone(), cells, dictionary: &self.dictionary, sheet };
        survey.add(place, strand, &rows);
        if options.pool {
            survey.add_moments(place, strand.len, &rows);
        }
    }
}

pub(super) struct Stream<L: Lanes> {
    pub intake: Intake<L>,
    allowance: Allowance<L>,
    groups: Vec<Group<L>>,
    tests: Vec<Test<L>>,
    joints: Vec<Joint<L>>,
    /// Absent if this is the only stream, whose wealth is then the series'.
    standing: Option<Standing<L>>,
    /// Weights in the series' wealth.
    test_weight: f64,
    joint_weight: f64,
}

impl<L: Lanes> Stream<L> {
    pub fn new(lanes: L, options: &Options, delay: Delay) -> Self {
        let Options { features, skeptic, quantiles, .. } = options;
        let size = options.claims_per_dictionary();
        let group = |first: usize| Group {
            claims: first..first + size,
            dictionary: Dictionary::new(lanes, features, skeptic.terms(), delay),
            bettors: skeptic.bettors(lanes, features, size),
        };
        let groups: Vec<_> = (0..options.claims()).step_by(size).map(group).collect();
        let test = |(index, claim): (usize, _)| {
            let Group { dictionary, bettors, .. } = &groups[index / size];
            Test::new(lanes, options, claim, delay, dictionary, bettors)
        };
        let tests: Vec<_> = options.forecasts().zip(options.specs()).enumerate().map(test).collect();
        let patterns = if skeptic.is_portfolio() { patterns(options) } else { Vec::new() };
        let joints: Vec<_> = patterns.iter().map(|signs| Joint::new(lanes, options, signs, delay)).collect();
        let joint_share = if joints.is_empty() { 0.0 } else { JOINT_SHARE * (1.0 - 1.0 / quantiles.len() as f64) };
        let weight = 1.0 / options.horizons.len() as f64;
        let safe_share = delay.horizon.safe_share();
        Self {
            intake: Intake::new(lanes),
            allowance: Allowance::new(lanes, delay),
            standing: (options.horizons.len() > 1).then(|| Standing::new(lanes, weight * safe_share)),
            test_weight: weight * (1.0 - joint_share) / tests.len() as f64,
            joint_weight: weight * joint_share * safe_share / joints.len().max(1) as f64,
            groups,
            tests,
            joints,
        }
    }

    /// Plays its part of a tile as stream number `stream`, and adds its part of the streams' wealth to `total`.
    ///
    /// `alternatives` are its part of the change detector, if any. The `runs` take their rows from it.
    pub fn advance(
        &mut self,
        (audit, stream): (&Audit, usize),
        (tile, queue): (&mut Tile<L>, Option<&mut Queue<L>>),
        work: &mut Workspace<L>,
        total: &mut Vec<L::Double>,
        alternatives: &mut [Alternative<L, EXPERTS>],
        runs: Option<&mut SeriesRuns<L>>,
    ) -> Result<(), Error> {
        let options = &audit.options;
        let (lanes, steps, calendar) = (tile.lanes, tile.steps, tile.calendar());
        let steps_due = queue.as_ref().map(|queue| queue.steps_due());
        let is_waiting = |step: usize, slot: usize| match steps_due {
            Some(bits) => bits >> step & 1 == 1,
            None => self.allowance.is_open(lanes, slot),
        };
        let mut strand = tile.strand(stream, options.horizons[stream].0, is_waiting);
        if let Some(queue) = queue {
            strand.exchanges = queue.plan(&strand, steps);
        }
        if strand.len > 0 {
            self.intake.read(audit, &mut strand, &mut work.sheet, &mut work.scratch.values);
        }
        self.allowance.plan(&strand, &work.sheet.live, steps);
        if strand.len > 0 {
            self.settle(audit, &strand, &mut work.sheet, calendar)?;
            match calendar.filter(Calendar::is_survey) {
                Some(calendar) => self.survey((audit, stream), &calendar, &mut strand, work),
                None => self.play((audit, stream), calendar, &mut strand, work, runs),
            }
            for (claim, alternatives) in alternatives.chunks_mut(1 + options.features.len()).enumerate() {
                change::stake(&strand, &self.tests[claim].score, self.dictionary(claim), alternatives);
            }
        }
        match &mut self.standing {
            Some(standing) => standing.spread(&strand, &work.sheet.live, &work.scratch.total, &mut total[..steps]),
            None => std::mem::swap(total, &mut work.scratch.total),
        }
        Ok(())
    }

    /// Checks the rows, and fills each test's score and the rest of the sheet.
    fn settle(
        &mut self,
        audit: &Audit,
        strand: &Strand<L>,
        sheet: &mut Sheet<L>,
        calendar: Option<Calendar>,
    ) -> Result<(), Error> {
        let (Audit { options, grid, .. }, lanes, steps) = (audit, strand.lanes, strand.len);
        let rounding = Rounding::new(options, strand.panel());
        let is_survey = calendar.is_some_and(|calendar| calendar.is_survey());
        let is_tallied = calendar.is_some_and(|calendar| calendar.is_added_up()) || options.bets_on_runs();
        for (index, Test { claim, score, losses, .. }) in self.tests.iter_mut().enumerate() {
            let rows = Rows {
                outcomes: &sheet.outcomes[..steps],
                censored: options.censored.map(|_| &sheet.censored[..steps]),
                forecasts: &sheet.forecasts[index][..steps],
                seconds: sheet.seconds[index].get(..steps).unwrap_or_default(),
                rounding,
                tolerance: options.tolerance,
            };
            let hits = &mut sheet.hits[index][..steps];
            let realised = sheet.realised[index].get_mut(..steps).unwrap_or_default();
            claim.check(strand, &rows, options.outcome)?;
            let payoffs = &mut sheet.excess[index];
            let scores = score.steps.now_mut(steps);
            claim.settle(strand, &rows, Endings { scores, shape: score.shape, hits, realised, payoffs });
            let track = &mut score.steps;
            kernel!(lanes, track.delay(strand, Settled::choose));
            if !is_survey {
                claim.add_losses(lanes, &rows, realised, losses);
            }
            if !grid.specs[index].is_counted {
                let chance = (grid.levels[index] + grid.tolerance) as f32;
                as_hits(lanes, chance, [rows.forecasts, realised], hits, payoffs);
            }
        }
        if let Some(ends) = grid.interval.filter(|_| is_tallied) {
            settle_interval(strand, ends, &mut sheet.hits);
        }
        check_classes(strand, options.forecasts(), &sheet.forecasts)
    }

    /// Adds a strand's rows to its fleet's sums.
    fn survey(
        &mut self,
        (audit, stream): (&Audit, usize),
        calendar: &Calendar,
        strand: &mut Strand<L>,
        Workspace { sheet, scratch, cells, survey }: &mut Workspace<L>,
    ) {
        survey.fleet_dates.locate_cohorts(calendar, strand, audit.options.horizons[stream].0);
        for group in &mut self.groups {
            group.read(strand, sheet, scratch);
            group.add_up(audit, (calendar, stream), (strand, sheet), (cells, scratch), survey);
        }
    }

    /// Places and settles the bets on a strand, with the advice of the calendar if there is one.
    fn play(
        &mut self,
        (audit @ Audit { options, grid, .. }, stream): (&Audit, usize),
        calendar: Option<Calendar>,
        strand: &mut Strand<L>,
        Workspace { sheet, scratch, cells, survey }: &mut Workspace<L>,
        mut runs: Option<&mut SeriesRuns<L>>,
    ) {
        let (lanes, steps, horizon) = (strand.lanes, strand.len, options.horizons[stream]);
        let allowance = &self.allowance.risk[..steps];
        clear(lanes, &mut scratch.total[..steps]);
        runs.take_if(|runs| !runs.take_hits(strand, horizon, sheet));
        let live = &sheet.live[..steps];
        let rounding = Rounding::new(options, strand.panel());
        for joint in &mut self.joints {
            let scores = self.tests.iter().map(|test| &test.score);
            joint.settle(strand, rounding, scores.zip(sheet.forecasts.iter().map(Vec::as_slice)), live);
            joint.play(strand, scratch, live, allowance, self.joint_weight);
        }
        let (surveyed, advised) = (calendar.filter(Calendar::is_added_up), calendar.filter(|one| !one.is_added_up()));
        surveyed.iter().for_each(|calendar| survey.fleet_dates.locate_cohorts(calendar, strand, horizon.0));
        advised.iter().for_each(|calendar| survey.fleet_dates.locate(calendar, strand, horizon.0));
        for (number, group) in self.groups.iter_mut().enumerate() {
            group.read(strand, sheet, scratch);
            if let Some(calendar) = &surveyed {
                group.add_up(audit, (calendar, stream), (strand, sheet), (cells, scratch), survey);
            }
            let Group { claims, dictionary, bettors } = group;
            if let Some(runs) = &mut runs {
                cells.find((options, grid), strand, dictionary, Labels::Codes, &mut scratch.values[..steps]);
                runs.take_cells(strand, horizon, live, (number, cells));
            }
            if advised.is_some() {
                cells.find((options, grid), strand, dictionary, Labels::Cells, &mut scratch.values[..steps]);
            }
            bettors.iter_mut().for_each(|(_, bettor)| bettor.prepare(lanes, &dictionary.vectors, steps));
            let mut common = Common { dictionary, bettors, live, allowance, weight: self.test_weight };
            for (index, claim) in claims.clone().enumerate() {
                let (test, mut pooled) = (&mut self.tests[claim], std::mem::take(&mut scratch.pooled));
                if options.pool {
                    pooled[..steps].fill(lanes.single(0.0));
                }
                if let Some(Calendar { purpose: Purpose::Advise(advice), .. }) = calendar {
                    let rows = (grid, &*cells, common.dictionary);
                    survey.advise(advice, (stream, claim), rows, test.score.shape, &mut pooled[..steps]);
                }
                // Runs and fleets bet on hits, so they have taken those while a missing outcome was still a tie.
                if sheet.lacks_outcomes {
                    test.count_missing(lanes, &sheet.outcomes[..steps], &sheet.forecasts[claim]);
                    keep_seen(lanes, &sheet.outcomes[..steps], &mut sheet.hits[claim]);
                }
                let bets = options.pool.then(|| &mut pooled[..steps]);
                test.play(strand, scratch, &mut common, index, &sheet.hits[claim][..steps], bets);
                if let Some(totals) = &mut test.totals {
                    totals.add(
                        lanes,
                        common.dictionary,
                        [&sheet.forecasts[claim][..steps], &sheet.realised[claim][..steps]],
                    );
                }
                scratch.pooled = pooled;
            }
        }
    }

    pub fn dictionary(&self, claim: usize) -> &Dictionary<L> {
        &self.groups[claim / self.groups[0].claims.len()].dictionary
    }

    /// Writes the stream's reports, adds each direction's wealth to `directions`, and returns its part of the
    /// series' wealth. The joint bettors see no feature, so theirs counts as the constant's.
    pub fn report(&self, place: Place, unfilled: &mut Unfilled, directions: &mut [Wealth]) -> Wealth {
        let mut total: Wealth = self.joints.iter().map(|joint| joint.wealth(place) * self.joint_weight).sum();
        directions[0] = directions[0] + total * self.test_weight.recip();
        for (index, test) in self.tests.iter().enumerate() {
            total = total + test.report(place, self.dictionary(index), unfilled, directions) * self.test_weight;
        }
        total
    }
}

impl<L: Lanes> Persist<L> for Stream<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.intake.visit(visitor);
        self.allowance.visit(visitor);
        for group in &mut self.groups {
            group.dictionary.visit(visitor);
            group.bettors.iter_mut().for_each(|(_, bettor)| bettor.visit(visitor));
        }
        self.tests.visit(visitor);
        self.joints.visit(visitor);
        self.standing.as_mut_slice().visit(visitor);
    }
}
