//! The next few steps of a few series, laid out one series per lane.

use super::Exchange;
use crate::Error;
use crate::panel::{Calendar, NO_ROW, Panel, Rows, SeriesRows, Turn};
use crate::simd::{Ahead, Bits, Lanes, MAX_STEPS, MAX_WIDTH, Mask, Real, Truth, kernel};

/// Numbers in a cache line.
const LINE: usize = 8;
/// Lanes with no series read as missing, which costs least.
static BLANK: [f64; MAX_STEPS] = [f64::NAN; MAX_STEPS];

/// A row that some lanes have at the same step, and at the same position among their rows of the tile.
#[derive(Clone, Copy)]
struct Entry {
    step: u8,
    /// A bit for each lane.
    lanes: u16,
    position: u32,
}

/// Buffers that outlive the tiles made from them.
pub(super) struct Buffers {
    /// With one stream: a run of values per lane, and room to start them on a cache line.
    runs: Vec<f64>,
    /// With many streams: each one's rows in the tile.
    entries: Vec<Vec<Entry>>,
    /// With many streams: the row of each lane, at each step of the current strand.
    rows: Vec<u32>,
    /// With many streams: for each lane that has no clock, some row of each step of the tile.
    times: Vec<u32>,
    steps: Vec<usize>,
    slots: Vec<usize>,
}

impl Buffers {
    pub fn new<L: Lanes>(streams: usize) -> Self {
        let size = L::WIDTH * MAX_STEPS;
        Self {
            runs: vec![f64::NAN; L::WIDTH * L::USUAL_STEPS + LINE],
            entries: vec![Vec::new(); streams],
            rows: vec![NO_ROW; size],
            times: vec![NO_ROW; size],
            steps: (0..MAX_STEPS).collect(),
            slots: Vec::new(),
        }
    }
}

/// A series in a lane, and how many of its rows and steps have been played.
pub(super) struct Cursor<'a> {
    pub series_rows: &'a SeriesRows,
    pub played: usize,
    steps_played: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(series_rows: &'a SeriesRows) -> Self {
        Self { series_rows, played: 0, steps_played: 0 }
    }

    fn turns(&self) -> &'a [Turn] {
        &self.series_rows.turns()[self.played..]
    }
}

/// A step is one time of a series. A stream is the rows of one horizon, at most one per step.
pub(crate) struct Tile<'a, L> {
    pub lanes: L,
    pub steps: usize,
    panel: &'a Panel<'a>,
    /// Steps that the block played before this tile.
    elapsed: usize,
    /// Lanes in use. They come first.
    pub active: usize,
    /// The series in each.
    pub series: [usize; MAX_WIDTH],
    /// The rows of each lane, from its first in the tile.
    rows: [Rows<'a>; MAX_WIDTH],
    has_one_stream: bool,
    /// The first row of each lane, if there is one stream and the rows of every lane are consecutive.
    firsts: Option<[usize; MAX_WIDTH]>,
    /// In that case, the first of the rows that each lane is likely to read next.
    ahead: [usize; MAX_WIDTH],
    /// The time of each lane's first step, if the rest follow tick by tick and so need not be read.
    clocks: [Option<i64>; MAX_WIDTH],
    /// Whether the block's state is going to be saved.
    pub is_kept: bool,
    buffers: &'a mut Buffers,
}

