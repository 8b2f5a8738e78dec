//! Plays a block of series, one per lane, from their saved state to their reports.

use std::ops::Range;

use super::state::{Image, STATE_FORMAT};
use super::tile::{Buffers, Cursor, Tile};
use super::{Block, Place, Rule, Span, settled};
use crate::Error;
use crate::panel::{Panel, SeriesRows};
use crate::simd::{Lanes, MAX_STEPS};

/// One series' part of an update.
pub(super) struct Job<'a> {
    pub series_rows: &'a SeriesRows,
    pub state: Option<&'a mut [u32]>,
    pub report: Option<&'a mut [u64]>,
}

pub(super) struct Player<R: Rule, L: Lanes> {
    lanes: L,
    pub block: R::Block<L>,
    buffers: Buffers,
    pub image: Image,
    fresh: Image,
    /// For a series that is played a step at a time: what it has settled, and how many steps since it was loaded.
    pub span: Span,
    elapsed: usize,
    is_kept: bool,
}

impl<R: Rule, L: Lanes> Player<R, L> {
    pub fn new(rule: &R, lanes: L) -> Self {
        let mut block = rule.block(lanes);
        let image = Image::of(&mut block, STATE_FORMAT);
        Self {
            lanes,
            fresh: Image::for_resets(&mut block),
            block,
            buffers: Buffers::new::<L>(rule.streams()),
            image,
            span: Span::EMPTY,
            elapsed: 0,
            is_kept: true,
        }
    }

    /// Plays at most `WIDTH` jobs, given longest first.
    ///
    /// A series is reported and saved at the step where it ends. Its lane then runs on unheeded, so
    /// no formula has to mask it.
    pub fn play(&mut self, rule: &R, panel: &Panel, jobs: &mut [Job], stopped: impl Fn() -> bool) -> Result<(), Error> {
        let records = jobs.iter().enumerate().filter_map(|(lane, job)| Some((lane, job.state.as_deref()?)));
        let begun: Vec<_> = records.filter(|(_, record)| settled(record).is_some()).collect();
        if begun.is_empty() {
            self.fresh.reset(&mut self.block);
        } else {
            self.image.load(&mut self.block, &begun);
        }

        let mut cursors: Vec<_> = jobs.iter().map(|job| Cursor::new(job.series_rows)).collect();
        let (mut step, mut taken, is_survey) = (0, 0, panel.calendar.is_some_and(|calendar| calendar.is_survey()));
        self.is_kept = !is_survey && jobs.iter().any(|job| job.state.is_some());
        let most_steps = jobs.first().map_or(MAX_STEPS, |job| steps_per_tile::<L>(job.series_rows, rule.streams()));
        for (lane, job) in jobs.iter_mut().enumerate().rev() {
            while step < job.series_rows.steps {
                if stopped() {
                    return Err(Error::Interrupted);
                }
                // Tiles of like length leave each one's memory time to arrive.
                let left = job.series_rows.steps - step;
                let end = step + left.div_ceil(left.div_ceil(most_steps)).next_multiple_of(8).min(left);
                self.advance(rule, panel, &mut cursors[..=lane], step..end)?;
                step = end;
            }
            let span = job.state.as_deref().map_or(Span::EMPTY, Span::of).then(job.series_rows.span());
            if let Some(report) = &mut job.report {
                self.block.report(rule, Place { lane, elapsed: step }, span, report);
            }
            if let Some(state) = job.state.as_mut().filter(|_| step > 0 && self.is_kept) {
                if taken < step {
                    self.image.take(&mut self.block, step);
                    taken = step;
                }
                self.image.write::<L>(lane, span, state);
            }
        }
        Ok(())
    }

    /// Takes up one series, to be played a step at a time. An empty record is a series that has seen nothing.
    pub fn load(&mut self, record: &[u32]) {
        (self.span, self.elapsed) = (Span::of(record), 0);
        self.image.load(&mut self.block, &[(0, record)][..usize::from(self.span.steps > 0)]);
    }

    pub fn save(&mut self, record: &mut [u32]) {
        self.image.take(&mut self.block, self.elapsed);
        self.image.write::<L>(0, self.span, record);
    }

    /// Plays the cursor's next step, and reports on the series.
    pub fn step(&mut self, rule: &R, panel: &Panel, cursor: &mut Cursor, report: &mut [u64]) -> Result<(), Error> {
        let time = panel.time.get(cursor.series_rows.rows().get(cursor.played));
        self.advance(rule, panel, std::slice::from_mut(cursor), self.elapsed..self.elapsed + 1)?;
        (self.span, self.elapsed) = (self.span.then(Span { steps: 1, first: time, last: time }), self.elapsed + 1);
        self.block.report(rule, Place { lane: 0, elapsed: self.elapsed }, self.span, report);
        Ok(())
    }

    fn advance(&mut self, rule: &R, panel: &Panel, cursors: &mut [Cursor], steps: Range<usize>) -> Result<(), Error> {
        let mut tile = Tile::take(self.lanes, panel, cursors, steps, &mut self.buffers);
        tile.is_kept = self.is_kept;
        self.block.advance(rule, &mut tile)
    }
}

/// Where each time has only a few of the horizons, as in a backtest, a tile is longer so that its strands are not too short.
fn steps_per_tile<L: Lanes>(series_rows: &SeriesRows, streams: usize) -> usize {
    let has_sparse_streams = 2 * series_rows.len < streams * series_rows.steps;
    if has_sparse_streams { MAX_STEPS } else { L::USUAL_STEPS }
}
