//! The contests of a block's series. Losses are added up in lanes, and each series then settles its own periods.

use super::Options;
use super::contest::{Contest, Question, Terms};
use super::periods::Step;
use super::reader::{Reader, each_correction};
use super::report::{ModelReport, PairReport};
use super::survey;
use crate::engine::{FleetDates, Persist, Strand, Tile, Visitor};
use crate::panel::{Calendar, DateSums};
use crate::simd::{Lanes, MAX_STEPS, MAX_WIDTH, Real, kernel};
use crate::{Error, Evidence};

pub(crate) struct Contests<L: Lanes> {
    lanes: L,
    question: Question,
    terms: Terms,
    pub(super) reader: Reader<L>,
    by_lane: Vec<Contest>,
    /// By step of the tile and then by model: its loss and its rows, over all streams.
    losses: Vec<[L::Double; 2]>,
    /// By step: the contested rows, their longest horizon, and 1 if a run shows itself.
    steps: Vec<[L::Single; 3]>,
    /// By lane: the step and the row of the panel of each odd row.
    odd_rows: Vec<Vec<(usize, usize)>>,
}

impl<L: Lanes> Contests<L> {
    pub fn new(lanes: L, options: &Options, question: Question) -> Self {
        Self {
            lanes,
            question,
            terms: Terms::new(options, question),
            reader: Reader::new(lanes, options),
            by_lane: vec![Contest::new(options); L::WIDTH],
            losses: vec![[lanes.double(0.0); 2]; MAX_STEPS * options.models.len()],
            steps: vec![[lanes.single(0.0); 3]; MAX_STEPS],
            odd_rows: vec![Vec::new(); L::WIDTH],
        }
    }

    /// Adds a tile's rows to its fleets' sums. `fleet_dates` must have opened the tile.
    pub fn survey(
        &mut self,
        options: &Options,
        (tile, calendar): (&mut Tile<L>, &Calendar),
        fleet_dates: &mut FleetDates<L>,
        date_sums: &mut DateSums,
    ) -> Result<(), Error> {
        for (stream, horizon) in options.horizons.iter().enumerate() {
            let mut strand = tile.strand(stream, 1, |_, _| false);
            if strand.len > 0 {
                self.reader.read(options, &mut strand)?;
                fleet_dates.locate(calendar, &strand, horizon.0);
                survey::add(date_sums, (calendar, stream), (options, &strand), &self.reader, fleet_dates);
            }
        }
        Ok(())
    }

    pub fn advance(&mut self, options: &Options, tile: &mut Tile<L>) -> Result<(), Error> {
        let (lanes, models, shortest) = (self.lanes, options.models.len(), options.shortest());
        self.losses[..tile.steps * models].fill([lanes.double(0.0); 2]);
        self.steps[..tile.steps].fill([lanes.single(0.0); 3]);
        for (stream, horizon) in options.horizons.iter().enumerate() {
            let mut strand = tile.strand(stream, 1, |_, _| false);
            if strand.len > 0 {
                self.reader.read(options, &mut strand)?;
                self.add(&strand, horizon.0, horizon.0 == shortest && options.horizons.len() > 1);
            }
        }
        (0..tile.active).for_each(|lane| self.play(options, tile, lane));
        Ok(())
    }

    /// Adds the strand that has been read to the sums of the tile's steps.
    fn add(&mut self, strand: &Strand<L>, horizon: usize, shows_runs: bool) {
        let Self { lanes, reader, losses, steps, odd_rows, .. } = self;
        let (lanes, models) = (*lanes, reader.losses.len());
        for (index, &step) in strand.steps().iter().enumerate() {
            reader.odd_lanes(index).for_each(|lane| odd_rows[lane].push((step, strand.row(lane, index))));
            if shows_runs {
                steps[step][2] = steps[step][2].max(strand.rows_present(index));
            }
        }
        kernel!(lanes, {
            for (&step, &is_contested) in strand.steps().iter().zip(&reader.is_contested) {
                let [rows, longest, _] = &mut steps[step];
                *rows = *rows + is_contested;
                *longest = longest.max(is_contested * horizon as f32);
            }
            for (model, own) in reader.losses.iter().enumerate() {
                for (&step, &loss) in strand.steps().iter().zip(own) {
                    let [total, rows] = &mut losses[step * models + model];
                    *total = (*total + loss).where_else(loss.known(), *total);
                    *rows = (*rows + 1.0).where_else(loss.known(), *rows);
                }
            }
        })
    }

