//! The audit as a rule for the engine: a series is the weighted sum of its streams and its run bets.

use super::Audit;
use super::change::{self, EXPERTS};
use super::dictionary::{Encoding, numbers};
use super::report::SeriesReport;
use super::runs::{RUN_SHARE, SeriesRuns};
use super::scratch::Workspace;
use super::stream::Stream;
use crate::engine::{Block, Persist, Place, Queue, Rule, Span, Tile, Visitor, add_counts};
use crate::ledger::{Changes, Detector, Watch, Wealth};
use crate::simd::{Lanes, MAX_STEPS, Real, clear};
use crate::{Error, Panel};

pub(crate) struct Series<L: Lanes> {
    streams: Vec<Stream<L>>,
    /// By stream.
    queues: Vec<Option<Queue<L>>>,
    runs: Option<SeriesRuns<L>>,
    watch: Watch<L>,
    detector: Option<Detector<L, EXPERTS>>,
    /// The wealth after each step of a tile.
    total: Vec<L::Double>,
    work: Workspace<L>,
    /// Working space for a report: the wealth behind the constant and each feature, over all tests.
    directions: Vec<Wealth>,
}

impl Rule for Audit {
    type Block<L: Lanes> = Series<L>;

    fn block<L: Lanes>(&self, lanes: L) -> Series<L> {
        let options = &self.options;
        Series {
            streams: options.delays().map(|delay| Stream::new(lanes, options, delay)).collect(),
            queues: options.delays().map(|delay| Queue::if_needed(lanes, delay)).collect(),
            runs: options.bets_on_runs().then(|| SeriesRuns::new(lanes, self)),
            watch: Watch::new(lanes, options.alpha),
            detector: options.run_length.map(|steps| change::detector(lanes, options, steps)),
            total: vec![lanes.double(0.0); MAX_STEPS],
            work: Workspace::new(lanes, self),
            directions: vec![Wealth::ZERO; self.layout.directions],
        }
    }

    fn columns(&self) -> usize {
        self.options.columns()
    }

    fn outcome(&self) -> usize {
        self.options.outcome
    }

    fn streams(&self) -> usize {
        self.options.horizons.len()
    }

    fn footprint(&self) -> usize {
        self.options.footprint()
    }

    fn report_words(&self) -> usize {
        self.layout.words()
    }
}

impl<L: Lanes> Block<Audit, L> for Series<L> {
    fn advance(&mut self, audit: &Audit, tile: &mut Tile<L>) -> Result<(), Error> {
        clear(tile.lanes, &mut self.total[..tile.steps]);
        // A survey has no use for the detector or the runs.
        let (mut idle, is_survey) = (None, tile.calendar().is_some_and(|calendar| calendar.is_survey()));
        let detector = if is_survey { &mut idle } else { &mut self.detector };
        let mut alternatives = Detector::shares(detector, self.streams.len());
        self.work.survey.fleet_dates.open(tile);
        let mut runs = self.runs.as_mut().filter(|_| !is_survey);
        runs.iter_mut().for_each(|runs| runs.plan(&audit.options.horizons, tile));
        for (index, (stream, queue)) in self.streams.iter_mut().zip(&mut self.queues).enumerate() {
            let alternatives = alternatives.next().unwrap_or_default();
            let rows = (&mut *tile, queue.as_mut());
            stream.advance((audit, index), rows, &mut self.work, &mut self.total, alternatives, runs.as_deref_mut())?;
        }
        match (runs, detector) {
            (Some(runs), Some(detector)) => change::detect_with_runs(audit, tile, detector, runs, &mut self.total),
            (Some(runs), None) => runs.settle(audit, 0..tile.steps, &mut self.total),
            (None, Some(detector)) => detector.advance(tile),
            (None, None) => {}
        }
        // Only now has every horizon and quantile of each date settled.
        if !is_survey {
            self.watch.observe(tile.lanes, &self.total[..tile.steps], |lane, step| tile.time(lane, step));
        }
        Ok(())
    }

    fn finish(&mut self, panel: &Panel) {
        panel.calendar.iter().for_each(|calendar| self.work.survey.finish(calendar));
    }

    fn upgrade(&mut self, audit: &Audit) {
        let mut report = vec![0; audit.layout.words()];
        let (_, mut unfilled) = audit.layout.split(&mut report);
        let (place, directions) = (Place::default(), &mut self.directions);
        let wealth = self.streams.iter().map(|stream| stream.report(place, &mut unfilled, directions)).sum();
        self.runs.iter_mut().for_each(|runs| runs.carry_on_from(&audit.suspicions, wealth));
        self.queues.iter_mut().flatten().for_each(Queue::follow_ring);
    }

    fn report(&mut self, audit: &Audit, place: Place, span: Span, report: &mut [u64]) {
        let changes = self.changes(audit, place.lane);
        let ((series, mut unfilled), directions) = (audit.layout.split(report), &mut self.directions);
        directions.fill(Wealth::ZERO);
        let mut wealth: Wealth =
            self.streams.iter().map(|stream| stream.report(place, &mut unfilled, directions)).sum();
        let numbers = numbers(&audit.options.features);
        for (index, scale) in unfilled.scales.enumerate() {
            *scale = self.streams[0].dictionary(index / numbers).scale(index % numbers, place.lane);
        }
        if let Some(runs) = &self.runs {
            wealth = wealth * (1.0 - RUN_SHARE) + runs.wealth(place.lane) * RUN_SHARE;
            runs.credit(audit, place.lane, audit.layout.tests as f64 * RUN_SHARE / (1.0 - RUN_SHARE), directions);
        }
        let richer = |best: usize, next: usize| if directions[next] > directions[best] { next } else { best };
        *series = SeriesReport {
            evidence: self.watch.evidence(place.lane, wealth.ln()),
            span,
            changes,
            counts: add_counts(self.streams.iter().map(|stream| stream.intake.counts(place.lane))),
            driver: (1..directions.len()).fold(0, richer) as u32,
            padding: 0,
        };
    }
}

impl<L: Lanes> Series<L> {
    /// The detector's report, with the place of a category turned into its code.
    fn changes(&self, audit: &Audit, lane: usize) -> Changes {
        let Some(detector) = &self.detector else { return Changes::NONE };
        let changes = detector.report(lane, self.runs.as_ref().map_or(0.0, |runs| runs.detected_now().lane(lane)));
        let (directions, claims) = (audit.layout.directions, audit.options.claims());
        let (test, direction) = (changes.cause as usize / directions, changes.cause as usize % directions);
        if let Some(runs) = self.runs.as_ref().filter(|_| test == audit.layout.tests) {
            return Changes { condition: runs.condition(direction, changes.condition as usize, lane), ..changes };
        }
        let mut encodings = self.streams[test / claims].dictionary(test % claims).encodings();
        let condition = match direction.checked_sub(1).and_then(|feature| encodings.nth(feature)) {
            Some(Encoding::Category(levels)) => levels.code(changes.condition as usize, lane),
            Some(Encoding::Number(..)) => changes.condition,
            None => f32::NAN,
        };
        Changes { condition, expert: change::fault_of(changes.expert) as u32, ..changes }
    }
}

impl<L: Lanes> Persist<L> for Series<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.streams.visit(visitor);
        self.detector.as_mut_slice().visit(visitor);
        self.watch.visit(visitor);
        self.work.survey.fleet_dates.visit(visitor);
        if visitor.format() >= 3 {
            self.runs.as_mut_slice().visit(visitor);
            self.queues.iter_mut().flatten().for_each(|queue| queue.visit(visitor));
        }
    }
}
