//! Plays a block of series, one per lane, from their saved state to their reports.

use std::ops::Range;

use super::state::{Load, Save};
use super::tile::{Buffers, Cursor, Tile};
use super::{Block, Persist, Place, Rule, Span, settled};
use crate::Error;
use crate::panel::{Course, Panel};
use crate::simd::Lanes;

/// One series' part of an update.
pub(super) struct Job<'a> {
    pub course: &'a Course,
    pub state: Option<&'a mut [u32]>,
    pub report: &'a mut [u64],
}

pub(super) struct Player<'a, R: Rule, L: Lanes> {
    lanes: L,
    rule: &'a R,
    block: R::Block<L>,
    buffers: Buffers,
    /// The state of a series that has seen nothing.
    pub fresh: Vec<u32>,
}

impl<'a, R: Rule, L: Lanes> Player<'a, R, L> {
    pub fn new(rule: &'a R, lanes: L) -> Self {
        let (mut block, mut fresh) = (rule.block(lanes), Vec::new());
        block.visit(&mut Save { place: Place::default(), record: &mut fresh });
        Self { lanes, rule, block, buffers: Buffers::new::<L>(rule.streams()), fresh }
    }

    /// Plays at most `WIDTH` jobs, given longest first.
    ///
    /// A series is reported and saved at the step where it ends. Its lane then runs on unheeded, so
    /// no formula has to mask it.
    pub fn play(&mut self, panel: &Panel, jobs: &mut [Job], stopped: impl Fn() -> bool) -> Result<(), Error> {
        let records = jobs.iter().enumerate().filter_map(|(lane, job)| Some((lane, job.state.as_deref()?)));
        let begun = records.filter(|(_, record)| settled(record).is_some());
        let own: Vec<_> = begun.map(|(lane, record)| (lane, &record[Span::WORDS..])).collect();
        self.block.visit(&mut Load { fresh: &self.fresh, own: &own, at: 0 });

        let mut cursors: Vec<_> = jobs.iter().map(|job| Cursor { course: job.course, played: 0 }).collect();
        let (mut step, mut record) = (0, Vec::new());
        for (lane, job) in jobs.iter_mut().enumerate().rev() {
            if step < job.course.steps && lane + 1 < L::WIDTH {
                self.buffers.blank();
            }
            while step < job.course.steps {
                if stopped() {
                    return Err(Error::Interrupted);
                }
                let end = job.course.steps.min(step + L::STEPS);
                self.advance(panel, &mut cursors[..=lane], step..end)?;
                step = end;
            }
            let place = Place { lane, elapsed: step };
            let before = job.state.as_deref().map_or(Span::EMPTY, Span::read);
            let span = before.then(span_of(panel, job.course));
            self.block.report(self.rule, place, span, job.report);
            if let Some(state) = job.state.as_mut().filter(|_| span != before) {
                record.clear();
                span.write(&mut record);
                self.block.visit(&mut Save { place, record: &mut record });
                state.copy_from_slice(&record);
            }
        }
        Ok(())
    }

    /// Plays one fresh series a step at a time, showing `observe` the time and report after each.
    pub fn trace(
        &mut self,
        panel: &Panel,
        course: &Course,
        mut observe: impl FnMut(i64, &[u64]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.block.visit(&mut Load { fresh: &self.fresh, own: &[], at: 0 });
        let mut cursors = [Cursor { course, played: 0 }];
        let (mut report, mut span) = (vec![0; self.rule.report_words()], Span::EMPTY);
        for step in 0..course.steps {
            let time = panel.time.get(course.rows().get(cursors[0].played));
            self.advance(panel, &mut cursors, step..step + 1)?;
            span = span.then(Span { steps: 1, first: time, last: time });
            self.block.report(self.rule, Place { lane: 0, elapsed: step + 1 }, span, &mut report);
            observe(time, &report)?;
        }
        Ok(())
    }

    fn advance(&mut self, panel: &Panel, cursors: &mut [Cursor], steps: Range<usize>) -> Result<(), Error> {
        let mut tile = Tile::take(self.lanes, panel, cursors, steps, &mut self.buffers);
        self.block.advance(self.rule, &mut tile)
    }
}

fn span_of(panel: &Panel, course: &Course) -> Span {
    let time = |index: usize| panel.time.get(course.rows().get(index));
    let span = |last| Span { steps: course.steps as u64, first: time(0), last: time(last) };
    course.len.checked_sub(1).map_or(Span::EMPTY, span)
}
