//! The confirmation as a rule for the engine, with both boundaries of the paper's Algorithm 1.

use super::Confirmation;
use super::report::SeriesReport;
use super::stream::{Scratch, Stream};
use crate::Error;
use crate::engine::{Block, Persist, Place, Rule, Span, Tile, Visitor, add_counts};
use crate::ledger::{Alternative, Changes, Detector, Leap, Watch, log_mean};
use crate::simd::{Lanes, Real, clear, kernel};

pub(crate) struct Series<L: Lanes> {
    streams: Vec<Stream<L>>,
    confirming: Leap<L>,
    refuting: Watch<L>,
    detector: Option<Detector<L, 1>>,
    scratch: Scratch<L>,
}

impl Rule for Confirmation {
    type Block<L: Lanes> = Series<L>;

    fn block<L: Lanes>(&self, lanes: L) -> Series<L> {
        let (horizons, alpha) = (&self.options.horizons, self.options.alpha);
        let start = horizons.iter().map(|horizon| horizon.safe_share()).sum::<f64>() / horizons.len() as f64;
        let watch = || if self.is_plain() { Watch::in_logs(lanes, alpha) } else { Watch::new(lanes, alpha) };
        let alternatives = horizons.iter().flat_map(|&horizon| {
            let weights = self.options.components.iter().map(|component| component.weight / horizons.len() as f64);
            weights.map(move |weight| Alternative::new(lanes, weight, 1, horizon))
        });
        Series {
            detector: self.options.run_length.map(|steps| Detector::new(lanes, steps, alternatives.collect())),
            streams: horizons.iter().map(|&horizon| Stream::new(lanes, self, horizon)).collect(),
            confirming: Leap::new(lanes, watch(), start),
            refuting: watch(),
            scratch: Scratch::new(lanes, self),
        }
    }

    fn columns(&self) -> usize {
        self.inputs.columns()
    }

    fn outcome(&self) -> usize {
        self.options.outcome
    }

    fn streams(&self) -> usize {
        self.options.horizons.len()
    }

    fn footprint(&self) -> usize {
        self.inputs.footprint(&self.options)
    }

    fn report_words(&self) -> usize {
        self.layout.words()
    }
}

impl<L: Lanes> Block<Confirmation, L> for Series<L> {
    fn advance(&mut self, rule: &Confirmation, tile: &mut Tile<L>) -> Result<(), Error> {
        let (lanes, steps, scratch) = (tile.lanes, tile.steps, &mut self.scratch);
        if !rule.is_plain() {
            scratch
                .refuting
                .iter_mut()
                .chain([&mut scratch.confirming])
                .for_each(|total| clear(lanes, &mut total[..steps]));
        }
        let mut alternatives = Detector::shares(&mut self.detector, self.streams.len());
        for (index, stream) in self.streams.iter_mut().enumerate() {
            stream.advance(rule, tile, index, scratch, alternatives.next().unwrap_or_default())?;
        }
        self.detector.iter_mut().for_each(|detector| detector.advance(tile));
        self.confirming.observe(lanes, &scratch.confirming[..steps], |lane, step| tile.time(lane, step));
        if rule.can_refute() {
            // A mixture may hold the truth while its total is low, so every component must be refuted at once.
            let (weakest, others) = scratch.refuting.split_at_mut(1);
            let (weakest, others) = (&mut weakest[0][..steps], &*others);
            kernel!(lanes, {
                for other in others {
                    for (weakest, other) in weakest.iter_mut().zip(other) {
                        *weakest = weakest.min(*other);
                    }
                }
            });
            self.refuting.observe(lanes, &scratch.refuting[0][..steps], |lane, step| tile.time(lane, step));
        }
        Ok(())
    }

    fn report(&mut self, rule: &Confirmation, place: Place, span: Span, report: &mut [u64]) {
        let (series, components, mut estimates) = rule.layout.split(report);
        let share = 1.0 / self.streams.len() as f64;
        for (index, log_e) in components.iter_mut().enumerate() {
            *log_e = log_mean(self.streams.iter().map(|stream| (share, stream.bets[index].confirming.log_e(place))));
            if let Some(learner) = &self.streams[0].bets[index].learner {
                let own;
                (own, estimates) = estimates.split_at_mut(rule.options.components[index].correction.learns());
                learner.estimates(place.lane, own);
            }
        }
        let weights = rule.options.components.iter().map(|component| component.weight);
        let (log_e_at_confirmation, largest_step) = self.confirming.report(place.lane);
        *series = SeriesReport {
            evidence: self.confirming.watch.evidence(place.lane, log_mean(weights.zip(components.iter().copied()))),
            refuted_at: self.refuting.crossed_at(place.lane),
            log_e_at_confirmation,
            largest_step,
            span,
            changes: self.detector.as_ref().map_or(Changes::NONE, |detector| detector.report(place.lane, 0.0)),
            counts: add_counts(self.streams.iter().map(|stream| stream.counts(place.lane))),
        };
    }
}

impl<L: Lanes> Persist<L> for Series<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.streams.visit(visitor);
        self.detector.as_mut_slice().visit(visitor);
        self.confirming.visit(visitor);
        self.refuting.visit(visitor);
    }
}
