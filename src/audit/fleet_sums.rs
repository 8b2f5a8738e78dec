//! What a series gives to its fleet, and what it takes: sums by date, and bets from the fleet's coefficients.
//!
//! A *cell* is the constant, a side of a number or a level of a category. For each slot and stream in turn:
//!
//! - The sums have, by cell and quantile, the rows, those below, those at most equal, and those with no outcome, which
//!   count as ties in the other three. They are packed in 16 bits each. With pooling these follow: by quantile, the
//!   vector summed over each of the first three sets of rows; and for each dictionary, the sum of its outer products.
//!   Vectors are in eighths.
//! - Advice has, by quantile, two predictions of the score, `up` and then `down`. Each is a coefficient for every
//!   entry of the vector, and then a term for every cell.

use std::ops::Range;

use super::dictionary::{Dictionary, Encoding, numbers};
use super::score::Shape;
use super::scratch::Sheet;
use super::tally::Hits;
use super::{Feature, Options};
use crate::engine::{FleetDates, Strand};
use crate::panel::{Calendar, DateSums};
use crate::simd::{Lanes, Mask, Real, kernel};

const DIGIT: usize = 16;
/// Adding this rounds a small number to a whole one, and leaves that in the lowest bits.
const ROUNDER: f32 = (3 << 22) as f32;
/// The most that a thread's accumulators take. Slots beyond that share them.
const ACCUMULATOR_BYTES: usize = 8 << 20;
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
            cells: 1 + options.features.iter().map(Feature::conditions).sum::<usize>(),
            width: if options.pool { 1 + numbers(&options.features) } else { 0 },
            dictionaries: options.quantiles.len() / options.quantiles_per_dictionary(),
            streams: options.horizons.len(),
        }
    }

    fn date_sums(self) -> usize {
        self.quantiles * (self.cells + 3 * self.width) + self.dictionaries * self.width * self.width
    }

    fn sums(self, date_sums: &mut DateSums, slot: usize, stream: usize) -> &mut [i64] {
        let sums = date_sums[slot].get_or_insert_with(|| vec![0; self.streams * self.date_sums()].into());
        &mut sums[stream * self.date_sums()..][..self.date_sums()]
    }

    fn advice(self) -> usize {
        self.quantiles * 2 * (self.width + self.cells)
    }
}

/// Counts that are still apart by lane, for one stream of one slot.
struct Accumulator<L: Lanes> {
    slot: usize,
    stream: usize,
    /// Additions since it was emptied, which bound each count.
    additions: usize,
    /// By cell and quantile.
    hits: Vec<Hits<L::Single>>,
    /// The rows among those that have no outcome. It is empty until there is one.
    missing: Vec<L::Single>,
}

pub(super) struct FleetSums<L: Lanes> {
    lanes: L,
    extent: Extent,
    pub fleet_dates: FleetDates<L>,
    /// For each direction: its cells, and the cell of each step of the strand or a negative number.
    cells: Vec<(Range<usize>, Vec<L::Single>)>,
    accumulators: Vec<Option<Accumulator<L>>>,
    date_sums: DateSums,
}

impl<L: Lanes> FleetSums<L> {
    pub fn new(lanes: L, options: &Options) -> Self {
        let (blank, mut end) = (vec![lanes.single(0.0); L::STEPS], 0);
        let counts = [1].into_iter().chain(options.features.iter().map(Feature::conditions));
        let direction = |count| {
            end += count;
            (end - count..end, blank.clone())
        };
        Self {
            lanes,
            extent: Extent::of(options),
            cells: counts.map(direction).collect(),
            fleet_dates: FleetDates::new(lanes, &options.horizons),
            accumulators: Vec::new(),
            date_sums: Vec::new(),
        }
    }

    /// Finds the cells of a strand's rows. `values` is working space.
    pub fn sort(
        &mut self,
        options: &Options,
        strand: &mut Strand<L>,
        dictionary: &Dictionary<L>,
        values: &mut [L::Double],
    ) {
        let (lanes, vectors, width) = (strand.lanes, dictionary.vectors.now(strand.len), dictionary.vectors.width());
        for ((feature, encoding), (own, cells)) in
            options.features.iter().zip(dictionary.encodings()).zip(&mut self.cells[1..])
        {
            let (first, count, cells) = (own.start, own.len(), &mut cells[..strand.len]);
            if let (Some(column), Encoding::Category(_)) = (feature.column(), encoding) {
                strand.load(column, values);
            }
            let values = &*values;
            kernel!(lanes, {
                let (zero, none, first) = (lanes.single(0.0), lanes.single(-1.0), lanes.single(first as f32));
                for (index, cell) in cells.iter_mut().enumerate() {
                    *cell = if let Encoding::Number(position) = encoding {
                        let value = vectors[index * width + position];
                        (first + 1.0).where_else(zero.lt(value), first.where_else(value.lt(zero), none))
                    } else {
                        let (code, last) = (lanes.narrow(values[index]), lanes.single(count as f32 - 1.0));
                        (first + code.where_else(code.lt(last), last)).where_else(zero.le(code), none)
                    };
                }
            });
        }
    }

