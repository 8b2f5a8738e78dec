//! A series' reference, reduced to a few order statistics of its residuals, and the place of a new residual among them.
//!
//! Every random draw is a hash of the seed, the series and the row. So results do not depend on batches, on the order
//! of rows or on other series. `ranks.rs` turns the places into ranks.

use std::cmp::Ordering;
use std::f64::consts::FRAC_1_SQRT_2;
use std::sync::LazyLock;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::CELLS;
use crate::error::{Error, require};

/// The cells are equally wide in normal scores, and the outermost begin this far out.
const REACH: f64 = 3.0;
/// The reference's rows are numbered down from here, which keeps their draws apart from those of rows that are tested.
const FIRST_REFERENCE_ROW: i64 = -(1 << 62);

/// The share of a normal distribution that lies below each cell.
static SHARES_BELOW: LazyLock<[f64; CELLS]> = LazyLock::new(|| {
    let middle = (CELLS / 2) as f64;
    std::array::from_fn(|cell| libm::erfc(-REACH * (cell as f64 - middle) / (middle - 1.0) * FRAC_1_SQRT_2) / 2.0)
});

/// The random draws of one series.
#[derive(Clone, Copy, Debug)]
pub struct Draws(u64);

/// What a row's draw is for. Each use has its own, independent of the others.
#[derive(Clone, Copy)]
enum Use {
    Smoothing = 1,
    BreakingTies,
    PlacingInCell,
}

impl Draws {
    /// The draws of the series with this key.
    pub fn new(key: &str, seed: u64) -> Self {
        Self(xxh3_64_with_seed(key.as_bytes(), seed))
    }

    /// A uniform number strictly between 0 and 1, by SplitMix64.
    fn uniform(self, row: i64, purpose: Use) -> f64 {
        let state = mixed(self.0.wrapping_add(mixed(row as u64)));
        let bits = mixed(state.wrapping_add((purpose as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)));
        ((bits >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }

    /// A residual as one value, and the draw that breaks its ties.
    fn smoothed(self, row: i64, Residual { low, high }: Residual) -> (f64, f64) {
        let value = if low == high { low } else { low + self.uniform(row, Use::Smoothing) * (high - low) };
        (value, self.uniform(row, Use::BreakingTies))
    }
}

fn mixed(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let word = (word ^ word >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    word ^ word >> 31
}

/// How far an outcome is from its prediction. For a count it is a range, from which a point is drawn.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Residual {
    /// Its least value.
    pub low: f64,
    /// Its greatest.
    pub high: f64,
}

/// Where a residual lies among a reference's. The fields are the values of the columns of [`Reference`](super::Reference).
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Placement {
    pub cell: f64,
    pub draw: f64,
    pub position: f64,
    pub gaps: f64,
}

/// The cells into which one series' reference cuts the line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cells {
    /// How many residuals the reference has.
    pub rows: u64,
    /// The residuals at which one cell ends and the next begins.
    pub edges: [f64; CELLS - 1],
    /// The draw that breaks ties with each edge.
    pub ties: [f64; CELLS - 1],
}

impl Cells {
    /// The cells of these residuals, which may come in any order.
    pub fn new(draws: Draws, mut residuals: Vec<Residual>) -> Result<Self, Error> {
        require!(!residuals.is_empty(), "a reference needs at least one residual");
        let is_usable = |&Residual { low, high }: &Residual| low == high || (high - low).is_finite();
        require!(residuals.iter().all(is_usable), "a residual must be a number or a finite range");
        residuals.sort_by(in_order);
        let numbered = residuals.iter().zip(0..);
        let mut values: Vec<_> = numbered.map(|(&one, row)| draws.smoothed(FIRST_REFERENCE_ROW - row, one)).collect();
        values.sort_by(in_order);

        let rows = values.len() as u64;
        let edge = |index: usize| values[gaps_below(rows, index + 1) as usize - 1];
        // Adding 0 turns -0 into 0, so that the order of the rows leaves no trace.
        let edges = std::array::from_fn(|index| edge(index).0 + 0.0);
        Ok(Self { rows, edges, ties: std::array::from_fn(|index| edge(index).1) })
    }

    /// Places the residual of the row at this time. Every field is NaN if the residual is.
    pub fn place(&self, draws: Draws, time: i64, residual: Residual) -> Placement {
        let (value, tie) = draws.smoothed(time, residual);
        if value.is_nan() {
            return Placement { cell: value, draw: value, position: value, gaps: value };
        }
        let cell =
            self.edges.iter().zip(&self.ties).filter(|&(&edge, &its_tie)| (edge, its_tie) < (value, tie)).count();
        let below = gaps_below(self.rows, cell) as f64;
        let above = gaps_below(self.rows, cell + 1) as f64;
        let draw = draws.uniform(time, Use::PlacingInCell);
        Placement { cell: cell as f64, draw, position: below + draw * (above - below), gaps: self.rows as f64 + 1.0 }
    }
}

fn in_order<T: PartialOrd>(first: &T, second: &T) -> Ordering {
    first.partial_cmp(second).unwrap_or(Ordering::Equal)
}

/// How many of the gaps between a reference's residuals lie below a cell.
fn gaps_below(rows: u64, cell: usize) -> u64 {
    let gaps = rows.saturating_add(1);
    match cell {
        0 => 0,
        CELLS => gaps,
        _ => ((gaps as f64 * SHARES_BELOW[cell]).round_ties_even() as u64).max(1).min(rows),
    }
}
