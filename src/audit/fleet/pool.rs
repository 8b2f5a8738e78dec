//! What a fleet advises its series to bet: least squares on the numbers, plus each level's difference from the mean.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::layout::{Counts, EIGHTHS, Extent};
use crate::audit::Audit;
use crate::panel::SparseSums;

/// Coefficients start as if they had seen this many rows with no fault.
const RIDGE: f64 = 80.0;

/// The sums of one stream up to some date.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Totals {
    /// By tally.
    pub counts: Vec<Counts>,
    pub moments: Vec<i64>,
}

/// The totals of each stream, up to each of the latest dates in turn. It is empty without pooling.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Pool(pub Vec<Vec<Totals>>);

impl Pool {
    pub fn new(extent: Extent, dates: usize) -> Self {
        if extent.width == 0 {
            return Self::default();
        }
        let counts = vec![Counts::default(); extent.cells * extent.quantiles];
        Self(vec![vec![Totals { counts, moments: vec![0; extent.moments()] }; extent.streams]; dates])
    }

    pub fn begin_date(&mut self) {
        self.0.extend(self.0.last().cloned());
    }

    /// Adds a cohort to the latest date.
    pub fn add(&mut self, extent: Extent, stream: usize, sums: &SparseSums) {
        let Some(totals) = self.0.last_mut().map(|streams| &mut streams[stream]) else { return };
        for (tally, counts) in Counts::read_all(sums, totals.counts.len()) {
            totals.counts[tally] += counts;
        }
        for (word, value) in sums.iter().filter(|&(word, _)| word >= extent.first_moment()) {
            totals.moments[word - extent.first_moment()] += value;
        }
    }

    /// The advice for each of its dates and for `more` that follow. Each knows only the dates up to its origin.
    pub fn advice(&self, audit: &Audit, extent: Extent, more: usize) -> Vec<f32> {
        let Some(last) = self.0.len().checked_sub(1) else { return Vec::new() };
        let mut advice = Vec::new();
        for date in 0..=last + more {
            for (stream, horizon) in audit.options.horizons.iter().enumerate() {
                self.0[date.saturating_sub(horizon.0).min(last)][stream].advise(audit, extent, &mut advice);
            }
        }
        advice
    }

    pub fn keep_latest(&mut self, dates: usize) {
        self.0.drain(..self.0.len().saturating_sub(dates));
    }
}

impl Totals {
    fn advise(&self, Audit { options, grid, .. }: &Audit, extent: Extent, advice: &mut Vec<f32>) {
        let (width, eighths) = (extent.width, f64::from(EIGHTHS));
        for (quantile, level) in grid.levels.iter().enumerate() {
            // Only the lower triangle is summed, and only that is read.
            let products = &self.moments[extent.products(quantile / options.claims_per_dictionary())..];
            let matrix = DMatrix::from_fn(width, width, |row, column| {
                products[row * width + column] as f64 / (eighths * eighths) + if row == column { RIDGE } else { 0.0 }
            });
            let factors = matrix.cholesky();
            for (which, centre) in [(1, level + grid.tolerance), (2, level - grid.tolerance)] {
                let vector = |which: usize, entry: usize| self.moments[extent.vector(quantile, which) + entry] as f64;
                let scores =
                    DVector::from_fn(width, |entry, _| (vector(which, entry) - vector(0, entry) * centre) / eighths);
                let slopes = factors.as_ref().map_or_else(|| DVector::zeros(width), |factors| factors.solve(&scores));
                advice.extend(slopes.iter().map(|&slope| slope as f32));

                let counts = |cell: usize| self.counts[grid.tally(cell, quantile)].settled();
                let usual = counts(0)[which] / counts(0)[0].max(1.0);
                advice.push(0.0);
                for (feature, cells) in options.features.iter().zip(&grid.directions[1..]) {
                    let term = |counts: [f64; 3]| (counts[which] - counts[0] * usual) / (counts[0] + RIDGE);
                    let is_category = feature.levels().is_some();
                    advice.extend(cells.clone().map(|cell| if is_category { term(counts(cell)) as f32 } else { 0.0 }));
                }
            }
        }
    }
}
