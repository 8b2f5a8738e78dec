//! What a series gives to its fleet, and what it takes: sums by cohort, and bets from the fleet's coefficients.

use std::ops::Range;

use super::layout::{Counts, EIGHTHS, Extent};
use crate::audit::Options;
use crate::audit::cells::{Chosen, Grid, RowCells, by_band};
use crate::audit::dictionary::Dictionary;
use crate::audit::measured::Excess;
use crate::audit::score::Shape;
use crate::audit::scratch::Sheet;
use crate::audit::tally::Hits;
use crate::engine::{FleetDates, Strand};
use crate::panel::{Calendar, DateSums, SparseSums};
use crate::simd::{Lanes, Mask, Real, kernel};

/// Adding this rounds a small number to a whole one, and leaves that in the lowest bits.
const ROUNDER: f32 = (3 << 22) as f32;
/// The most that a thread's accumulators take. Cohorts beyond that share them.
const ACCUMULATOR_BYTES: usize = 16 << 20;
/// A cohort with no more lanes than this is not worth an accumulator.
const FEW_LANES: i64 = 2;

/// A cohort, by its date's slot in the calendar, its origin and its stream.
type Key = (usize, i64, usize);

/// The counts of one cohort, still apart by lane.
struct Accumulator<L: Lanes> {
    key: Key,
    /// Additions since it was emptied, which bound each count.
    additions: usize,
    /// By tally.
    hits: Vec<Hits<L::Single>>,
    /// The rows among those that have no outcome. It is empty until there is one.
    missing: Vec<L::Single>,
    /// It is empty unless some claim is measured.
    excess: Vec<Excess<L::Single>>,
}

/// The rows of some claims that share a dictionary, over a strand.
pub(in crate::audit) struct Surveyed<'a, L: Lanes> {
    pub grid: &'a Grid,
    pub claims: Range<usize>,
    pub cells: &'a RowCells<L>,
    pub dictionary: &'a Dictionary<L>,
    pub sheet: &'a Sheet<L>,
}

impl<L: Lanes> Surveyed<'_, L> {
    /// Shows `each` every cell that these lanes' rows at a step are in, bands included, and the lanes that are.
    #[inline(always)]
    fn by_cell(&self, index: usize, here: Chosen<L>, mut each: impl FnMut(usize, Chosen<L>)) {
        let vectors = &self.dictionary.vectors;
        by_band::<L>(self.grid, &vectors.now(index + 1)[index * vectors.width()..], here, &mut each);
        self.cells.by_cell(self.grid, index, here, each);
    }

    /// Shows `each` every tally that these lanes' rows at a step count in, the lanes that do, and their hits.
    #[inline(always)]
    fn by_tally(&self, index: usize, here: Chosen<L>, mut each: impl FnMut(usize, Chosen<L>, Hits<L::Single>)) {
        let Self { grid, claims, sheet, .. } = self;
        self.by_cell(
            index,
            here,
            #[inline(always)]
            |cell, inside| {
                for claim in claims.clone() {
                    each(grid.tally(cell, claim), inside, sheet.hits[claim][index]);
                }
            },
        );
        if claims.start == 0 {
            let zero = sheet.live[index].splat(0.0);
            each(grid.interval_tally(), here, sheet.hits[grid.levels.len()][index]);
            each(grid.interval_tally() + 1, here, Hits::new(zero + 1.0, zero, zero));
        }
    }

    /// The same for the tallies of measured claims, and their excess.
    #[inline(always)]
    fn by_measured_tally(
        &self,
        index: usize,
        here: Chosen<L>,
        mut each: impl FnMut(usize, Chosen<L>, Excess<L::Single>),
    ) {
        for claim in self.claims.clone() {
            if let Some(&excess) = self.sheet.excess[claim].get(index) {
                self.by_cell(
                    index,
                    here,
                    #[inline(always)]
                    |cell, inside| each(self.grid.tally(cell, claim), inside, excess),
                );
            }
        }
    }
}

pub(in crate::audit) struct Survey<L: Lanes> {
    lanes: L,
    extent: Extent,
    pub fleet_dates: FleetDates<L>,
    accumulators: Vec<Option<Accumulator<L>>>,
    date_sums: DateSums,
}

impl<L: Lanes> Survey<L> {
    pub fn new(lanes: L, options: &Options, grid: &Grid) -> Self {
        Self {
            lanes,
            extent: Extent::of(options, grid),
            fleet_dates: FleetDates::new(lanes, &options.horizons),
            accumulators: Vec::new(),
            date_sums: DateSums::default(),
        }
    }

