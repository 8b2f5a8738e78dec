//! Drives many series through a rule: lanes across series, threads across blocks of lanes.

mod fleet_dates;
mod player;
mod queue;
mod span;
mod state;
mod stepper;
mod threads;
mod tile;
mod track;
mod upgrade;

use std::cmp::Reverse;
use std::num::NonZeroUsize;

use fearless_simd::{Level, Simd, dispatch};

pub(crate) use fleet_dates::FleetDates;
use player::{Job, Player};
pub(crate) use queue::{Delay, Exchange, Queue};
pub use span::{Span, settled};
pub use state::STATE_FORMAT;
pub(crate) use state::{Persist, Place, Visitor, visit_bundle};
pub use stepper::Stepper;
use tile::Cursor;
pub(crate) use tile::{Strand, Tile};
pub(crate) use track::{Choose, Ring, Track, choose_double, choose_single};
pub(crate) use upgrade::upgrade;

use crate::error::{Error, require};
use crate::panel::{LeftOut, Panel, SeriesRows, Sorter};
use crate::simd::{InstructionSet, Lanes, Scalar, Wide};

/// Series whose rows one job arranges.
const ARRANGED_TOGETHER: usize = 256;
/// The most bytes that a block may take. If all its lanes would need more, series are played one at a time.
const BLOCK_BYTES: usize = 256 << 20;
/// Steps between looks for an interrupt while tracing.
const TRACED_TOGETHER: usize = 1024;

/// A way to turn rows into evidence.
pub(crate) trait Rule: Sync + Sized {
    type Block<L: Lanes>: Block<Self, L> + Send;

    /// The state of series that have seen nothing.
    fn block<L: Lanes>(&self, lanes: L) -> Self::Block<L>;
    /// How many columns the panel must have.
    fn columns(&self) -> usize;
    /// The column of outcomes.
    fn outcome(&self) -> usize;
    /// How many horizons there are.
    fn streams(&self) -> usize;
    /// A rough upper bound on the bytes that one lane of a block takes.
    fn footprint(&self) -> usize;
    /// The size of one series' report.
    fn report_words(&self) -> usize;
}

/// A rule's state for one series per lane.
pub(crate) trait Block<R, L: Lanes>: Persist<L> {
    fn advance(&mut self, rule: &R, tile: &mut Tile<L>) -> Result<(), Error>;
    fn report(&mut self, rule: &R, place: Place, span: Span, report: &mut [u64]);
    /// Called once a thread has played all its series of a panel.
    fn finish(&mut self, _panel: &Panel) {}
    /// Called once one series has been loaded from a record of format 2, to set what that lacks.
    fn upgrade(&mut self, _rule: &R) {}
}

/// How to run. Results depend on none of this.
#[derive(Clone, Copy, Default)]
pub struct Engine<'a> {
    /// The most threads to use. By default, one per core.
    pub threads: Option<NonZeroUsize>,
    /// The vector instructions to use.
    pub instructions: InstructionSet,
    /// Polled on the calling thread during long work. If it returns true, the call ends in
    /// [`Error::Interrupted`].
    pub interrupted: Option<&'a dyn Fn() -> bool>,
}

/// Adds up structs that consist of `u32` counts, field by field.
pub(crate) fn add_counts<T: bytemuck::Pod>(counts: impl Iterator<Item = T>) -> T {
    let mut total = [T::zeroed()];
    for count in counts {
        let fields = bytemuck::cast_slice_mut::<T, u32>(&mut total).iter_mut();
        fields.zip(bytemuck::cast_slice(&[count])).for_each(|(total, &count)| *total = total.saturating_add(count));
    }
    total[0]
}

pub(crate) fn check_footprint(bytes: usize) -> Result<(), Error> {
    require!(
        bytes <= BLOCK_BYTES,
        "these options need {} MB for each series and the limit is {} MB; take fewer horizons per call",
        bytes >> 20,
        BLOCK_BYTES >> 20,
    );
    Ok(())
}

/// The size of one series' state, and of its small part. A record of zeros is a series that has seen nothing.
pub(crate) fn state_words(rule: &impl Rule) -> (usize, usize) {
    dispatch!(Level::baseline(), simd => Player::new(rule, Scalar(simd)).image.words())
}

