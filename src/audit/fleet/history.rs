//! A fleet's hits over time, coarsely. It dates a fault for the reports, and no bet rests on it.

use serde::{Deserialize, Serialize};

use super::layout::Counts;
use super::periods::Period;
use crate::audit::cells::Grid;

/// Beyond this many blocks, the two neighbours with the fewest periods become one.
const MOST_BLOCKS: usize = 40;

/// The periods that have had rows, in blocks of about equal length.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct History(Vec<Block>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Block {
    /// The last dates of its first and last periods.
    first: i64,
    last: i64,
    periods: usize,
    /// By tally, over all horizons.
    counts: Vec<Counts>,
}

/// Some consecutive periods of a fleet.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stretch {
    /// The last date of the first.
    pub first: i64,
    /// The last date of the last.
    pub last: i64,
    /// How many they are.
    pub periods: usize,
    /// For each cell and forecast in turn: the rows bet on, over all horizons.
    pub rows: Vec<f64>,
    /// The same for how far those are too high in all, and then how far too low, in standard deviations of one row.
    pub excess: [Vec<f64>; 2],
}

impl History {
    pub fn add(&mut self, grid: &Grid, period: &Period, date: i64) {
        let (blocks, tallies) = (&mut self.0, grid.interval_tally());
        let is_full = match &blocks[..] {
            [earlier @ .., last] => earlier.iter().map(|block| block.periods).min().unwrap_or(0) <= last.periods,
            [] => true,
        };
        if is_full && blocks.len() == MOST_BLOCKS {
            let second = (1..MOST_BLOCKS).min_by_key(|&at| blocks[at - 1].periods + blocks[at].periods).unwrap_or(1);
            let next = blocks.remove(second);
            blocks[second - 1].absorb(next);
        }
        if is_full {
            blocks.push(Block { first: date, last: date, periods: 0, counts: vec![Counts::default(); tallies] });
        }
        let block = blocks.last_mut().expect("there is a block with room");
        block.last = date;
        block.periods += 1;
        for (tally, counts) in period.values().flat_map(|sums| Counts::read_all(sums, tallies)) {
            block.counts[tally] += counts;
        }
    }

    pub fn stretches(&self, grid: &Grid) -> Vec<Stretch> {
        self.0.iter().map(|block| block.stretch(grid)).collect()
    }
}

impl Block {
    fn absorb(&mut self, next: Self) {
        self.last = next.last;
        self.periods += next.periods;
        self.counts.iter_mut().zip(next.counts).for_each(|(total, counts)| *total += counts);
    }

    fn stretch(&self, grid: &Grid) -> Stretch {
        let mut stretch = Stretch {
            first: self.first,
            last: self.last,
            periods: self.periods,
            rows: Vec::new(),
            excess: [Vec::new(), Vec::new()],
        };
        for (counts, spec) in self.counts.iter().zip(grid.specs.iter().cycle()) {
            let [rows, below, at_most] = counts.settled();
            stretch.rows.push(rows);
            stretch.excess[0].push((below - rows * spec.level) / spec.deviation_of_hit);
            stretch.excess[1].push((rows * spec.level - at_most) / spec.deviation_of_hit);
        }
        stretch
    }
}
