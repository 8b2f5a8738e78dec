//! Cells: all rows, one side of a number, or one level of a category. Runs and fleets count hits by cell.
//!
//! After those come the cells of each number's bands. Only a fleet's bets by horizon use them.

use std::ops::Range;

use super::bands::{BANDS, bands_of};
use super::claim::Spec;
use super::dictionary::{Dictionary, Encoding, numbers, pair_codes};
use super::levels::code_or_blank;
use super::test::constant_share;
use super::{Feature, Options};
use crate::engine::Strand;
use crate::simd::{Lanes, MAX_STEPS, Mask, Real, kernel};

/// The share of a fleet's bets by horizon that is on bands, if there are numbers.
const BAND_SHARE: f64 = 0.15;

/// An audit has a *tally* for each cell and claim in turn, and then one for its central interval.
#[derive(Clone, Debug)]
pub(super) struct Grid {
    /// The cells of the constant, and then of each feature.
    pub directions: Vec<Range<usize>>,
    /// The cells of the bands of each number in turn.
    pub bands: Range<usize>,
    /// By claim. The first few are the quantiles.
    pub specs: Vec<Spec>,
    pub levels: Vec<f64>,
    pub tolerance: f64,
    /// The two quantiles of the narrowest interval about the median that covers a half, or else of the widest.
    pub interval: Option<(usize, usize)>,
}

impl Grid {
    pub fn of(options: &Options) -> Self {
        let mut directions = Vec::new();
        let mut end = 0;
        for count in [1].into_iter().chain(options.features.iter().map(Feature::conditions)) {
            directions.push(end..end + count);
            end += count;
        }
        let specs: Vec<Spec> = options.specs().collect();
        let levels: Vec<f64> = specs.iter().map(|spec| spec.level).collect();
        let pairs = (0..options.quantiles.len()).zip((0..options.quantiles.len()).rev());
        let central: Vec<_> = pairs.filter(|&(low, high)| levels[low] < 0.5 && 0.5 < levels[high]).collect();
        let covers_half = central.iter().rfind(|&&(low, high)| levels[high] - levels[low] >= 0.5);
        let interval = covers_half.or(central.first()).copied();
        let bands = end..end + BANDS * numbers(&options.features);
        Self { directions, bands, specs, levels, tolerance: options.tolerance, interval }
    }

    /// The positions of the claims that are not counted.
    pub fn measured(&self) -> impl Iterator<Item = usize> {
        (0..self.specs.len()).filter(|&claim| !self.specs[claim].is_counted)
    }

    /// How many cells the directions have.
    pub fn cells(&self) -> usize {
        self.bands.start
    }

    pub fn tally(&self, cell: usize, claim: usize) -> usize {
        cell * self.levels.len() + claim
    }

    /// It counts an outcome as below if it is inside the interval, and as above if it is outside.
    pub fn interval_tally(&self) -> usize {
        self.bands.end * self.levels.len()
    }

    /// How often outcomes should fall within the central interval.
    pub fn interval_level(&self) -> Option<f64> {
        self.interval.map(|(low, high)| self.levels[high] - self.levels[low])
    }

    pub fn direction_of(&self, cell: usize) -> usize {
        self.directions.partition_point(|cells| cells.end <= cell)
    }

    /// A cell's share of wealth, when all rows have `marginal` and the features split the rest.
    pub fn share(&self, cell: usize, marginal: f64) -> f64 {
        let features = self.directions.len() - 1;
        match self.direction_of(cell) {
            0 if features == 0 => 1.0,
            0 => marginal,
            direction => (1.0 - marginal) / (features * self.directions[direction].len()) as f64,
        }
    }