impl<'a, L: Lanes> Tile<'a, L> {
    /// Takes the next `steps` steps from each cursor.
    pub(super) fn take<'c: 'a>(
        lanes: L,
        panel: &'a Panel<'a>,
        cursors: &mut [Cursor<'c>],
        steps: std::ops::Range<usize>,
        buffers: &'a mut Buffers,
    ) -> Self {
        let mut tile = Self {
            lanes,
            steps: steps.len(),
            panel,
            elapsed: steps.start,
            active: cursors.len(),
            series: [0; MAX_WIDTH],
            rows: [Rows::From(0); MAX_WIDTH],
            has_one_stream: buffers.entries.len() == 1,
            firsts: None,
            ahead: [NO_ROW as usize; MAX_WIDTH],
            clocks: [None; MAX_WIDTH],
            is_kept: true,
            buffers,
        };
        for (lane, cursor) in cursors.iter_mut().enumerate() {
            tile.series[lane] = cursor.series_rows.series;
            tile.rows[lane] = cursor.series_rows.rows().skip(cursor.played);
            tile.clocks[lane] = cursor.series_rows.clock().map(|first| first + cursor.steps_played as i64);
            cursor.steps_played += tile.steps;
        }
        if tile.has_one_stream {
            tile.take_one_stream(cursors);
        } else {
            tile.take_streams(cursors);
        }
        tile
    }

    fn take_one_stream(&mut self, cursors: &mut [Cursor]) {
        self.firsts = Some([0; MAX_WIDTH]);
        for (lane, Cursor { series_rows, played, .. }) in cursors.iter_mut().enumerate() {
            *played += self.steps;
            let (Rows::From(first), Some(firsts)) = (series_rows.rows(), &mut self.firsts) else {
                self.firsts = None;
                continue;
            };
            firsts[lane] = first + *played - self.steps;
            // A first cache line is mostly the last of this tile. The next block mostly has the next series.
            self.ahead[lane] = if *played < series_rows.len {
                first + *played + LINE - 1
            } else {
                first + self.active * series_rows.len
            };
        }
    }

    /// Deals the rows into streams, once for all the lanes that share their turns.
    fn take_streams(&mut self, cursors: &mut [Cursor]) {
        let Buffers { entries, times, .. } = self.buffers;
        entries.iter_mut().for_each(Vec::clear);
        let mut waiting = (1 << self.active) - 1;
        while let Some(leader) = Bits(waiting).next() {
            let turns = cursors[leader].turns();
            let is_alike = |&lane: &usize| std::ptr::eq(cursors[lane].turns(), turns);
            let alike = Bits(waiting).filter(is_alike).fold(0, |lanes, lane| lanes | 1 << lane);
            let unclocked = Bits(alike).filter(|&lane| self.clocks[lane].is_none());
            let unclocked = unclocked.fold(0, |lanes, lane| lanes | 1 << lane);
            let (mut step, mut position) = (0, 0);
            while step < self.steps {
                let Turn { stream, ends_step } = turns[position];
                let entry = Entry { step: step as u8, lanes: alike as u16, position: position as u32 };
                entries[usize::from(stream)].push(entry);
                if ends_step {
                    for lane in Bits(unclocked) {
                        times[lane * MAX_STEPS + step] = self.rows[lane].get(position) as u32;
                    }
                    step += 1;
                }
                position += 1;
            }
            Bits(alike).for_each(|lane| cursors[lane].played += position);
            waiting &= !alike;
        }
    }

    /// Some row of each step, for a lane that has a series and no clock.
    fn rows_by_step(&self, lane: usize) -> Rows<'_> {
        if self.has_one_stream { self.rows[lane] } else { Rows::Listed(&self.buffers.times[lane * MAX_STEPS..]) }
    }

    pub fn panel(&self) -> &'a Panel<'a> {
        self.panel
    }

