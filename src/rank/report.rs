//! What a ranking says about a series.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::Options;
use crate::compare::RowCounts;
use crate::schema::describe;
use crate::{Evidence, Part, Span};

/// A series as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct SeriesReport {
    /// The evidence now that some model is beaten. Its past is not followed, so its p-value is 1.
    pub evidence: Evidence,
    /// The times that it has settled.
    pub span: Span,
    /// Counts of its rows. One is compared if two models or more have it.
    pub counts: RowCounts,
    /// How many periods have ended.
    pub periods: u64,
}

/// One model.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct ModelReport {
    /// The sum of its losses, over its rows and levels.
    pub loss: f64,
    /// The mean log ratio of its loss to each model's, on the rows that both have. It is NaN if it has no rows.
    pub log_relative_loss: f64,
    /// The natural log of the evidence that it is beaten, after closed testing.
    pub log_e: f64,
    /// Its rows that have an outcome.
    pub rows: u32,
    /// 1 unless that evidence is at least `1 / alpha`.
    pub is_contender: u32,
}

/// One model against one rival, on the rows that both have.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct PairReport {
    /// The natural log of the evidence that it usually has the lower loss. There is none unless its total is lower.
    pub log_e: f64,
    /// The sum of its losses.
    pub loss: f64,
    /// The periods in which it surely had the lower loss.
    pub wins: u64,
}

/// Everything about one series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Report<'a> {
    /// The series as a whole.
    pub series: &'a SeriesReport,
    /// In the order of the options.
    pub models: &'a [ModelReport],
    /// If the options ask for them: for each model, each rival in turn.
    pub pairs: &'a [PairReport],
}

describe!(SeriesReport { evidence, span, counts, periods });
describe!(ModelReport { loss, log_relative_loss, log_e, rows as n, is_contender });
describe!(PairReport { log_e, loss, wins });

pub(super) fn schema(options: &Options) -> Vec<Part> {
    let models = options.models.len();
    vec![
        Part::of::<SeriesReport>("series", &[]),
        Part::of::<ModelReport>("models", &[models]),
        Part::of::<PairReport>("pairs", &[if options.pairs { models } else { 0 }; 2]),
    ]
}

const SERIES_WORDS: usize = size_of::<SeriesReport>() / size_of::<u64>();
const MODEL_WORDS: usize = size_of::<ModelReport>() / size_of::<u64>();
const PAIR_WORDS: usize = size_of::<PairReport>() / size_of::<u64>();

pub(super) fn words(options: &Options) -> usize {
    let models = options.models.len();
    SERIES_WORDS + models * MODEL_WORDS + if options.pairs { models * models * PAIR_WORDS } else { 0 }
}

pub(super) fn view(report: &[u64], models: usize) -> Report<'_> {
    let (series, rest) = report.split_at(SERIES_WORDS);
    let (models, pairs) = rest.split_at(models * MODEL_WORDS);
    Report { series: &cast_slice(series)[0], models: cast_slice(models), pairs: cast_slice(pairs) }
}

pub(super) fn split(report: &mut [u64], models: usize) -> (&mut SeriesReport, &mut [ModelReport], &mut [PairReport]) {
    let (series, rest) = report.split_at_mut(SERIES_WORDS);
    let (models, pairs) = rest.split_at_mut(models * MODEL_WORDS);
    (&mut cast_slice_mut(series)[0], cast_slice_mut(models), cast_slice_mut(pairs))
}
