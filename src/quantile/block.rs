//! The audit as a rule for the engine: a series is the weighted sum of its streams.

use super::Audit;
use super::desk::{Desk, Sheet};
use super::report::SeriesReport;
use super::stream::Stream;
use crate::Error;
use crate::engine::{Block, Persist, Place, Rule, Span, Tile, Visitor, add_counts};
use crate::ledger::{Watch, Wealth};
use crate::simd::{Lanes, clear};

pub(crate) struct Series<L: Lanes> {
    streams: Vec<Stream<L>>,
    watch: Watch<L>,
    /// The wealth after each step of a tile.
    total: Vec<L::Double>,
    work: (Sheet<L>, Desk<L>),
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
            total: vec![lanes.double(0.0); L::STEPS],
            work: (Sheet::new(lanes, options.quantiles.len()), Desk::new(lanes)),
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
        for (index, stream) in self.streams.iter_mut().enumerate() {
            stream.advance(&audit.options, tile, index, &mut self.work, &mut self.total);
        }
        // Only now has every horizon and quantile of each date settled.
        self.watch.observe(tile.lanes, &self.total[..tile.steps], |lane, step| tile.time(lane, step));
        Ok(())
    }

    fn report(&mut self, audit: &Audit, place: Place, span: Span, report: &mut [u64]) {
        let ((series, mut blanks), directions) = (audit.layout.split(report), &mut self.directions);
        directions.fill(Wealth::ZERO);
        let wealth: Wealth = self.streams.iter().map(|stream| stream.report(place, &mut blanks, directions)).sum();
        let richer = |best: usize, next: usize| if directions[next] > directions[best] { next } else { best };
        *series = SeriesReport {
            evidence: self.watch.evidence(place.lane, wealth.ln()),
            span,
            counts: add_counts(self.streams.iter().map(|stream| stream.intake.counts(place.lane))),
            driver: (1..directions.len()).fold(0, richer) as u32,
        };
    }
}

impl<L: Lanes> Persist<L> for Series<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.streams.visit(visitor);
        self.watch.visit(visitor);
    }
}
