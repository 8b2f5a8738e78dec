//! One horizon of a series: each component's bets on it.

use super::learner::Learner;
use super::ranks::Ranks;
use super::report::RowCounts;
use super::sheet::Sheet;
use super::side::{Round, Side};
use super::{Component, Confirmation, Correction, Value};
use crate::Error;
use crate::engine::{Persist, Strand, Tile, Visitor};
use crate::ledger::{Allowance, Alternative, Horizon, NOWHERE, Turn};
use crate::simd::{Lanes, MAX_STEPS, Packed, Real, kernel, math};

/// A log ratio of this size raises any alarm, or ends any run, and keeps a detector within single precision.
const MOST_LOG_RATIO: f64 = 50.0;

/// Working space for one tile, which all streams use in turn.
pub(super) struct Scratch<L: Lanes> {
    sheet: Sheet<L::Full>,
    packed: [Vec<Packed<L>>; 2],
    live: Vec<L::Single>,
    unpacked: Vec<L::Double>,
    wealth: Vec<L::Double>,
    /// After each step: the mixture's wealth, or its log.
    pub confirming: Vec<L::Double>,
    /// And the wealth against each component.
    pub refuting: Vec<Vec<L::Double>>,
}

impl<L: Lanes> Scratch<L> {
    pub fn new(lanes: L, rule: &Confirmation) -> Self {
        let blank = vec![lanes.double(0.0); MAX_STEPS];
        Self {
            sheet: Sheet::new(lanes.full(), rule),
            packed: [(); 2].map(|()| vec![lanes.full().double(0.0); MAX_STEPS]),
            live: vec![lanes.single(0.0); MAX_STEPS],
            unpacked: blank.clone(),
            wealth: blank.clone(),
            refuting: vec![blank.clone(); rule.options.components.len()],
            confirming: blank,
        }
    }
}

pub(super) struct Bets<L: Lanes> {
    pub learner: Option<Learner<L>>,
    pub confirming: Side<L>,
    refuting: Option<Side<L>>,
}

pub(super) struct Stream<L: Lanes> {
    allowance: Allowance<L>,
    ranks: Option<Ranks<L>>,
    /// By component.
    pub bets: Vec<Bets<L>>,
    /// All rows, those with an outcome, those with all their numbers, and those whose outcome the source ruled out.
    counts: [L::Double; 4],
    /// Rows left out because no predictive could have given their outcome.
    outliers: L::Double,
}

impl<L: Lanes> Stream<L> {
    pub fn new(lanes: L, rule: &Confirmation, horizon: Horizon) -> Self {
        let share = 1.0 / rule.options.horizons.len() as f64;
        let bets = |Component { weight, correction }: &Component| Bets {
            learner: match *correction {
                Correction::Learned { ref along, prior, bound, method } => {
                    Some(Learner::new(lanes, along, prior, bound, method, horizon))
                }
                _ => None,
            },
            confirming: Side::new(lanes, 1.0, weight * share, horizon),
            refuting: rule.can_refute().then(|| Side::new(lanes, -1.0, share, horizon)),
        };
        let bets = rule.options.components.iter().map(bets).collect();
        let ranks = rule.options.reference.map(|_| Ranks::new(lanes));
        Self {
            allowance: Allowance::new(lanes, horizon.into()),
            ranks,
            bets,
            counts: [lanes.double(0.0); 4],
            outliers: lanes.double(0.0),
        }
    }

    /// Plays its part of a tile as stream number `stream`, and adds to the scratch space's totals. `alternatives` are its part
    /// of the change detector, if any.
    pub fn advance(
        &mut self,
        rule: &Confirmation,
        tile: &mut Tile<L>,
        stream: usize,
        scratch: &mut Scratch<L>,
        alternatives: &mut [Alternative<L, 1>],
    ) -> Result<(), Error> {
        let (lanes, steps, options) = (tile.lanes, tile.steps, &rule.options);
        let mut strand = tile.strand(stream, options.horizons[stream].0, |_, slot| self.allowance.is_open(lanes, slot));
        self.read(rule, &mut strand, scratch)?;
        self.allowance.plan(&strand, &scratch.live, steps);

        let (len, sheet, mut alternatives) = (strand.len, &scratch.sheet, alternatives.iter_mut());
        for ((bets, component), refuting) in self.bets.iter_mut().zip(&options.components).zip(&mut scratch.refuting) {
            if let Some(learner) = &mut bets.learner {
                learner.amounts(&strand, sheet, &options.source, &mut scratch.packed, &mut scratch.unpacked[..len]);
            }
            let [amounts, packed] = &mut scratch.packed;
            let found = sheet.log_ratios(&options.source, &component.correction, amounts, packed);
            found.map_err(|fault| fault.at::<L>(|lane, step| strand.row(lane, step)))?;
            let log_ratios = lanes.unpack(packed, &mut scratch.unpacked[..len]);
            let (live, allowance) = (&scratch.live[..len], &self.allowance.risk[..len]);
            if let Some(alternative) = alternatives.next() {
                stake(&strand, log_ratios, live, alternative);
            }
            let mut round = Round { live, allowance, wealth: &mut scratch.wealth };
            let sides = [(Some(&mut bets.confirming), &mut scratch.confirming), (bets.refuting.as_mut(), refuting)];
            for (side, total) in sides {
                match side {
                    Some(side) if rule.is_plain() => side.settle_in_logs(lanes, log_ratios, total),
                    Some(side) => side.settle(&strand, log_ratios, &mut round, &mut total[..steps]),
                    None => {}
                }
            }
        }
        Ok(())
    }

