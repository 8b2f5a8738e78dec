//! One series, one row at a time, with no loading or saving of its state between rows.

use fearless_simd::dispatch;

use super::player::Player;
use super::tile::Cursor;
use super::{Rule, Span};
use crate::error::{Error, require};
use crate::panel::{LeftOut, SeriesRows, Sorter};
use crate::simd::{Lanes, Scalar};
use crate::{Column, InstructionSet, Panel, Procedure, Times, Values};

/// Rows between copies of the state, from which a step that fails is undone.
const CHECKPOINT: usize = 256;

/// A [`Player`] of one lane, whatever its instruction set.
trait Solo<R>: Send {
    fn load(&mut self, record: &[u32]);
    fn save(&mut self, record: &mut [u32]);
    fn span(&self) -> Span;
    fn step(&mut self, rule: &R, panel: &Panel, cursor: &mut Cursor, report: &mut [u64]) -> Result<(), Error>;
}

impl<R: Rule, L: Lanes> Solo<R> for Player<R, L> {
    fn load(&mut self, record: &[u32]) {
        self.load(record);
    }
    fn save(&mut self, record: &mut [u32]) {
        self.save(record);
    }
    fn span(&self) -> Span {
        self.span
    }
    fn step(&mut self, rule: &R, panel: &Panel, cursor: &mut Cursor, report: &mut [u64]) -> Result<(), Error> {
        self.step(rule, panel, cursor, report)
    }
}

/// Feeds a series with one horizon its rows as they come. It gives the same bits as [`Procedure::update`].
pub struct Stepper<P> {
    procedure: P,
    player: Box<dyn Solo<P>>,
    report: Vec<u64>,
    /// The state at the last checkpoint, and the rows since.
    record: Vec<u32>,
    times: Vec<i64>,
    values: Vec<f64>,
}

impl<P: Procedure + 'static> Stepper<P> {
    /// Starts with a series that has seen nothing.
    pub fn new(procedure: P) -> Result<Self, Error> {
        require!(procedure.streams() == 1, "rows can be fed one at a time only if there is one horizon");
        let player = dispatch!(InstructionSet::default().level, simd => {
            Box::new(Player::new(&procedure, Scalar(simd))) as Box<dyn Solo<P>>
        });
        let (report, record) = (vec![0; procedure.report_words()], vec![0; procedure.state_words()]);
        Ok(Self { procedure, player, report, record, times: Vec::new(), values: Vec::new() })
    }

    /// Turns to the series with this state.
    pub fn load(&mut self, record: &[u32]) -> Result<(), Error> {
        require!(record.len() == self.record.len(), "the state must have {} words", self.record.len());
        self.record.copy_from_slice(record);
        self.player.load(record);
        self.times.clear();
        self.values.clear();
        Ok(())
    }

    /// The state of the series now.
    pub fn state(&mut self) -> &[u32] {
        if !self.times.is_empty() {
            self.player.save(&mut self.record);
            self.times.clear();
            self.values.clear();
        }
        &self.record
    }

    /// Plays a row, given the value of each column. It must be later than the last and have an outcome.
    /// After an error the series is as it was.
    pub fn step(&mut self, time: i64, row: &[f64]) -> Result<P::Report<'_>, Error> {
        let (columns, span) = (self.procedure.columns(), self.player.span());
        require!(row.len() == columns, "the options need {columns} values, got {}", row.len());
        require!(span.steps == 0 || time > span.last, "time {time} is no later than {}, which has settled", span.last);
        require!(!row[self.procedure.outcome()].is_nan(), "the row has no outcome");
        if self.times.len() == CHECKPOINT {
            self.state();
        }
        self.times.push(time);
        self.values.extend(row);
        if let Err(error) = self.play(self.times.len() - 1) {
            self.times.pop();
            self.values.truncate(self.times.len() * columns);
            self.player.load(&self.record);
            self.play(0)?;
            return Err(error);
        }
        Ok(self.procedure.view(&self.report))
    }

    /// Plays the rows since the checkpoint, from this one on.
    fn play(&mut self, first: usize) -> Result<(), Error> {
        let (width, offsets) = (self.procedure.columns(), [first, self.times.len()]);
        let columns = (0..width).map(|index| Column::of_matrix(Values::F64(&self.values), index, width));
        let panel = Panel { time: Times::I64(&self.times), ..Panel::new(&offsets, columns.collect()) };
        let series_rows = SeriesRows::new(
            (&panel, 0),
            self.procedure.outcome(),
            None,
            &mut Sorter::default(),
            &mut LeftOut::default(),
        )?;
        let mut cursor = Cursor::new(&series_rows);
        (0..series_rows.steps)
            .try_for_each(|_| self.player.step(&self.procedure, &panel, &mut cursor, &mut self.report))
    }
}