    /// Each tally's share of a fleet's bets by horizon.
    pub fn tally_shares(&self) -> Vec<f64> {
        let marginal = constant_share(self.directions.len() - 1);
        let claims = self.levels.len();
        let rest = if self.bands.is_empty() { 1.0 } else { 1.0 - BAND_SHARE };
        let of_cell = |cell: usize| {
            if self.bands.contains(&cell) {
                BAND_SHARE / self.bands.len() as f64
            } else {
                rest * self.share(cell, marginal)
            }
        };
        (0..self.interval_tally()).map(|tally| of_cell(tally / claims) / claims as f64).collect()
    }
}

/// What is found for a category.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Labels {
    /// The cell of its code, which is the same in every series of a fleet.
    Cells,
    /// Its code, which a series turns into a cell of its own.
    Codes,
}

/// For each direction: the cell of each step, or a negative number.
#[derive(Clone)]
pub(super) struct RowCells<L: Lanes>(pub Vec<Vec<L::Single>>);

impl<L: Lanes> RowCells<L> {
    pub fn new(lanes: L, grid: &Grid) -> Self {
        Self(vec![vec![lanes.single(0.0); MAX_STEPS]; grid.directions.len()])
    }

    /// Finds the cells of a strand's rows. `values` is working space.
    pub fn find(
        &mut self,
        (options, grid): (&Options, &Grid),
        strand: &mut Strand<L>,
        dictionary: &Dictionary<L>,
        labels: Labels,
        values: &mut [L::Double],
    ) {
        let (lanes, vectors, width) = (strand.lanes, dictionary.vectors.now(strand.len), dictionary.vectors.width());
        let features = options.features.iter().zip(dictionary.encodings());
        for ((feature, encoding), (own, cells)) in features.zip(grid.directions.iter().zip(&mut self.0).skip(1)) {
            let (first, count, cells) = (own.start, own.len(), &mut cells[..strand.len]);
            match *feature {
                Feature::Category { column, .. } => strand.load(column, values),
                Feature::Pair { first, second } => pair_codes(lanes, (vectors, width), [first, second], values),
                _ => {}
            }
            let values = &*values;
            kernel!(lanes, {
                let (zero, none, first) = (lanes.single(0.0), lanes.single(-1.0), lanes.single(first as f32));
                for (index, cell) in cells.iter_mut().enumerate() {
                    *cell = if let Encoding::Number(position) = encoding {
                        let value = vectors[index * width + position];
                        (first + 1.0).where_else(zero.lt(value), first.where_else(value.lt(zero), none))
                    } else if labels == Labels::Codes {
                        code_or_blank(lanes, values[index])
                    } else {
                        let (code, last) = (lanes.narrow(values[index]), lanes.single(count as f32 - 1.0));
                        (first + code.where_else(code.lt(last), last)).where_else(zero.le(code), none)
                    };
                }
            });
        }
    }

    /// Shows `each` every cell that some of these lanes are in at a step, and which lanes those are.
    #[inline(always)]
    pub fn by_cell(&self, grid: &Grid, step: usize, lanes: Chosen<L>, mut each: impl FnMut(usize, Chosen<L>)) {
        for (range, cells) in grid.directions.iter().zip(&self.0) {
            for cell in range.clone() {
                let inside = lanes & cells[step].eq(cells[step].splat(cell as i32 as f32));
                if range.len() <= 2 || inside.any() {
                    each(cell, inside);
                }
            }
        }
    }
}

/// Shows `each` the cell of every band, and those of these lanes that are in it. `vector` is that of their step.
#[inline(always)]
pub(super) fn by_band<L: Lanes>(
    grid: &Grid,
    vector: &[L::Single],
    lanes: Chosen<L>,
    each: &mut impl FnMut(usize, Chosen<L>),
) {
    for (first, value) in grid.bands.clone().step_by(BANDS).zip(&vector[1..]) {
        for (cell, inside) in (first..).zip(bands_of(*value)) {
            each(cell, lanes & inside);
        }
    }
}

/// A truth value per lane of singles.
pub(super) type Chosen<L> = <<L as Lanes>::Single as Real<f32>>::Mask;