    /// Fills the scratch space's sheet and its live steps, and counts the rows.
    fn read(&mut self, rule: &Confirmation, strand: &mut Strand<L>, scratch: &mut Scratch<L>) -> Result<(), Error> {
        let (lanes, len, steps) = (strand.lanes, strand.len, &mut scratch.unpacked[..strand.len]);
        let load = |column, out: &mut [_]| lanes.pack(steps, out, |out| strand.load(column, out));
        let counts = scratch.sheet.read(rule, len.div_ceil(L::PACKED), load);
        let counts =
            counts.map_err(|fault| fault.at::<L>(|lane, step| strand.row(lane, step)))?.map(|count| lanes.total(count));
        if let Some(outliers) = &rule.outliers {
            let found = outliers.find(&scratch.sheet, &rule.options.source, &mut scratch.packed[0]);
            if !found.is_empty() {
                self.outliers = self.outliers + lanes.total(scratch.sheet.withdraw(&found));
            }
        }
        strand.count_rows(&mut self.counts[0]);
        if let (Some(ranks), Some(reference)) = (&mut self.ranks, rule.options.reference) {
            lanes.pack(steps, &mut scratch.packed[0], |out| ranks.scores(strand, reference, out));
            scratch.sheet.stand_in(&rule.options.source, &scratch.packed[0]);
        }
        let live = if rule.is_plain() && rule.options.run_length.is_none() {
            &[]
        } else {
            scratch.sheet.where_live(Value::Constant(1.0), &mut scratch.packed[0]);
            lanes.unpack(&scratch.packed[0], steps)
        };
        let out = &mut scratch.live;
        kernel!(lanes, {
            for (total, count) in self.counts[1..].iter_mut().zip(counts) {
                *total = *total + count;
            }
            for (out, live) in out.iter_mut().zip(live) {
                *out = lanes.narrow(*live);
            }
        });
        Ok(())
    }

    pub fn counts(&self, lane: usize) -> RowCounts {
        let [rows, known, complete, impossible] = self.counts.each_ref().map(|count| count.lane(lane) as u32);
        let outliers = self.outliers.lane(lane) as u32;
        RowCounts {
            used: complete.saturating_sub(outliers),
            missing_outcome: rows.saturating_sub(known),
            missing_input: known.saturating_sub(complete),
            impossible,
            outliers,
            padding: 0,
        }
    }
}

/// Gives a component's alternative its turns: the likelihood ratio, or with overlap half a stake on it.
fn stake<L: Lanes>(
    strand: &Strand<L>,
    log_ratios: &[L::Double],
    live: &[L::Single],
    alternative: &mut Alternative<L, 1>,
) {
    let (lanes, steps, overlaps) = (strand.lanes, strand.steps(), !strand.slots().is_empty());
    kernel!(lanes, {
        let (zero, most) = (lanes.single(0.0), lanes.double(MOST_LOG_RATIO));
        for ((&step, log_ratio), live) in steps.iter().zip(log_ratios).zip(live) {
            let ratio = lanes.narrow(math::exp(lanes, log_ratio.clip(most * -1.0, most)));
            let place = zero.where_else(zero.lt(*live), zero + NOWHERE);
            alternative.turns[step] = Turn { place, payoffs: [if overlaps { (ratio + 1.0) * 0.5 } else { ratio }] };
        }
    })
}

impl<L: Lanes> Persist<L> for Stream<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.allowance.visit(visitor);
        self.ranks.as_mut_slice().visit(visitor);
        for bets in &mut self.bets {
            bets.learner.as_mut_slice().visit(visitor);
            bets.confirming.visit(visitor);
            bets.refuting.as_mut_slice().visit(visitor);
        }
        self.counts.iter_mut().for_each(|count| visitor.count(count));
        if visitor.format() >= 3 {
            visitor.count(&mut self.outliers);
        }
    }
}
