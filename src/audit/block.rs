//! The audit as a rule for the engine: a series is the weighted sum of its streams.

use super::Audit;
use super::change::{self, EXPERTS};
use super::dictionary::Encoding;
use super::fleet_sums::FleetSums;
use super::report::SeriesReport;
use super::scratch::{Scratch, Sheet};
use super::stream::Stream;
use crate::engine::{Block, Persist, Place, Rule, Span, Tile, Visitor, add_counts};
use crate::ledger::{Changes, Detector, Watch, Wealth};
use crate::simd::{Lanes, clear};
use crate::{Error, Panel};

pub(crate) struct Series<L: Lanes> {
    streams: Vec<Stream<L>>,
    watch: Watch<L>,
    detector: Option<Detector<L, EXPERTS>>,
    /// The wealth after each step of a tile.
    total: Vec<L::Double>,
    work: (Sheet<L>, Scratch<L>, FleetSums<L>),
    /// Working space for a report: the wealth behind the constant and each feature, over all tests.
    directions: Vec<Wealth>,
}

impl Rule for Audit {
    type Block<L: Lanes> = Series<L>;

    fn block<L: Lanes>(&self, lanes: L) -> Series<L> {
        let options = &self.options;
        Series {
            streams: options.horizons.iter().map(|&horizon| Stream::new(lanes, options, horizon)).collect(),
            watch: Watch::new(lanes, options.alpha),
            detector: options.run_length.map(|steps| change::detector(lanes, options, steps)),
            total: vec![lanes.double(0.0); L::STEPS],
            work: (Sheet::new(lanes, options.quantiles.len()), Scratch::new(lanes), FleetSums::new(lanes, options)),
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
        // A survey has no use for the detector.
        let (mut idle, is_survey) = (None, tile.calendar().is_some_and(|calendar| calendar.is_survey()));
        let detector = if is_survey { &mut idle } else { &mut self.detector };
        let mut alternatives = Detector::shares(detector, self.streams.len());
        self.work.2.fleet_dates.open(tile);
        for (index, stream) in self.streams.iter_mut().enumerate() {
            stream.advance(
                &audit.options,
                tile,
                index,
                &mut self.work,
                &mut self.total,
                alternatives.next().unwrap_or_default(),
            );
        }
        detector.iter_mut().for_each(|detector| detector.advance(tile));
        // Only now has every horizon and quantile of each date settled.
        self.watch.observe(tile.lanes, &self.total[..tile.steps], |lane, step| tile.time(lane, step));
        Ok(())
    }

    fn finish(&mut self, panel: &Panel) {
        panel.calendar.iter().for_each(|calendar| self.work.2.finish(calendar));
    }

    fn report(&mut self, audit: &Audit, place: Place, span: Span, report: &mut [u64]) {
        let changes = self.changes(audit, place.lane);
        let ((series, mut unfilled), directions) = (audit.layout.split(report), &mut self.directions);
        directions.fill(Wealth::ZERO);
        let wealth: Wealth = self.streams.iter().map(|stream| stream.report(place, &mut unfilled, directions)).sum();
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
        let Some(changes) = self.detector.as_ref().map(|detector| detector.report(lane)) else { return Changes::NONE };
        let (directions, quantiles) = (audit.layout.directions, audit.options.quantiles.len());
        let (test, direction) = (changes.cause as usize / directions, changes.cause as usize % directions);
        let mut encodings = self.streams[test / quantiles].dictionary(test % quantiles).encodings();
        let condition = match direction.checked_sub(1).and_then(|feature| encodings.nth(feature)) {
            Some(Encoding::Category(levels)) => levels.code(changes.condition as usize, lane),
            Some(Encoding::Number(..)) => changes.condition,
            None => f32::NAN,
        };
        Changes { condition, ..changes }
    }
}

impl<L: Lanes> Persist<L> for Series<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.streams.visit(visitor);
        self.detector.as_mut_slice().visit(visitor);
        self.watch.visit(visitor);
        self.work.2.fleet_dates.visit(visitor);
    }
}
