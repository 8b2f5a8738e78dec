//! One horizon of a series: its tests, the features they share and their joint bettors.

use std::ops::Range;

use super::Options;
use super::change::{self, EXPERTS};
use super::dictionary::{Dictionary, Own};
use super::fleet_sums::FleetSums;
use super::hits::{Outcomes, Rounding, keep_seen, settle};
use super::intake::Intake;
use super::joint::{Joint, patterns};
use super::report::Unfilled;
use super::scratch::{Scratch, Sheet};
use super::skeptic::Shares;
use super::test::{Common, Test};
use crate::engine::{Persist, Place, Strand, Tile, Visitor};
use crate::ledger::{Allowance, Alternative, Horizon, Standing, Wealth};
use crate::panel::{Calendar, Purpose};
use crate::simd::{Lanes, clear};

/// With many quantiles, the joint bettors hold nearly this share of a stream's wealth.
const JOINT_SHARE: f64 = 0.5;

/// Quantiles that see the same features: all of them, or each alone if some feature is its own.
struct Group<L: Lanes> {
    quantiles: Range<usize>,
    dictionary: Dictionary<L>,
    bettors: Shares<L>,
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
    pub fn new(lanes: L, options: &Options, horizon: Horizon) -> Self {
        let Options { features, skeptic, quantiles, .. } = options;
        let size = options.quantiles_per_dictionary();
        let group = |first: usize| Group {
            quantiles: first..first + size,
            dictionary: Dictionary::new(lanes, features, skeptic.terms(), horizon),
            bettors: skeptic.bettors(lanes, features, size),
        };
        let groups: Vec<_> = (0..quantiles.len()).step_by(size).map(group).collect();
        let test = |index: usize| {
            let Group { dictionary, bettors, .. } = &groups[index / size];
            Test::new(lanes, options, quantiles[index].level, horizon, dictionary, bettors)
        };
        let tests: Vec<_> = (0..quantiles.len()).map(test).collect();
        let patterns = if skeptic.bets_jointly() { patterns(options) } else { Vec::new() };
        let joints: Vec<_> = patterns.iter().map(|signs| Joint::new(lanes, options, signs, horizon)).collect();
        let joint_share = if joints.is_empty() { 0.0 } else { JOINT_SHARE * (1.0 - 1.0 / tests.len() as f64) };
        let weight = 1.0 / options.horizons.len() as f64;
        Self {
            intake: Intake::new(lanes),
            allowance: Allowance::new(lanes, horizon),
            standing: (options.horizons.len() > 1).then(|| Standing::new(lanes, weight * horizon.safe_share())),
            test_weight: weight * (1.0 - joint_share) / tests.len() as f64,
            joint_weight: weight * joint_share * horizon.safe_share() / joints.len().max(1) as f64,
            groups,
            tests,
            joints,
        }
    }

    /// Plays its part of a tile as stream number `stream`, and adds its part of the series' wealth to `total`.
    /// `alternatives` are its part of the change detector, if any.
    pub fn advance(
        &mut self,
        options: &Options,
        tile: &mut Tile<L>,
        stream: usize,
        work: &mut (Sheet<L>, Scratch<L>, FleetSums<L>),
        total: &mut Vec<L::Double>,
        alternatives: &mut [Alternative<L, EXPERTS>],
    ) {
        let (lanes, steps, calendar) = (tile.lanes, tile.steps, tile.calendar());
        let mut strand = tile.strand(stream, options.horizons[stream].0, |slot| self.allowance.is_open(lanes, slot));
        if strand.len > 0 {
            self.intake.read(options, &mut strand, &mut work.0, &mut work.1.values);
        }
        self.allowance.plan(&strand, &work.0.live, steps);
        if strand.len > 0 {
            self.play((options, stream), calendar, &mut strand, work);
            for (quantile, alternatives) in alternatives.chunks_mut(1 + options.features.len()).enumerate() {
                change::stake(&strand, &self.tests[quantile].score, self.dictionary(quantile), alternatives);
            }
        }
        let (sheet, scratch, _) = work;
        match &mut self.standing {
            Some(standing) => standing.spread(&strand, &sheet.live, &scratch.total, &mut total[..steps]),
            None => std::mem::swap(total, &mut scratch.total),
        }
    }

