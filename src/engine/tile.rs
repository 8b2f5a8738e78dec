//! The next few steps of a few series, laid out one series per lane.

use super::Exchange;
use crate::Error;
use crate::panel::{Calendar, NO_ROW, Panel, Rows, SeriesRows};
use crate::simd::{Ahead, Lanes, MAX_STEPS, MAX_WIDTH, Mask, Real, Truth, kernel};

/// Numbers in a cache line.
const LINE: usize = 8;
/// Lanes with no series read as missing, which costs least.
static BLANK: [f64; MAX_STEPS] = [f64::NAN; MAX_STEPS];

/// Buffers that outlive the tiles made from them.
pub(super) struct Buffers {
    /// A run of `STEPS` values per lane, and room to start them on a cache line.
    runs: Vec<f64>,
    /// With many streams: each one's rows in the tile, as step, lane and row.
    entries: Vec<Vec<(u8, u8, u32)>>,
    /// With many streams: a run of `STEPS` rows per lane, for the current strand and for the tile's times.
    rows: Vec<u32>,
    times: Vec<u32>,
    steps: Vec<usize>,
    slots: Vec<usize>,
}

impl Buffers {
    pub fn new<L: Lanes>(streams: usize) -> Self {
        let size = L::WIDTH * L::STEPS;
        Self {
            runs: vec![f64::NAN; size + LINE],
            entries: vec![Vec::new(); streams],
            rows: vec![NO_ROW; size],
            times: vec![NO_ROW; size],
            steps: (0..L::STEPS).collect(),
            slots: Vec::new(),
        }
    }
}

