//! What a comparison says about a series.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use crate::schema::describe;
use crate::{Evidence, Part, Span};

/// A series as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct SeriesReport {
    /// The evidence that the challenger has the lower expected loss so far.
    pub evidence: Evidence,
    /// The times that it has settled.
    pub span: Span,
    /// Counts of its rows.
    pub counts: RowCounts,
    /// What the two have staked on its rows.
    pub stakes: Stakes,
    /// The evidence that the champion has the lower.
    pub for_champion: Evidence,
    /// Whether the challenger has the lower total loss in most periods, and then whether the champion has.
    pub usually: [Usually; 2],
}

/// How far apart the losses of the two could have been, which decides how soon expected loss can be told.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Stakes {
    /// The most by which the challenger's total loss could have exceeded the champion's.
    pub risked_by_challenger: f64,
    /// The reverse.
    pub risked_by_champion: f64,
    /// The most that any one time added to those two together.
    pub widest: f64,
    /// That time.
    pub widest_at: i64,
}

/// Whether one of the two has the lower total loss in most periods.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Usually {
    /// There is none while its total loss is not the lower.
    pub evidence: Evidence,
    /// The periods that have ended.
    pub periods: u32,
    /// Those in which it surely had the lower loss.
    pub wins: u32,
}

/// Rows of a series, over all its horizons.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct RowCounts {
    /// Rows bet on.
    pub compared: u32,
    /// Rows left out on request.
    pub excluded: u32,
    /// Rows with both forecasts but no outcome, whether tied or skipped.
    pub missing_outcome: u32,
    /// Rows that lack one forecast or more.
    pub missing_forecast: u32,
    /// Rows bet on whose real outcome was at least the recorded one.
    pub censored: u32,
    pub(crate) padding: u32,
}

/// One quantile at one horizon, over the rows that have both forecasts and an outcome.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Losses {
    /// How many they are.
    pub rows: u64,
    /// The sum of the champion's losses.
    pub champion: f64,
    /// That of the challenger's.
    pub challenger: f64,
}

/// Everything about one series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Report<'a> {
    /// The series as a whole.
    pub series: &'a SeriesReport,
    /// By horizon, then quantile.
    pub losses: &'a [Losses],
}

describe!(SeriesReport { evidence, span, counts, stakes });
describe!(Stakes { risked_by_challenger, risked_by_champion, widest, widest_at });
describe!(Usually { evidence, periods, wins });
describe!(RowCounts { compared as n, excluded, missing_outcome, missing_forecast, censored, padding });
describe!(Losses { rows as n, champion, challenger });

/// The champion's evidence is a part of its own, since its fields have the names of the challenger's.
pub(super) fn schema(horizons: usize, quantiles: usize) -> Vec<Part> {
    vec![
        Part { size: std::mem::offset_of!(SeriesReport, for_champion), ..Part::of::<SeriesReport>("series", &[]) },
        Part::of::<Evidence>("champion", &[]),
        Part::of::<Usually>("usually_challenger", &[]),
        Part::of::<Usually>("usually_champion", &[]),
        Part::of::<Losses>("losses", &[horizons, quantiles]),
    ]
}

const SERIES_WORDS: usize = size_of::<SeriesReport>() / size_of::<u64>();

pub(super) fn words(losses: usize) -> usize {
    SERIES_WORDS + losses * size_of::<Losses>() / size_of::<u64>()
}

pub(super) fn view(report: &[u64]) -> Report<'_> {
    let (series, losses) = report.split_at(SERIES_WORDS);
    Report { series: &cast_slice(series)[0], losses: cast_slice(losses) }
}

pub(super) fn split(report: &mut [u64]) -> (&mut SeriesReport, &mut [Losses]) {
    let (series, losses) = report.split_at_mut(SERIES_WORDS);
    (&mut cast_slice_mut(series)[0], cast_slice_mut(losses))
}