impl Engine<'_> {
    /// Plays a panel and writes a report per series if asked. After an error the state may be partly updated.
    pub(crate) fn update<R: Rule>(
        &self,
        rule: &R,
        panel: &Panel,
        state: Option<&mut [u32]>,
        reports: Option<&mut [u64]>,
    ) -> Result<LeftOut, Error> {
        let series = panel.series();
        let needed = series * rule.report_words();
        let given = reports.as_ref().map_or(needed, |reports| reports.len());
        require!(given == needed, "the reports need {needed} words, got {given}");
        let records = records(rule, panel, state)?;
        let (all_rows, left_out) = self.arrange(rule, panel, &records)?;

        let (mut records, mut reports) =
            (records.into_iter(), reports.unwrap_or_default().chunks_mut(rule.report_words()));
        let jobs =
            all_rows.iter().map(|series_rows| Job { series_rows, state: records.next(), report: reports.next() });
        let mut jobs: Vec<_> = jobs.filter(|job| job.series_rows.steps > 0 || job.report.is_some()).collect();
        jobs.sort_by_key(|job| Reverse(job.series_rows.steps));
        dispatch!(self.instructions.level, simd => self.play(rule, panel, &mut jobs, simd))?;
        Ok(left_out)
    }

    /// Writes the report of each series from its state, as an update with no rows does.
    pub(crate) fn recall<R: Rule>(&self, rule: &R, state: &mut [u32], reports: &mut [u64]) -> Result<(), Error> {
        let offsets = vec![0; reports.len() / rule.report_words() + 1];
        let panel = Panel { horizon: Some(&[]), ..Panel::new(&offsets, vec![[0.0; 0][..].into(); rule.columns()]) };
        self.update(rule, &panel, Some(state), Some(reports)).map(drop)
    }

    /// Plays a panel like `update`, showing `observe` each series' number, time and report after every step.
    pub(crate) fn trace<R: Rule>(
        &self,
        rule: &R,
        panel: &Panel,
        state: Option<&mut [u32]>,
        mut observe: impl FnMut(usize, i64, &[u64]),
    ) -> Result<(), Error> {
        let mut records = records(rule, panel, state)?;
        let (all_rows, mut steps) = (self.arrange(rule, panel, &records)?.0, 0);
        dispatch!(self.instructions.level, simd => {
            let mut player = Player::new(rule, Scalar(simd));
            let mut report = vec![0; rule.report_words()];
            for (series, series_rows) in all_rows.iter().enumerate() {
                let mut cursor = Cursor::new(series_rows);
                player.load(records.get(series).map_or(&[], |record| record));
                for _ in 0..series_rows.steps {
                    player.step(rule, panel, &mut cursor, &mut report)?;
                    observe(series, player.span.last, &report);
                    steps += 1;
                    if steps % TRACED_TOGETHER == 0 && self.interrupted.is_some_and(|poll| poll()) {
                        return Err(Error::Interrupted);
                    }
                }
                records.get_mut(series).into_iter().for_each(|record| player.save(record));
            }
            Ok(())
        })
    }

    fn arrange(
        &self,
        rule: &impl Rule,
        panel: &Panel,
        records: &[&mut [u32]],
    ) -> Result<(Vec<SeriesRows>, LeftOut), Error> {
        panel.check(rule.columns(), rule.streams())?;
        let mut all_rows = vec![SeriesRows::default(); panel.series()];
        let jobs = all_rows.chunks_mut(ARRANGED_TOGETHER).enumerate();
        let results = self.share(jobs, panel.rows(), |queue| {
            let mut left_out = LeftOut::default();
            let mut sorter = Sorter::default();
            while let Some((chunk, all_rows)) = queue.next() {
                for (series, series_rows) in (chunk * ARRANGED_TOGETHER..).zip(all_rows) {
                    let settled = records.get(series).and_then(|record| settled(record));
                    *series_rows =
                        SeriesRows::new((panel, series), rule.outcome(), settled, &mut sorter, &mut left_out)
                            .map_err(|error| (series, error))?;
                }
            }
            Ok(left_out)
        })?;
        let mut total = LeftOut::default();
        earliest_error(results)?.into_iter().for_each(|left_out| total += left_out);
        Ok((all_rows, total))
    }

    /// Deals jobs, longest first, into blocks and plays them.
    #[inline(never)]
    fn play<R: Rule, S: Simd>(&self, rule: &R, panel: &Panel, mut jobs: &mut [Job], simd: S) -> Result<(), Error> {
        let fits = rule.footprint() * Wide::<S>::WIDTH <= BLOCK_BYTES;
        let width = if self.instructions.wide && fits { Wide::<S>::WIDTH } else { 1 };
        let steps = |jobs: &[Job]| jobs.iter().map(|job| job.series_rows.steps + 1).sum::<usize>();
        let numbers = steps(jobs).saturating_mul(rule.report_words() / 8);
        let mut blocks = Vec::new();
        while !jobs.is_empty() {
            // A step of all lanes costs about as much as a step and a half of one.
            let full = width.min(jobs.len());
            let size = if 2 * steps(&jobs[..full]) > 3 * steps(&jobs[..1]) { full } else { 1 };
            let (block, rest) = jobs.split_at_mut(size);
            blocks.push(block);
            jobs = rest;
        }
        let results = self.share(blocks.into_iter().enumerate(), numbers, |queue| {
            let (mut alone, mut together) = (None::<Player<R, _>>, None::<Player<R, _>>);
            let stopped = || queue.is_stopped();
            while let Some((index, block)) = queue.next() {
                match block.len() {
                    1 => alone.get_or_insert_with(|| Player::new(rule, Scalar(simd))).play(rule, panel, block, stopped),
                    _ => {
                        together.get_or_insert_with(|| Player::new(rule, Wide(simd))).play(rule, panel, block, stopped)
                    }
                }
                .map_err(|error| (index, error))?;
            }
            alone.iter_mut().for_each(|player| player.block.finish(panel));
            together.iter_mut().for_each(|player| player.block.finish(panel));
            Ok(())
        })?;
        earliest_error(results).map(drop)
    }
}

/// The record of each series, or none if no state is kept.
fn records<'s>(rule: &impl Rule, panel: &Panel, state: Option<&'s mut [u32]>) -> Result<Vec<&'s mut [u32]>, Error> {
    let Some(state) = state else { return Ok(Vec::new()) };
    let (series, words) = (panel.series(), state_words(rule).0);
    require!(state.len() == series * words, "the state must be {series} records of {words} words");
    Ok(state.chunks_mut(words).collect())
}

/// The error of the earliest job that failed, which does not depend on the number of threads.
fn earliest_error<T>(results: Vec<Result<T, (usize, Error)>>) -> Result<Vec<T>, Error> {
    let errors = results.iter().filter_map(|result| result.as_ref().err());
    match errors.min_by_key(|(job, _)| *job) {
        Some((_, error)) => Err(error.clone()),
        None => Ok(results.into_iter().flatten().collect()),
    }
}
