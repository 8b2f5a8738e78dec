//! What a series gives to its fleet, and what it takes: sums by date, and bets from the fleet's coefficients.
//!
//! A row takes part only if its series' previous `h` steps are its fleet's previous `h` dates, so that nothing the
//! fleet has learned by then is later than the row's origin.
//!
//! A *cell* is the constant, a side of a number or a level of a category. For each slot and stream in turn:
//!
//! - A census has, by cell and quantile, the rows, those below and those at most equal, packed in 21 bits each.
//!   With pooling these follow: by quantile, the vector summed over each of those three sets of rows; and for each
//!   dictionary, the sum of its outer products. Vectors are in eighths.
//! - Advice has, by quantile, two predictions of the score, `up` and then `down`. Each is a coefficient for every
//!   entry of the vector, and then a term for every cell.

use std::ops::Range;

use super::Options;
use super::dictionary::{Dictionary, Encoding, numbers};
use super::score::Shape;
use super::tally::Hits;
use crate::engine::{Persist, Strand, Tile, Visitor};
use crate::panel::{Calendar, Census, Errand};
use crate::simd::{Lanes, MAX_WIDTH, Real, kernel};

const NOWHERE: usize = usize::MAX;
const DIGIT: i64 = 1 << 21;
const EIGHTHS: f32 = 8.0;

/// The sizes of a stream's part of a slot.
#[derive(Clone, Copy)]
struct Extent {
    quantiles: usize,
    cells: usize,
    /// The length of the vector, or 0 without pooling.
    width: usize,
    dictionaries: usize,
    streams: usize,
}

impl Extent {
    fn of(options: &Options) -> Self {
        Self {
            quantiles: options.quantiles.len(),
            cells: 1 + options.features.iter().map(|feature| feature.levels().unwrap_or(2)).sum::<usize>(),
            width: if options.pool { 1 + numbers(&options.features) } else { 0 },
            dictionaries: options.quantiles.len() / options.quantiles_per_dictionary(),
            streams: options.horizons.len(),
        }
    }

    fn census(self) -> usize {
        self.quantiles * (self.cells + 3 * self.width) + self.dictionaries * self.width * self.width
    }

    fn advice(self) -> usize {
        self.quantiles * 2 * (self.width + self.cells)
    }
}

/// A row that takes part.
#[derive(Clone, Copy)]
struct Seat {
    index: usize,
    lane: usize,
    slot: usize,
}

pub(super) struct Commons<L: Lanes> {
    extent: Extent,
    /// The times of as many steps before the tile as the longest horizon, and then of the tile's.
    times: Vec<[i64; MAX_WIDTH]>,
    remembered: usize,
    /// For each step of the tile and lane: its fleet's first slot, and its own.
    slots: Vec<[(usize, usize); MAX_WIDTH]>,
    seats: Vec<Seat>,
    /// For each direction and step of the strand: the row's cell, or a negative number.
    cells: Vec<Vec<L::Single>>,
    census: Census,
}

impl<L: Lanes> Commons<L> {
    pub fn new(lanes: L, options: &Options) -> Self {
        let remembered = options.horizons.iter().map(|horizon| horizon.0).max().unwrap_or(0);
        Self {
            extent: Extent::of(options),
            times: vec![[i64::MIN; MAX_WIDTH]; remembered],
            remembered,
            slots: Vec::new(),
            seats: Vec::new(),
            cells: vec![vec![lanes.single(0.0); L::STEPS]; 1 + options.features.len()],
            census: Vec::new(),
        }
    }

    /// Notes the times of a tile. With no calendar only the last few are needed.
    pub fn open(&mut self, tile: &Tile<L>) {
        let calendar = tile.calendar();
        let first = if calendar.is_some() { 0 } else { tile.steps.saturating_sub(self.remembered) };
        let mut slots = [(0, NOWHERE); MAX_WIDTH];
        self.slots.clear();
        for step in first..tile.steps {
            let mut times = [i64::MIN; MAX_WIDTH];
            for (lane, (time, slot)) in times.iter_mut().zip(&mut slots).enumerate().take(tile.active) {
                *time = tile.time(lane, step).unwrap_or(i64::MIN);
                if let Some(calendar) = calendar {
                    let (start, found) = calendar.slot(tile.series[lane], *time, slot.1.wrapping_add(1));
                    *slot = (start, found.unwrap_or(NOWHERE));
                }
            }
            self.times.push(times);
            self.slots.extend(calendar.map(|_| slots));
        }
    }

    pub fn close(&mut self) {
        self.times.drain(..self.times.len() - self.remembered);
    }