    /// Adds the fleet's rows of some quantiles, which share this dictionary, to the sums.
    pub fn survey(
        &mut self,
        (calendar, stream): (&Calendar, usize),
        strand: &Strand<L>,
        quantiles: Range<usize>,
        dictionary: &Dictionary<L>,
        sheet: &Sheet<L>,
    ) {
        let (lanes, extent, own) = (strand.lanes, self.extent, &sheet.hits[quantiles.clone()]);
        let room = (ACCUMULATOR_BYTES / (extent.cells * extent.quantiles * size_of::<L::Single>())).max(1);
        self.accumulators.resize_with(room.min(calendar.times.len() * extent.streams), || None);
        self.date_sums.resize(calendar.times.len(), None);
        let (Self { fleet_dates, cells, accumulators, date_sums, .. }, first) = (&mut *self, quantiles.start);
        kernel!(lanes, {
            let zero = lanes.single(0.0);
            for index in 0..strand.len {
                fleet_dates.by_slot(
                    index,
                    #[inline(always)]
                    |slot, here| {
                        let room = accumulators.len();
                        let accumulator =
                            accumulators[(slot * extent.streams + stream) % room].get_or_insert_with(|| Accumulator {
                                slot,
                                stream,
                                additions: 0,
                                hits: vec![Hits::none(zero); extent.cells * extent.quantiles],
                                missing: Vec::new(),
                            });
                        if (accumulator.slot, accumulator.stream) != (slot, stream)
                            || accumulator.additions == Hits::<L::Single>::MOST
                        {
                            accumulator.empty(lanes, extent, date_sums);
                            (accumulator.slot, accumulator.stream) = (slot, stream);
                        }
                        accumulator.additions += 1;
                        for (range, cells) in cells.iter() {
                            for cell in range.clone() {
                                let inside = here & cells[index].eq(zero + cell as i32 as f32);
                                if range.len() <= 2 || inside.any() {
                                    for (sum, hits) in
                                        accumulator.hits[cell * extent.quantiles + first..].iter_mut().zip(own)
                                    {
                                        sum.add_where(inside, hits[index]);
                                    }
                                }
                            }
                        }
                        if sheet.lacks_outcomes {
                            let is_missing = here & zero.lt(lanes.indicator(!sheet.outcomes[index].known()));
                            if is_missing.any() {
                                accumulator.add_missing(is_missing, cells, index, (first, own), extent);
                            }
                        }
                    },
                );
            }
        });
        if extent.width > 0 {
            self.moments(stream, strand.len, quantiles, dictionary, &sheet.hits);
        }
    }

    /// Adds what pooling needs besides the counts.
    fn moments(
        &mut self,
        stream: usize,
        steps: usize,
        quantiles: Range<usize>,
        dictionary: &Dictionary<L>,
        hits: &[Vec<Hits<L::Single>>],
    ) {
        let (lanes, extent, width) = (self.lanes, self.extent, self.extent.width);
        let (Self { fleet_dates, date_sums, .. }, mut vector) = (self, vec![lanes.single(0.0); width]);
        kernel!(lanes, {
            for (index, given) in dictionary.vectors.now(steps).chunks(dictionary.vectors.width()).enumerate() {
                fleet_dates.by_slot(
                    index,
                    #[inline(always)]
                    |slot, here| {
                        for (out, value) in vector.iter_mut().zip(given) {
                            *out = ((*value * EIGHTHS + ROUNDER) - ROUNDER).where_else(here, lanes.single(0.0));
                        }
                        let moments = &mut extent.sums(date_sums, slot, stream)[extent.quantiles * extent.cells..];
                        let (sides, squares) = moments.split_at_mut(extent.quantiles * 3 * width);
                        for quantile in quantiles.clone() {
                            for (side, count) in hits[quantile][index].counts().into_iter().enumerate() {
                                for (sum, value) in sides[(quantile * 3 + side) * width..].iter_mut().zip(&vector) {
                                    *sum += total::<L>(count * *value);
                                }
                            }
                        }
                        let squares = &mut squares[quantiles.start / quantiles.len() * width * width..];
                        for row in 0..width {
                            for column in 0..=row {
                                squares[row * width + column] += total::<L>(vector[row] * vector[column]);
                                squares[column * width + row] = squares[row * width + column];
                            }
                        }
                    },
                );
            }
        })
    }