/// A series in a lane, and how many of its rows have been played.
pub(super) struct Cursor<'a> {
    pub series_rows: &'a SeriesRows,
    pub played: usize,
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
    /// The rows of each lane, if there is just one stream.
    only: Option<[Rows<'a>; MAX_WIDTH]>,
    /// The first row of each lane, if the rows of every lane are consecutive.
    firsts: Option<[usize; MAX_WIDTH]>,
    /// The first of the rows that each lane is likely to read next.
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
        let (elapsed, steps) = (steps.start, steps.len());
        let mut only = (buffers.entries.len() == 1).then_some([Rows::From(0); MAX_WIDTH]);
        let (mut firsts, mut ahead, active) =
            (only.map(|_| [0; MAX_WIDTH]), [NO_ROW as usize; MAX_WIDTH], cursors.len());
        let mut clocks = [None; MAX_WIDTH];
        buffers.entries.iter_mut().for_each(Vec::clear);
        for (lane, Cursor { series_rows, played }) in cursors.iter_mut().enumerate() {
            let rows = series_rows.rows();
            if let Some(only) = &mut only {
                only[lane] = rows.skip(*played);
                clocks[lane] = series_rows.clock().map(|first| first + *played as i64);
                *played += steps;
                let (Rows::From(first), Some(firsts)) = (rows, &mut firsts) else {
                    firsts = None;
                    continue;
                };
                firsts[lane] = first + *played - steps;
                // A first cache line is mostly the last of this tile. The next block mostly has the next series.
                ahead[lane] = if *played < series_rows.len {
                    first + *played + LINE - 1
                } else {
                    first + active * series_rows.len
                };
                continue;
            }
            for step in 0..steps {
                buffers.times[lane * L::STEPS + step] = rows.get(*played) as u32;
                let time = panel.time.get(rows.get(*played));
                while *played < series_rows.len && panel.time.get(rows.get(*played)) == time {
                    let row = rows.get(*played);
                    buffers.entries[panel.stream_of(row)].push((step as u8, lane as u8, row as u32));
                    *played += 1;
                }
            }
        }
        let series = std::array::from_fn(|lane| cursors.get(lane).map_or(0, |cursor| cursor.series_rows.series));
        Self { lanes, steps, panel, elapsed, active, series, only, firsts, ahead, clocks, is_kept: true, buffers }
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
        let listed = || self.buffers.times[lane * L::STEPS + step] as usize;
        (lane < self.active)
            .then(|| self.panel.time.get(self.only.as_ref().map_or_else(listed, |only| only[lane].get(step))))
    }

    /// The time of a step in every lane, or 0 where there is no series.
    pub fn times_at(&self, step: usize) -> L::Double {
        let mut times = self.lanes.double(0.0);
        (0..L::WIDTH).for_each(|lane| times.set_lane(lane, self.time(lane, step).unwrap_or(0) as f64));
        times
    }

    /// Appends the time of each step of a lane that has a series.
    pub fn times_of(&self, lane: usize, out: &mut Vec<i64>) {
        let rows = self.only.as_ref().map_or(Rows::Listed(&self.buffers.times[lane * L::STEPS..]), |only| only[lane]);
        match self.clocks[lane] {
            Some(first) => out.extend((0..self.steps as i64).map(|step| first + step)),
            None => out.extend((0..self.steps).map(|step| self.panel.time.get(rows.get(step)))),
        }
    }

    /// The step and lane of each row of a stream, if there are several streams.
    pub fn rows_of(&self, stream: usize) -> impl Iterator<Item = (usize, usize)> {
        self.buffers.entries[stream].iter().map(|&(step, lane, _)| (step.into(), lane.into()))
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
        if self.only.is_some() {
            slots.extend(ring.take(len));
        } else {
            let has_row = entries[stream].iter().fold(0u128, |steps, entry| steps | 1 << entry.0);
            let mut position = [0; u128::BITS as usize];
            steps.clear();
            for (step, position) in position[..self.steps].iter_mut().enumerate() {
                let slot = ring.next();
                let due = if step >= open {
                    has_row >> (step - open) & 1 == 1
                } else {
                    slot.is_some_and(|slot| waiting(step, slot))
                };
                if due || has_row >> step & 1 == 1 {
                    *position = steps.len();
                    steps.push(step);
                    slots.extend(slot);
                }
            }
            len = steps.len();
            rows.chunks_mut(L::STEPS).for_each(|rows| rows[..len].fill(NO_ROW));
            for &(step, lane, row) in &entries[stream] {
                rows[usize::from(lane) * L::STEPS + position[usize::from(step)]] = row;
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
        self.ahead(column).all::<L>();
    }

    /// What the next tile is likely to read of a column.
    #[inline(always)]
    pub fn ahead(&self, column: usize) -> Ahead<'a> {
        self.tile.panel.columns[column].ahead(self.tile.ahead)
    }

    /// The same as `load`, for a caller that has work to do while it asks for what is `ahead`.
    pub fn load_only(&mut self, column: usize, out: &mut [L::Double]) {
        let Tile { panel, active, only, firsts, buffers, .. } = &mut *self.tile;
        let (column, len, mut found) = (panel.columns[column], self.len, [&BLANK[..]; MAX_WIDTH]);
        if !firsts
            .as_ref()
            .is_some_and(|firsts| column.in_place(firsts, len.next_multiple_of(LINE), &mut found[..*active]))
        {
            let Buffers { runs, rows, .. } = &mut **buffers;
            let skipped = runs.as_ptr().align_offset(LINE * size_of::<f64>()).min(LINE);
            let lanes = runs[skipped..].chunks_mut(L::STEPS).zip(rows.chunks(L::STEPS)).zip(&mut found).take(*active);
            kernel!(self.lanes, {
                for (lane, ((run, listed), found)) in lanes.enumerate() {
                    column.read(if let Some(only) = only { only[lane] } else { Rows::Listed(listed) }, &mut run[..len]);
                    *found = run;
                }
            });
        }
        self.lanes.transpose(&found, &mut out[..len]);
    }

    /// Adds each lane's number of rows to its count.
    pub fn count_rows(&self, count: &mut L::Double) {
        for (lane, rows) in self.tile.buffers.rows.chunks(L::STEPS).take(self.tile.active).enumerate() {
            let listed = rows[..self.len].iter().filter(|&&row| row != NO_ROW);
            let rows = if self.tile.only.is_some() { self.len } else { listed.count() };
            count.set_lane(lane, count.lane(lane) + rows as f64);
        }
    }

    /// Whether a lane that has a series has a row at one of these steps.
    #[inline]
    pub fn has_row(&self, lane: usize, index: usize) -> bool {
        self.tile.only.is_some() || self.tile.buffers.rows[lane * L::STEPS + index] != NO_ROW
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
        self.tile
            .only
            .map_or_else(|| self.tile.buffers.rows[lane * L::STEPS + index] as usize, |only| only[lane].get(index))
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
