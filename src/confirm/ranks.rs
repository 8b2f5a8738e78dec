//! Sequential conformal ranks in fixed memory, as standard normal scores.
//!
//! Order statistics of a reference cut the line into cells. If residuals are exchangeable with the reference, the
//! cells that they fall in are draws from a Pólya urn. So each one's rank among the reference and the residuals before
//! it, made uniform within its cell, is uniform whatever came before. The proof is in `docs/guarantees.md`.

use serde::Deserialize;

use crate::engine::{Persist, Strand, Visitor};
use crate::simd::{Lanes, MAX_STEPS, Real, kernel, math};

/// How many cells a reference is cut into.
pub const CELLS: usize = 32;

/// The panel columns that place each row's residual in its series' reference. All are NaN in a row that has none.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reference {
    /// Its cell, from 0.
    pub cell: usize,
    /// A uniform draw, strictly between 0 and 1.
    pub draw: usize,
    /// The gaps between reference residuals below the cell, plus the draw times those within it.
    pub position: usize,
    /// All the gaps, which are one more than the reference's rows.
    pub gaps: usize,
}

impl Reference {
    pub(super) fn columns(self) -> [usize; 4] {
        [self.cell, self.draw, self.position, self.gaps]
    }
}

pub(super) struct Ranks<L: Lanes> {
    /// How many residuals have fallen in each cell.
    counts: [L::Double; CELLS],
    columns: [Vec<L::Double>; 4],
}

impl<L: Lanes> Ranks<L> {
    pub fn new(lanes: L) -> Self {
        Self { counts: [lanes.double(0.0); CELLS], columns: [(); 4].map(|()| vec![lanes.double(0.0); MAX_STEPS]) }
    }

    /// Writes the normal score of each row's rank, or NaN if it has none.
    pub fn scores(&mut self, strand: &mut Strand<L>, reference: Reference, out: &mut [L::Double]) {
        reference.columns().into_iter().zip(&mut self.columns).for_each(|(column, out)| strand.load(column, out));
        let lanes = strand.lanes;
        kernel!(lanes, {
            let (zero, [cells, draws, positions, gaps]) = (lanes.double(0.0), &self.columns);
            for (step, out) in out.iter_mut().enumerate() {
                let (mut below, mut within, mut total) = (zero, zero, zero);
                for (cell, count) in self.counts.iter_mut().enumerate() {
                    let here = cells[step].eq(lanes.double(cell as f64));
                    (below, within) = (total.where_else(here, below), count.where_else(here, within));
                    total = total + *count;
                    *count = (*count + 1.0).where_else(here, *count);
                }
                *out = math::probit(lanes, (positions[step] + below + within * draws[step]) / (gaps[step] + total));
            }
        })
    }
}

impl<L: Lanes> Persist<L> for Ranks<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.counts.iter_mut().for_each(|count| visitor.count(count));
    }
}
