//! One horizon of a series: its tests, the features they share and their joint bettors.

use std::ops::Range;

use super::change::{self, EXPERTS};
use super::desk::{Desk, Sheet};
use super::dictionary::{Dictionary, Own};
use super::hits::{Rounding, settle};
use super::intake::Intake;
use super::joint::{Joint, patterns};
use super::report::Blanks;
use super::skeptic::Shares;
use super::test::{Common, Test};
use super::{Feature, Options};
use crate::engine::{Persist, Place, Strand, Tile, Visitor};
use crate::ledger::{Allowance, Dial, Horizon, Standing, Wealth};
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
        let size = if features.iter().any(Feature::is_per_quantile) { 1 } else { quantiles.len() };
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
    /// `dials` are its part of the change detector, if any.
    pub fn advance(
        &mut self,
        options: &Options,
        tile: &mut Tile<L>,
        stream: usize,
        (sheet, desk): &mut (Sheet<L>, Desk<L>),
        total: &mut Vec<L::Double>,
        dials: &mut [Dial<L, EXPERTS>],
    ) {
        let (lanes, steps) = (tile.lanes, tile.steps);
        let mut strand = tile.strand(stream, options.horizons[stream].0, |slot| self.allowance.is_open(lanes, slot));
        if strand.len > 0 {
            self.intake.read(options, &mut strand, sheet, &mut desk.values);
        }
        self.allowance.plan(&strand, &sheet.live, steps);
        if strand.len > 0 {
            self.play(Rounding::new(options, strand.panel()), &mut strand, sheet, desk);
            for (quantile, dials) in dials.chunks_mut(1 + options.features.len()).enumerate() {
                change::stake(&strand, &self.tests[quantile].score, self.dictionary(quantile), dials);
            }
        }
        match &mut self.standing {
            Some(standing) => standing.spread(&strand, &sheet.live, &desk.total, &mut total[..steps]),
            None => std::mem::swap(total, &mut desk.total),
        }
    }

    fn play(&mut self, rounding: Rounding, strand: &mut Strand<L>, sheet: &mut Sheet<L>, desk: &mut Desk<L>) {
        let (lanes, steps) = (strand.lanes, strand.len);
        let (outcomes, live, allowance) =
            (&sheet.outcomes[..steps], &sheet.live[..steps], &self.allowance.risk[..steps]);
        clear(lanes, &mut desk.total[..steps]);
        for ((test, forecasts), hits) in self.tests.iter_mut().zip(&sheet.forecasts).zip(&mut sheet.hits) {
            settle(strand, rounding, outcomes, forecasts, hits, &mut test.score);
        }
        for joint in &mut self.joints {
            let scores = self.tests.iter().map(|test| &test.score);
            joint.settle(strand, rounding, scores.zip(sheet.forecasts.iter().map(Vec::as_slice)), live);
            joint.play(strand, desk, live, allowance, self.joint_weight);
        }
        let alone = self.groups.len() > 1;
        for Group { quantiles, dictionary, bettors } in &mut self.groups {
            let first = quantiles.start;
            let own = Own { outcomes, forecasts: &sheet.forecasts[first][..steps], hits: &sheet.hits[first][..steps] };
            let seen = if alone { own.live(lanes, &mut desk.live[..steps]) } else { live };
            dictionary.read(strand, &own, seen, &mut desk.values[..steps], &mut desk.scaling);
            bettors.iter_mut().for_each(|(_, bettor)| bettor.prepare(lanes, &dictionary.vectors, steps));
            let mut common = Common { dictionary, bettors, live, allowance, weight: self.test_weight };
            for (index, quantile) in quantiles.clone().enumerate() {
                self.tests[quantile].play(strand, desk, &mut common, index, &sheet.hits[quantile][..steps]);
            }
        }
    }

    pub fn dictionary(&self, quantile: usize) -> &Dictionary<L> {
        &self.groups[quantile / self.groups[0].quantiles.len()].dictionary
    }

    /// Writes the stream's reports, adds each direction's wealth to `directions`, and returns its part of the
    /// series' wealth. The joint bettors see no feature, so theirs counts as the constant's.
    pub fn report(&self, place: Place, blanks: &mut Blanks, directions: &mut [Wealth]) -> Wealth {
        let mut total: Wealth = self.joints.iter().map(|joint| joint.wealth(place) * self.joint_weight).sum();
        directions[0] = directions[0] + total * self.test_weight.recip();
        for (index, test) in self.tests.iter().enumerate() {
            total = total + test.report(place, self.dictionary(index), blanks, directions) * self.test_weight;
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