    /// Finds the rows of a strand that take part, and their cells. `values` is working space.
    pub fn seat(
        &mut self,
        calendar: &Calendar,
        (options, stream): (&Options, usize),
        strand: &mut Strand<L>,
        dictionary: &Dictionary<L>,
        values: &mut [L::Double],
    ) {
        let (lanes, horizon) = (strand.lanes, options.horizons[stream].0);
        let (vectors, width) = (dictionary.vectors.now(strand.len), dictionary.vectors.width());
        self.seats.clear();
        for (index, &step) in strand.steps().iter().enumerate() {
            let origins = &self.times[self.remembered + step - horizon];
            for (lane, &(start, slot)) in self.slots[step][..L::WIDTH].iter().enumerate() {
                let is_known =
                    slot != NOWHERE && slot >= start + horizon && calendar.times[slot - horizon] <= origins[lane];
                if is_known && vectors[index * width].lane(lane) > 0.0 {
                    self.seats.push(Seat { index, lane, slot });
                }
            }
        }
        let mut first = 1;
        for ((feature, encoding), cells) in
            options.features.iter().zip(dictionary.encodings()).zip(&mut self.cells[1..])
        {
            let (count, cells) = (feature.levels().unwrap_or(2), &mut cells[..strand.len]);
            if let (Some(column), Encoding::Category(_)) = (feature.column(), encoding) {
                strand.load(column, values);
            }
            let values = &*values;
            kernel!(lanes, {
                let (zero, none, first) = (lanes.single(0.0), lanes.single(-1.0), lanes.single(first as f32));
                for (index, cell) in cells.iter_mut().enumerate() {
                    *cell = if let Encoding::Number(position, _) = encoding {
                        let value = vectors[index * width + position];
                        (first + 1.0).where_else(zero.lt(value), first.where_else(value.lt(zero), none))
                    } else {
                        let (code, last) = (lanes.narrow(values[index]), lanes.single(count as f32 - 1.0));
                        (first + code.where_else(code.lt(last), last)).where_else(zero.le(code), none)
                    };
                }
            });
            first += count;
        }
    }

    /// Adds the seated rows of some quantiles, which share this dictionary, to the census.
    pub fn survey(
        &mut self,
        (calendar, stream): (&Calendar, usize),
        quantiles: Range<usize>,
        dictionary: &Dictionary<L>,
        hits: &[Vec<Hits<L::Single>>],
    ) {
        let (extent, width) = (self.extent, self.extent.width);
        let (mut packed, mut vector) = (vec![0; quantiles.len()], vec![0; width]);
        self.census.resize(calendar.times.len(), None);
        for &Seat { index, lane, slot } in &self.seats {
            let sums = self.census[slot].get_or_insert_with(|| vec![0; extent.streams * extent.census()].into());
            let (counts, moments) = sums[stream * extent.census()..].split_at_mut(extent.quantiles * extent.cells);
            for (packed, hits) in packed.iter_mut().zip(&hits[quantiles.clone()]) {
                let [rows, below, at_most] = hits[index].of_lane(lane);
                *packed = rows + (below + at_most * DIGIT) * DIGIT;
            }
            for cell in self.cells.iter().map(|cells| cells[index].lane(lane) as i32).filter(|&cell| cell >= 0) {
                add(&mut counts[cell as usize * extent.quantiles + quantiles.start..], &packed, 1);
            }
            if width > 0 {
                let given = &dictionary.vectors.now(index + 1)[index * dictionary.vectors.width()..];
                vector
                    .iter_mut()
                    .zip(given)
                    .for_each(|(out, value)| *out = (value.lane(lane) * EIGHTHS).round_ties_even() as i64);
                let (sides, squares) = moments.split_at_mut(extent.quantiles * 3 * width);
                for quantile in quantiles.clone() {
                    let sides = sides[quantile * 3 * width..].chunks_mut(width);
                    sides.zip(hits[quantile][index].of_lane(lane)).for_each(|(sums, count)| add(sums, &vector, count));
                }
                let squares = squares[quantiles.start / quantiles.len() * width * width..].chunks_mut(width);
                squares.zip(&vector).for_each(|(sums, &value)| add(sums, &vector, value));
            }
        }
    }

    /// The pooled bets on one quantile of the seated rows: Kelly's, on what both predictions agree is an edge.
    pub fn advise(
        &self,
        advice: &[f32],
        (stream, quantile): (usize, usize),
        dictionary: &Dictionary<L>,
        shape: Shape,
        bets: &mut [L::Single],
    ) {
        let (extent, each) = (self.extent, self.extent.width + self.extent.cells);
        for &Seat { index, lane, slot } in &self.seats {
            let start = (slot * extent.streams + stream) * extent.advice() + quantile * 2 * each;
            let Some(both) = advice.get(start..start + 2 * each) else { continue };
            let vector = &dictionary.vectors.now(index + 1)[index * dictionary.vectors.width()..];
            let [up, down] = [&both[..each], &both[each..]].map(|one| {
                let (slopes, terms) = one.split_at(extent.width);
                let linear: f32 = slopes.iter().zip(vector).map(|(slope, value)| slope * value.lane(lane)).sum();
                let cells = self.cells.iter().map(|cells| cells[index].lane(lane) as i32).filter(|&cell| cell >= 0);
                linear + cells.map(|cell| terms[cell as usize]).sum::<f32>()
            });
            bets[index].set_lane(lane, (up.max(0.0) + down.min(0.0)) / shape.variance);
        }
    }

    /// Hands in what has been surveyed.
    pub fn finish(&mut self, calendar: &Calendar) {
        let Errand::Survey(total) = calendar.errand else { return };
        let mut total = total.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        total.resize(calendar.times.len(), None);
        for (total, own) in total.iter_mut().zip(self.census.drain(..)) {
            match (total, own) {
                (Some(total), Some(own)) => add(total, &own, 1),
                (total, own) => *total = total.take().or(own),
            }
        }
    }
}

#[inline(always)]
fn add(sums: &mut [i64], values: &[i64], times: i64) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * times);
}

impl<L: Lanes> Persist<L> for Commons<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.times.iter_mut().for_each(|time| visitor.time(time));
    }
}
