//! Where the numbers lie in the sums of a cohort, and in the advice for a date.
//!
//! - The sums have four words for each tally of the [`Grid`], and four for a tally of all rows, bet on or not. With
//!   pooling the *moments* follow: by quantile, the vector summed over the rows, those below and those at most equal;
//!   and for each dictionary, the lower triangle of the sum of its outer products. Vectors are in eighths.
//! - Advice has, by stream and quantile, two predictions of the score, `up` and then `down`. Each is a coefficient for
//!   every entry of the vector, and then a term for every cell.

use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::audit::Options;
use crate::audit::cells::Grid;
use crate::audit::dictionary::numbers;
use crate::audit::measured::PARTS;
use crate::panel::SparseSums;

pub(super) const EIGHTHS: f32 = 8.0;
/// A word holds two counts.
const HALF_WORD: u32 = 32;
/// The words of a tally.
const WORDS: usize = 4;

/// How some rows ended.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Counts {
    pub rows: i64,
    pub below: i64,
    pub at_most: i64,
    /// The rows with no outcome, which are ties in the other three.
    pub missing: i64,
    /// For a measured claim: the sums of its [`Excess`](crate::audit::measured::Excess).
    pub excess: [i64; 2],
}

impl Counts {
    pub fn read(sums: &SparseSums, tally: usize) -> Self {
        let halves = |word: i64| (word & ((1 << HALF_WORD) - 1), word >> HALF_WORD);
        let [first, second, excess @ ..] = sums.get::<WORDS>(WORDS * tally);
        let (rows, below) = halves(first);
        let (at_most, missing) = halves(second);
        Self { rows, below, at_most, missing, excess }
    }

    /// The tallies before `end` that have rows.
    pub fn read_all(sums: &SparseSums, end: usize) -> impl Iterator<Item = (usize, Self)> {
        let first_words = sums.iter().map(|(word, _)| word).filter(|word| word % WORDS == 0);
        first_words
            .map(|word| word / WORDS)
            .take_while(move |&tally| tally < end)
            .map(|tally| (tally, Self::read(sums, tally)))
    }

    /// The positions and values of its words.
    #[inline]
    pub fn words(self, tally: usize) -> impl Iterator<Item = (usize, i64)> {
        let counts = [self.rows | self.below << HALF_WORD, self.at_most | self.missing << HALF_WORD];
        (WORDS * tally..).zip(counts.into_iter().chain(self.excess)).filter(|&(_, value)| value != 0)
    }

    pub fn add_to(self, sums: &mut SparseSums, tally: usize) {
        self.words(tally).for_each(|(word, value)| sums.add(word, value));
    }

    /// The rows, those below, and those at most equal, as bets settle them.
    pub fn settled(self) -> [f64; 3] {
        let [below, at_most] = self.excess.map(|parts| parts as f64 / f64::from(PARTS));
        [self.rows as f64, self.below as f64 + below, self.at_most as f64 + at_most]
    }

    /// The same as they really fell, among the rows that have an outcome.
    pub fn seen(self) -> [f64; 3] {
        [self.rows - self.missing, self.below, self.at_most - self.missing].map(|count| count as f64)
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.below += other.below;
        self.at_most += other.at_most;
        self.missing += other.missing;
        self.excess = [self.excess[0] + other.excess[0], self.excess[1] + other.excess[1]];
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}

/// The sizes that positions follow from.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub quantiles: usize,
    /// Those of the directions, and those of the bands.
    pub cells: usize,
    pub bands: usize,
    /// The length of the vector, or 0 without pooling.
    pub width: usize,
    pub dictionaries: usize,
    pub streams: usize,
}

impl Extent {
    pub fn of(options: &Options, grid: &Grid) -> Self {
        Self {
            quantiles: options.claims(),
            cells: grid.cells(),
            bands: grid.bands.len(),
            width: if options.pool { 1 + numbers(&options.features) } else { 0 },
            dictionaries: options.dictionaries(),
            streams: options.horizons.len(),
        }
    }

    /// The tally of every row in the table, which comes last.
    pub fn presence(self) -> usize {
        (self.cells + self.bands) * self.quantiles + 1
    }

    pub fn first_moment(self) -> usize {
        WORDS * (self.presence() + 1)
    }

    pub fn moments(self) -> usize {
        self.products(self.dictionaries)
    }

    /// Where among the moments the vector is summed over the rows (0), those below (1) or those at most equal (2).
    pub fn vector(self, quantile: usize, rows: usize) -> usize {
        (quantile * 3 + rows) * self.width
    }

    /// Where among the moments a dictionary's outer products are.
    pub fn products(self, dictionary: usize) -> usize {
        self.vector(self.quantiles, 0) + dictionary * self.width * self.width
    }

    /// The numbers of one prediction.
    pub fn prediction(self) -> usize {
        self.width + self.cells
    }

    /// Where the two predictions for one test begin in the advice.
    pub fn advice(self, slot: usize, stream: usize, quantile: usize) -> usize {
        ((slot * self.streams + stream) * self.quantiles + quantile) * 2 * self.prediction()
    }
}