    /// Plays one series' steps of the tile.
    fn play(&mut self, options: &Options, tile: &Tile<L>, lane: usize) {
        let (contest, models) = (&mut self.by_lane[lane], options.models.len());
        contest.standings.admit(models);
        self.odd_rows[lane].sort_by_key(|&(step, _)| step);
        let mut odd_rows = self.odd_rows[lane].drain(..).peekable();
        let has_one_horizon = options.horizons.len() == 1;
        for (number, (sums, losses)) in self.steps[..tile.steps].iter().zip(self.losses.chunks(models)).enumerate() {
            let [rows, longest, runs] = sums.each_ref().map(|sum| f64::from(sum.lane(lane)));
            let step = Step { rows, outcomes: rows.min(1.0), longest, shows_run: has_one_horizon || runs > 0.0 };
            let time = || tile.time(lane, number).unwrap_or(i64::MIN);
            contest.advance(&self.terms, step, time, |standings| {
                for (model, [loss, rows]) in standings.models.iter_mut().zip(losses) {
                    model.open_loss += loss.lane(lane);
                    model.rows += rows.lane(lane);
                }
                while let Some((_, row)) = odd_rows.next_if(|&(step, _)| step == number) {
                    each_correction(options, tile.panel(), row, |own, rival, kind, amount| {
                        standings.correct(own, rival, kind, amount);
                    });
                }
            });
        }
    }

    /// Where each answer to its question stands, in a lane.
    pub fn evidence(&self, lane: usize) -> [Evidence; 2] {
        self.by_lane[lane].evidence(&self.terms)
    }

    /// How many periods have ended in a lane.
    pub fn periods(&self, lane: usize) -> u32 {
        self.by_lane[lane].periods.count as u32
    }

    /// In how many of those one model surely had a lower loss than its rival.
    pub fn wins(&self, lane: usize, own: usize, rival: usize) -> u32 {
        self.by_lane[lane].standings.side(own, rival).wins as u32
    }

    pub(super) fn report(
        &mut self,
        options: &Options,
        lane: usize,
        models: &mut [ModelReport],
        pairs: &mut [PairReport],
    ) {
        let contest = &mut self.by_lane[lane];
        contest.standings.admit(options.models.len());
        let bets = contest.bets(&self.terms);
        bets.report_models(&contest.standings, options.alpha, models);
        bets.report_pairs(&contest.standings, pairs);
    }
}

impl<L: Lanes> Persist<L> for Contests<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        let zero = self.lanes.double(0.0);
        for answer in if self.question == Question::Unwatched { 0..0 } else { 0..2 } {
            let mut peaks: Vec<_> = self.by_lane.iter_mut().map(|contest| &mut contest.peaks[answer]).collect();
            visit_across(visitor, zero, &mut peaks);
            let mut times = [0; MAX_WIDTH];
            self.by_lane.iter().zip(&mut times).for_each(|(contest, time)| *time = contest.crossed_at[answer]);
            visitor.time(&mut times);
            self.by_lane.iter_mut().zip(times).for_each(|(contest, time)| contest.crossed_at[answer] = time);
        }
        let mut by_lane: Vec<_> = self.by_lane.iter_mut().map(Contest::words).collect();
        let mut words = Vec::with_capacity(L::WIDTH);
        loop {
            words.clear();
            words.extend(by_lane.iter_mut().filter_map(Iterator::next));
            if words.is_empty() {
                return;
            }
            visit_across(visitor, zero, &mut words);
        }
    }
}

/// Visits a number of each lane as one field.
fn visit_across<L: Lanes>(visitor: &mut dyn Visitor<L>, mut field: L::Double, words: &mut [&mut f64]) {
    words.iter().enumerate().for_each(|(lane, word)| field.set_lane(lane, **word));
    visitor.double(&mut field);
    words.iter_mut().enumerate().for_each(|(lane, word)| **word = field.lane(lane));
}