    /// Adds the hits of a strand's rows to the sums.
    pub fn add(&mut self, (calendar, stream): (&Calendar, usize), strand: &Strand<L>, rows: &Surveyed<L>) {
        let Self { lanes, extent, fleet_dates, accumulators, date_sums } = self;
        let (lanes, streams, tallies) = (*lanes, extent.streams, extent.presence() + 1);
        let room =
            (ACCUMULATOR_BYTES / (tallies * size_of::<L::Single>())).clamp(1, calendar.times.len().max(1) * streams);
        accumulators.resize_with(room, || None);
        kernel!(lanes, {
            let (zero, one) = (lanes.single(0.0), lanes.single(1.0));
            for index in 0..strand.len {
                let is_missing = zero.lt(lanes.indicator(!rows.sheet.outcomes[index].known()));
                fleet_dates.by_cohort(
                    index,
                    #[inline(always)]
                    |slot, origin, here| {
                        let key = (slot, origin, stream);
                        let place = &mut accumulators[(slot * streams + stream) % room];
                        let is_ready = place.as_ref().is_some_and(|accumulator| accumulator.key == key);
                        if !is_ready && total::<L>(one.where_else(here, zero)) <= FEW_LANES {
                            let sums = calendar.sums_of(date_sums, key);
                            return add_directly(lanes, rows, index, (here, is_missing), sums);
                        }
                        let accumulator = place.get_or_insert_with(|| Accumulator {
                            key,
                            additions: 0,
                            hits: vec![Hits::none(zero); tallies],
                            missing: Vec::new(),
                            excess: vec![[zero; 2]; rows.grid.measured().next().map_or(0, |_| tallies)],
                        });
                        if accumulator.key != key || accumulator.additions == Hits::<L::Single>::MOST {
                            accumulator.empty(lanes, calendar, date_sums);
                            accumulator.key = key;
                        }
                        accumulator.add(rows, index, here, is_missing);
                    },
                );
            }
        });
    }