    pub fn calendar(&self) -> Option<Calendar<'a>> {
        self.panel.calendar
    }

    /// The time of a step, if the lane has a series.
    pub fn time(&self, lane: usize, step: usize) -> Option<i64> {
        if let Some(first) = self.clocks[lane] {
            return Some(first + step as i64);
        }
        (lane < self.active).then(|| self.panel.time.get(self.rows_by_step(lane).get(step)))
    }

    /// The time of a step in every lane, or 0 where there is no series.
    pub fn times_at(&self, step: usize) -> L::Double {
        let mut times = self.lanes.double(0.0);
        (0..L::WIDTH).for_each(|lane| times.set_lane(lane, self.time(lane, step).unwrap_or(0) as f64));
        times
    }

    /// Appends the time of each step of a lane that has a series.
    pub fn times_of(&self, lane: usize, out: &mut Vec<i64>) {
        let rows = self.rows_by_step(lane);
        match self.clocks[lane] {
            Some(first) => out.extend((0..self.steps as i64).map(|step| first + step)),
            None => out.extend((0..self.steps).map(|step| self.panel.time.get(rows.get(step)))),
        }
    }

    /// The step and lane of each row of a stream, if there are several streams.
    pub fn rows_of(&self, stream: usize) -> impl Iterator<Item = (usize, usize)> {
        self.buffers.entries[stream]
            .iter()
            .flat_map(|entry| Bits(entry.lanes.into()).map(|lane| (entry.step.into(), lane)))
    }

    /// The steps at which a stream has a row in some lane, or an earlier row falls due.
    ///
    /// `waiting` says whether an earlier row falls due at a step, given also its slot. Skipping all other steps keeps the
    /// cost in proportion to the rows when each time has only a few of the horizons.
    pub fn strand(
        &mut self,
        stream: usize,
        horizon: usize,
        waiting: impl Fn(usize, usize) -> bool,
    ) -> Strand<'_, 'a, L> {
        let Buffers { entries, rows, steps, slots, .. } = self.buffers;
        let (open, mut len) = (horizon - 1, self.steps);
        let first_slot = self.elapsed.checked_rem(open).unwrap_or(0);
        let mut ring = (first_slot..open).chain((0..open).cycle());
        slots.clear();
        if self.has_one_stream {
            slots.extend(ring.take(len));
        } else {
            let has_row = entries[stream].iter().fold(0u128, |steps, entry| steps | 1 << entry.step);
            let mut indexes = [0; MAX_STEPS];
            steps.clear();
            for (step, index) in indexes[..self.steps].iter_mut().enumerate() {
                let slot = ring.next();
                let due = if step >= open {
                    has_row >> (step - open) & 1 == 1
                } else {
                    slot.is_some_and(|slot| waiting(step, slot))
                };
                if due || has_row >> step & 1 == 1 {
                    *index = steps.len() as u8;
                    steps.push(step);
                    slots.extend(slot);
                }
            }
            len = steps.len();
            rows[..len * L::WIDTH].fill(NO_ROW);
            for entry in &entries[stream] {
                let rows = &mut rows[usize::from(indexes[usize::from(entry.step)]) * L::WIDTH..];
                for lane in Bits(entry.lanes.into()) {
                    rows[lane] = self.rows[lane].get(entry.position as usize) as u32;
                }
            }
        }
        Strand { lanes: self.lanes, len, exchanges: &[], tile: self }
    }
}

/// The steps of a tile that matter to one stream.
pub(crate) struct Strand<'t, 'a, L: Lanes> {
    pub lanes: L,
    pub len: usize,
    /// What the stream's queue does at each step. There are none if it has no queue.
    pub exchanges: &'t [Exchange<L::Single>],
    tile: &'t mut Tile<'a, L>,
}