    /// The pooled bets on one quantile of the fleet's rows: Kelly's, on what both predictions agree is an edge.
    pub fn advise(
        &self,
        advice: &[f32],
        (stream, quantile): (usize, usize),
        dictionary: &Dictionary<L>,
        shape: Shape,
        bets: &mut [L::Single],
    ) {
        let (lanes, extent, each) = (self.lanes, self.extent, self.extent.width + self.extent.cells);
        kernel!(lanes, {
            let zero = lanes.single(0.0);
            for (index, bet) in bets.iter_mut().enumerate() {
                let vector = &dictionary.vectors.now(index + 1)[index * dictionary.vectors.width()..][..extent.width];
                self.fleet_dates.by_slot(
                    index,
                    #[inline(always)]
                    |slot, here| {
                        let start = (slot * extent.streams + stream) * extent.advice() + quantile * 2 * each;
                        let Some(both) = advice.get(start..start + 2 * each) else { return };
                        let (mut up, mut down) = (zero, zero);
                        for (at, value) in vector.iter().enumerate() {
                            (up, down) = (up + *value * both[at], down + *value * both[each + at]);
                        }
                        for (range, cells) in &self.cells {
                            for cell in range.clone() {
                                let (inside, at) = (cells[index].eq(zero + cell as i32 as f32), extent.width + cell);
                                up = (up + both[at]).where_else(inside, up);
                                down = (down + both[each + at]).where_else(inside, down);
                            }
                        }
                        *bet = ((up.max(zero) + down.min(zero)) / shape.variance).where_else(here, *bet);
                    },
                );
            }
        })
    }

    /// Hands in what has been surveyed.
    pub fn finish(&mut self, calendar: &Calendar) {
        for mut accumulator in self.accumulators.drain(..).flatten() {
            accumulator.empty(self.lanes, self.extent, &mut self.date_sums);
        }
        calendar.hand_in(&mut self.date_sums);
    }
}

impl<L: Lanes> Accumulator<L> {
    /// Counts the rows of step `index` that have no outcome, for the quantiles from number `first` on.
    #[inline(always)]
    fn add_missing(
        &mut self,
        is_missing: <L::Single as Real<f32>>::Mask,
        directions: &[(Range<usize>, Vec<L::Single>)],
        index: usize,
        (first, hits): (usize, &[Vec<Hits<L::Single>>]),
        extent: Extent,
    ) {
        let zero = directions[0].1[index].splat(0.0);
        self.missing.resize(self.hits.len(), zero);
        for (range, cells) in directions {
            for cell in range.clone() {
                let inside = is_missing & cells[index].eq(zero + cell as i32 as f32);
                for (sum, hits) in self.missing[cell * extent.quantiles + first..].iter_mut().zip(hits) {
                    *sum = *sum + hits[index].counts()[0].where_else(inside, zero);
                }
            }
        }
    }

    #[inline(always)]
    fn empty(&mut self, lanes: L, extent: Extent, date_sums: &mut DateSums) {
        let (sums, all) = (extent.sums(date_sums, self.slot, self.stream), &mut self.hits);
        let missing = &mut self.missing;
        kernel!(lanes, {
            for (sum, missing) in sums.iter_mut().zip(missing.drain(..)) {
                *sum += total::<L>(missing) << (DIGIT * 3);
            }
            for (sum, hits) in sums.iter_mut().zip(all) {
                for (place, counts) in hits.counts().iter().enumerate() {
                    *sum += total::<L>(*counts) << (DIGIT * place);
                }
                *hits = Hits::none(lanes.single(0.0));
            }
        });
        self.additions = 0;
    }
}

/// The sum over lanes of small whole numbers.
#[inline(always)]
fn total<L: Lanes>(values: L::Single) -> i64 {
    let shifted = values + ROUNDER;
    (0..L::WIDTH).map(|lane| shifted.lane(lane).to_bits() as i32 - ROUNDER.to_bits() as i32).sum::<i32>().into()
}
