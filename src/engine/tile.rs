//! The next few steps of a few series, laid out one series per lane.

use crate::panel::{Course, NO_ROW, Panel, Rows};
use crate::simd::{Lanes, kernel};

/// Numbers in a cache line.
const LINE: usize = 8;

/// Buffers that outlive the tiles made from them.
pub(super) struct Buffers {
    /// A run of `STEPS` values per lane, and room to start them on a cache line.
    runs: Vec<f64>,
    /// With many horizons: a run of `STEPS` rows per stream and lane, and a last set with a row for each time.
    table: Vec<u32>,
}

impl Buffers {
    pub fn new<L: Lanes>(streams: usize) -> Self {
        let size = L::WIDTH * L::STEPS;
        Self { runs: vec![f64::NAN; size + LINE], table: vec![NO_ROW; (streams + 1) * size] }
    }

    /// Lanes with no series read as missing, which costs least.
    pub fn blank(&mut self) {
        self.runs.fill(f64::NAN);
    }
}

/// A series in a lane, and how many of its rows have been played.
pub(super) struct Cursor<'a> {
    pub course: &'a Course,
    pub played: usize,
}

/// A step is one time of a series. A stream is the rows of one horizon, at most one per step.
pub(crate) struct Tile<'a, L> {
    pub lanes: L,
    pub steps: usize,
    pub panel: &'a Panel<'a>,
    /// Lanes in use. They come first.
    pub active: usize,
    /// Rows by stream, then lane. The last set of lanes gives the times.
    rows: Vec<Rows<'a>>,
    runs: &'a mut [f64],
}

impl<'a, L: Lanes> Tile<'a, L> {
    /// Takes the next `steps` steps from each cursor.
    pub(super) fn take<'c: 'a>(
        lanes: L,
        panel: &'a Panel<'a>,
        cursors: &mut [Cursor<'c>],
        steps: usize,
        buffers: &'a mut Buffers,
    ) -> Self {
        let Buffers { runs, table } = buffers;
        let (active, skipped) =
            (cursors.len(), runs.as_ptr().align_offset(LINE * size_of::<f64>()).min(LINE));
        let runs = &mut runs[skipped..];
        let rows = if panel.horizon.is_none() {
            let rows = cursors.iter().map(|cursor| cursor.course.rows().skip(cursor.played)).collect();
            cursors.iter_mut().for_each(|cursor| cursor.played += steps);
            rows
        } else {
            let sets = table.len() / (L::WIDTH * L::STEPS);
            let table = &mut table[..sets * active * steps];
            table.fill(NO_ROW);
            for (lane, Cursor { course, played }) in cursors.iter_mut().enumerate() {
                let rows = course.rows();
                for step in 0..steps {
                    let place = |set: usize| (set * active + lane) * steps + step;
                    table[place(sets - 1)] = rows.get(*played) as u32;
                    let time = panel.time.get(rows.get(*played));
                    while *played < course.len && panel.time.get(rows.get(*played)) == time {
                        let row = rows.get(*played);
                        table[place(panel.stream_of(row))] = row as u32;
                        *played += 1;
                    }
                }
            }
            table.chunks(steps).map(Rows::Listed).collect()
        };
        Self { lanes, steps, panel, active, rows, runs }
    }

    /// Reads a column of one stream into `out[..steps]`, with NaN where the stream has no row.
    pub fn load(&mut self, stream: usize, column: usize, out: &mut [L::Double]) {
        let (column, steps, runs) = (self.panel.columns[column], self.steps, &mut *self.runs);
        let rows = &self.rows[stream * self.active..][..self.active];
        kernel!(self.lanes, {
            for (rows, run) in rows.iter().zip(runs.chunks_mut(L::STEPS)) {
                column.read(*rows, &mut run[..steps]);
            }
        });
        self.lanes.transpose(self.runs, &mut out[..self.steps]);
    }

    /// How many rows a stream has in a lane.
    pub fn count(&self, stream: usize, lane: usize) -> usize {
        match self.rows[stream * self.active + lane] {
            Rows::From(_) => self.steps,
            Rows::Listed(rows) => rows[..self.steps].iter().filter(|&&row| row != NO_ROW).count(),
        }
    }

    pub fn time(&self, lane: usize, step: usize) -> i64 {
        self.panel.time.get(self.rows[self.rows.len() - self.active + lane].get(step))
    }
}