impl<'a, L: Lanes> Strand<'_, 'a, L> {
    pub fn panel(&self) -> &Panel<'_> {
        self.tile.panel
    }

    pub fn series(&self, lane: usize) -> usize {
        self.tile.series[lane]
    }

    /// Which steps of the tile these are.
    pub fn steps(&self) -> &[usize] {
        &self.tile.buffers.steps[..self.len]
    }

    /// The slot of the stream's rings that each step uses. None at one step ahead.
    pub fn slots(&self) -> &[usize] {
        &self.tile.buffers.slots
    }

    /// Reads a column into `out[..len]`, with NaN where a lane has no row.
    pub fn load(&mut self, column: usize, out: &mut [L::Double]) {
        self.load_only(column, out);
        self.ahead(column).from::<L>(0);
    }

    /// What the next tile is likely to read of a column.
    #[inline(always)]
    pub fn ahead(&self, column: usize) -> Ahead<'a> {
        match self.tile.firsts {
            Some(_) => self.tile.panel.columns[column].ahead(self.tile.ahead),
            None => Ahead::default(),
        }
    }

    /// The same as `load`, for a caller that has work to do while it asks for what is `ahead`.
    pub fn load_only(&mut self, column: usize, out: &mut [L::Double]) {
        let Tile { panel, active, rows, firsts, buffers, has_one_stream, .. } = &mut *self.tile;
        let (column, len, mut found) = (panel.columns[column], self.len, [&BLANK[..]; MAX_WIDTH]);
        if !*has_one_stream {
            return column.gather::<L>(&buffers.rows, &mut out[..len]);
        }
        if !firsts
            .as_ref()
            .is_some_and(|firsts| column.in_place(firsts, len.next_multiple_of(LINE), &mut found[..*active]))
        {
            let skipped = buffers.runs.as_ptr().align_offset(LINE * size_of::<f64>()).min(LINE);
            let lanes = buffers.runs[skipped..].chunks_mut(L::USUAL_STEPS).zip(&rows[..*active]).zip(&mut found);
            kernel!(self.lanes, {
                for ((run, rows), found) in lanes {
                    column.read(*rows, &mut run[..len]);
                    *found = run;
                }
            });
        }
        self.lanes.transpose(&found, &mut out[..len]);
    }

    /// Adds each lane's number of rows to its count.
    pub fn count_rows(&self, count: &mut L::Double) {
        let mut counts = [self.len as u32; MAX_WIDTH];
        if !self.tile.has_one_stream {
            for rows in self.tile.buffers.rows.chunks_exact(L::WIDTH).take(self.len) {
                counts.iter_mut().zip(rows).for_each(|(count, &row)| *count -= u32::from(row == NO_ROW));
            }
        }
        for (lane, &rows) in counts[..self.tile.active].iter().enumerate() {
            count.set_lane(lane, count.lane(lane) + f64::from(rows));
        }
    }

    /// Whether a lane that has a series has a row at one of these steps.
    #[inline]
    pub fn has_row(&self, lane: usize, index: usize) -> bool {
        self.tile.has_one_stream || self.tile.buffers.rows[index * L::WIDTH + lane] != NO_ROW
    }

    /// 1 in the lanes that have a row at one of these steps, and 0 in the others.
    #[inline]
    pub fn rows_present(&self, index: usize) -> L::Single {
        let mut present = self.lanes.single(0.0);
        (0..self.tile.active).filter(|&lane| self.has_row(lane, index)).for_each(|lane| present.set_lane(lane, 1.0));
        present
    }

    /// Which row of the panel a lane has at one of these steps.
    pub fn row(&self, lane: usize, index: usize) -> usize {
        let Tile { rows, buffers, has_one_stream, .. } = &*self.tile;
        if *has_one_stream { rows[lane].get(index) } else { buffers.rows[index * L::WIDTH + lane] as usize }
    }

    /// Refuses the first row that `is_wrong`, which must be `#[inline(always)]`. See [`Error::Row`].
    #[inline(always)]
    pub fn forbid(
        &self,
        (column, problem): (Option<usize>, &'static str),
        is_wrong: impl Fn(usize) -> Truth<L>,
    ) -> Result<(), Error> {
        let lanes = self.lanes;
        kernel!(lanes, {
            for step in 0..self.len {
                if is_wrong(step).any() {
                    let marks = lanes.indicator(is_wrong(step));
                    let lane = (0..L::WIDTH).find(|&lane| marks.lane(lane) > 0.0).unwrap_or(0);
                    return Err(Error::Row { row: self.row(lane, step), column, problem });
                }
            }
            Ok(())
        })
    }

    /// The time of one of these steps, if the lane has a series.
    pub fn time(&self, lane: usize, index: usize) -> Option<i64> {
        self.tile.time(lane, self.steps()[index])
    }
}
