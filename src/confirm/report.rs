//! What a confirmation says about a series.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use crate::schema::describe;
use crate::{Changes, Evidence, Span};

/// A series as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct SeriesReport {
    /// The evidence for the correction and against the source.
    pub evidence: Evidence,
    pub(super) refuted_at: i64,
    /// The log e-value at confirmation, or NaN.
    pub log_e_at_confirmation: f64,
    /// The most that one time added to the log e-value, up to confirmation.
    pub largest_step: f64,
    /// The times that it has settled.
    pub span: Span,
    /// What the change detector found, if there is one.
    pub changes: Changes,
    /// Counts of its rows.
    pub counts: RowCounts,
}

impl SeriesReport {
    /// The time at which the correction was first refuted.
    pub fn refuted_at(&self) -> Option<i64> {
        (self.refuted_at != i64::MIN).then_some(self.refuted_at)
    }
}

/// Rows of a series, over all its horizons.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct RowCounts {
    /// Rows bet on.
    pub used: u32,
    /// Rows skipped for want of an outcome.
    pub missing_outcome: u32,
    /// Rows skipped for want of a parameter or another input.
    pub missing_input: u32,
    /// Rows bet on although the source gave their outcome probability 0.
    pub impossible: u32,
    /// Rows skipped because neither the source nor any correction could have given their outcome.
    pub outliers: u32,
    pub(super) padding: u32,
}

describe!(SeriesReport { evidence, refuted_at, log_e_at_confirmation, largest_step, span, changes, counts });
describe!(RowCounts { used as n, missing_outcome, missing_input, impossible, outliers, padding });

/// Everything about one series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Report<'a> {
    /// The series as a whole.
    pub series: &'a SeriesReport,
    /// The log e-value of each component on its own.
    pub components: &'a [f64],
    /// The coefficients of each learned component in turn, at the first horizon.
    pub estimates: &'a [f64],
}

/// Where the parts of one series' report lie among its words.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub components: usize,
    pub estimates: usize,
}

const SERIES_WORDS: usize = size_of::<SeriesReport>() / size_of::<u64>();

impl Layout {
    pub fn words(self) -> usize {
        SERIES_WORDS + self.components + self.estimates
    }

    pub fn view(self, report: &[u64]) -> Report<'_> {
        let (series, rest) = report.split_at(SERIES_WORDS);
        let (components, estimates) = cast_slice(rest).split_at(self.components);
        Report { series: &cast_slice(series)[0], components, estimates }
    }

    pub fn split(self, report: &mut [u64]) -> (&mut SeriesReport, &mut [f64], &mut [f64]) {
        let (series, rest) = report.split_at_mut(SERIES_WORDS);
        let (components, estimates) = cast_slice_mut(rest).split_at_mut(self.components);
        (&mut cast_slice_mut(series)[0], components, estimates)
    }
}