    /// Adds what pooling needs besides the hits.
    pub fn add_moments(&mut self, (calendar, stream): (&Calendar, usize), steps: usize, rows: &Surveyed<L>) {
        let dictionary = rows.dictionary;
        let (lanes, extent, width) = (self.lanes, self.extent, self.extent.width);
        let (Self { fleet_dates, date_sums, .. }, mut vector) = (self, vec![lanes.single(0.0); width]);
        let products = extent.first_moment() + extent.products(rows.claims.start / rows.claims.len());
        kernel!(lanes, {
            for (index, given) in dictionary.vectors.now(steps).chunks(dictionary.vectors.width()).enumerate() {
                fleet_dates.by_cohort(
                    index,
                    #[inline(always)]
                    |slot, origin, here| {
                        for (out, value) in vector.iter_mut().zip(given) {
                            *out = ((*value * EIGHTHS + ROUNDER) - ROUNDER).where_else(here, lanes.single(0.0));
                        }
                        let mut sums = calendar.sums_of(date_sums, (slot, origin, stream)).in_order();
                        for quantile in rows.claims.clone() {
                            for (which, count) in rows.sheet.hits[quantile][index].counts().into_iter().enumerate() {
                                let first = extent.first_moment() + extent.vector(quantile, which);
                                for (entry, value) in vector.iter().enumerate() {
                                    sums.add(first + entry, total::<L>(count * *value));
                                }
                            }
                        }
                        for row in 0..width {
                            for column in 0..=row {
                                sums.add(products + row * width + column, total::<L>(vector[row] * vector[column]));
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
        (grid, cells, dictionary): (&Grid, &RowCells<L>, &Dictionary<L>),
        shape: Shape,
        bets: &mut [L::Single],
    ) {
        let (lanes, extent, each) = (self.lanes, self.extent, self.extent.prediction());
        kernel!(lanes, {
            let zero = lanes.single(0.0);
            for (index, bet) in bets.iter_mut().enumerate() {
                let vector = &dictionary.vectors.now(index + 1)[index * dictionary.vectors.width()..][..extent.width];
                self.fleet_dates.by_slot(
                    index,
                    #[inline(always)]
                    |slot, here| {
                        let start = extent.advice(slot, stream, quantile);
                        let Some(both) = advice.get(start..start + 2 * each) else { return };
                        let (mut up, mut down) = (zero, zero);
                        for (at, value) in vector.iter().enumerate() {
                            (up, down) = (up + *value * both[at], down + *value * both[each + at]);
                        }
                        cells.by_cell(
                            grid,
                            index,
                            here,
                            #[inline(always)]
                            |cell, inside| {
                                up = (up + both[extent.width + cell]).where_else(inside, up);
                                down = (down + both[each + extent.width + cell]).where_else(inside, down);
                            },
                        );
                        *bet = ((up.max(zero) + down.min(zero)) / shape.variance).where_else(here, *bet);
                    },
                );
            }
        })
    }

    /// Hands in what has been surveyed.
    pub fn finish(&mut self, calendar: &Calendar) {
        for mut accumulator in self.accumulators.drain(..).flatten() {
            accumulator.empty(self.lanes, calendar, &mut self.date_sums);
        }
        calendar.hand_in(&mut self.date_sums);
    }
}

impl<L: Lanes> Accumulator<L> {
    #[inline(always)]
    fn add(&mut self, rows: &Surveyed<L>, index: usize, here: Chosen<L>, is_missing: Chosen<L>) {
        self.additions += 1;
        rows.by_tally(
            index,
            here,
            #[inline(always)]
            |tally, inside, hits| self.hits[tally].add_where(inside, hits),
        );
        if !self.excess.is_empty() {
            rows.by_measured_tally(
                index,
                here,
                #[inline(always)]
                |tally, inside, excess| {
                    for (total, excess) in self.excess[tally].iter_mut().zip(excess) {
                        *total = (*total + excess).where_else(inside, *total);
                    }
                },
            );
        }
        if rows.sheet.lacks_outcomes && (here & is_missing).any() {
            let zero = rows.sheet.live[index].splat(0.0);
            self.missing.resize(self.hits.len(), zero);
            rows.by_tally(
                index,
                here & is_missing,
                #[inline(always)]
                |tally, inside, hits| {
                    self.missing[tally] = self.missing[tally] + hits.counts()[0].where_else(inside, zero)
                },
            );
        }
    }

    fn empty(&mut self, lanes: L, calendar: &Calendar, date_sums: &mut DateSums) {
        let mut sums = calendar.sums_of(date_sums, self.key).in_order();
        let (all_hits, missing, excess) = (&mut self.hits, &self.missing, &mut self.excess);
        kernel!(lanes, {
            let zero = lanes.single(0.0);
            for (tally, hits) in all_hits.iter_mut().enumerate() {
                let counts = std::mem::replace(hits, Hits::none(zero)).counts();
                if zero.lt(counts[0]).any() {
                    let missing = missing.get(tally).copied().unwrap_or(zero);
                    let excess = excess
                        .get_mut(tally)
                        .map_or([0; 2], |own| large_totals::<L>(std::mem::replace(own, [zero; 2])));
                    for (word, value) in (Counts { excess, ..added_up::<L>(counts, missing) }).words(tally) {
                        sums.add(word, value);
                    }
                }
            }
        });
        self.missing.clear();
        self.additions = 0;
    }
}

/// Adds the rows of a few lanes straight to their sums.
fn add_directly<L: Lanes>(
    lanes: L,
    rows: &Surveyed<L>,
    index: usize,
    (here, is_missing): (Chosen<L>, Chosen<L>),
    sums: &mut SparseSums,
) {
    kernel!(lanes, {
        let zero = lanes.single(0.0);
        rows.by_tally(
            index,
            here,
            #[inline(always)]
            |tally, inside, hits| {
                if inside.any() {
                    let counts = hits.where_else(inside, Hits::none(zero)).counts();
                    added_up::<L>(counts, counts[0].where_else(is_missing, zero)).add_to(sums, tally);
                }
            },
        );
        rows.by_measured_tally(
            index,
            here,
            #[inline(always)]
            |tally, inside, [below, at_most]| {
                let excess = large_totals::<L>([below.where_else(inside, zero), at_most.where_else(inside, zero)]);
                Counts { excess, ..Counts::default() }.add_to(sums, tally);
            },
        );
    })
}

#[inline(always)]
fn added_up<L: Lanes>([rows, below, at_most]: [L::Single; 3], missing: L::Single) -> Counts {
    Counts {
        rows: total::<L>(rows),
        below: total::<L>(below),
        at_most: total::<L>(at_most),
        missing: total::<L>(missing),
        excess: [0; 2],
    }
}

/// The sums over lanes of whole numbers that may be too large for [`total`].
#[inline(always)]
fn large_totals<L: Lanes>(excess: Excess<L::Single>) -> [i64; 2] {
    excess.map(|parts| (0..L::WIDTH).map(|lane| parts.lane(lane) as i64).sum())
}

/// The sum over lanes of small whole numbers.
#[inline(always)]
fn total<L: Lanes>(values: L::Single) -> i64 {
    let shifted = values + ROUNDER;
    (0..L::WIDTH).map(|lane| shifted.lane(lane).to_bits() as i32 - ROUNDER.to_bits() as i32).sum::<i32>().into()
}