    fn play(
        &mut self,
        (options, stream): (&Options, usize),
        calendar: Option<Calendar>,
        strand: &mut Strand<L>,
        (sheet, scratch, fleet_sums): &mut (Sheet<L>, Scratch<L>, FleetSums<L>),
    ) {
        let (lanes, steps, rounding) = (strand.lanes, strand.len, Rounding::new(options, strand.panel()));
        let survey = calendar.filter(Calendar::is_survey);
        let (outcomes, live, allowance) =
            (&sheet.outcomes[..steps], &sheet.live[..steps], &self.allowance.risk[..steps]);
        clear(lanes, &mut scratch.total[..steps]);
        let censored = options.censored.map(|_| &sheet.censored[..steps]);
        for ((test, forecasts), hits) in self.tests.iter_mut().zip(&sheet.forecasts).zip(&mut sheet.hits) {
            settle(strand, rounding, Outcomes { values: outcomes, censored }, forecasts, hits, &mut test.score);
            // A fleet bets on its sums of hits, so those must keep their ties.
            if sheet.lacks_outcomes && survey.is_none() {
                test.count_missing(lanes, outcomes, forecasts);
                keep_seen(lanes, outcomes, hits);
            }
        }
        for joint in self.joints.iter_mut().filter(|_| survey.is_none()) {
            let scores = self.tests.iter().map(|test| &test.score);
            joint.settle(strand, rounding, scores.zip(sheet.forecasts.iter().map(Vec::as_slice)), live);
            joint.play(strand, scratch, live, allowance, self.joint_weight);
        }
        calendar
            .iter()
            .for_each(|calendar| fleet_sums.fleet_dates.locate(calendar, strand, options.horizons[stream].0));
        let alone = self.groups.len() > 1;
        for Group { quantiles, dictionary, bettors } in &mut self.groups {
            let first = quantiles.start;
            let own = Own { outcomes, forecasts: &sheet.forecasts[first][..steps], hits: &sheet.hits[first][..steps] };
            let seen = if alone { own.live(lanes, &mut scratch.live[..steps]) } else { live };
            dictionary.read(strand, &own, seen, &mut scratch.values[..steps], (&mut scratch.bundle, &mut scratch.work));
            if calendar.is_some() {
                fleet_sums.sort(options, strand, dictionary, &mut scratch.values[..steps]);
            }
            if let Some(calendar) = &survey {
                fleet_sums.survey((calendar, stream), strand, quantiles.clone(), dictionary, sheet);
                continue;
            }
            bettors.iter_mut().for_each(|(_, bettor)| bettor.prepare(lanes, &dictionary.vectors, steps));
            let mut common = Common { dictionary, bettors, live, allowance, weight: self.test_weight };
            for (index, quantile) in quantiles.clone().enumerate() {
                let (test, mut pooled) = (&mut self.tests[quantile], std::mem::take(&mut scratch.pooled));
                if options.pool {
                    pooled[..steps].fill(lanes.single(0.0));
                }
                if let Some(Calendar { purpose: Purpose::Advise(advice), .. }) = calendar {
                    fleet_sums.advise(
                        advice,
                        (stream, quantile),
                        common.dictionary,
                        test.score.shape,
                        &mut pooled[..steps],
                    );
                }
                let bets = options.pool.then(|| &pooled[..steps]);
                test.play(strand, scratch, &mut common, index, &sheet.hits[quantile][..steps], bets);
                scratch.pooled = pooled;
            }
        }
    }

    pub fn dictionary(&self, quantile: usize) -> &Dictionary<L> {
        &self.groups[quantile / self.groups[0].quantiles.len()].dictionary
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
