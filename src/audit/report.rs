//! What an audit says about a series.

use std::slice::IterMut;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::episode::EpisodeReport;
use super::score::Shape;
use crate::schema::describe;
use crate::{Changes, Evidence, Span};

/// The condition of the rows in which a feature has no value. No level has this code.
pub const BLANK: f32 = (1 << 24) as f32;

/// How forecasts are wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Outcomes fall below them too often.
    TooHigh,
    /// Outcomes fall above them too often.
    TooLow,
    /// Outcomes fall outside their intervals too often.
    TooNarrow,
    /// Outcomes fall inside their intervals too often.
    TooWide,
}

/// A series as a whole: the weighted average of its tests.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct SeriesReport {
    /// The evidence against the series' forecasts.
    pub evidence: Evidence,
    /// The times that it has settled.
    pub span: Span,
    /// What the change detector found, if there is one.
    pub changes: Changes,
    /// Counts of its rows.
    pub counts: RowCounts,
    /// Where the most evidence is: 0 for the constant, and otherwise one more than the feature's position.
    pub driver: u32,
    pub(super) padding: u32,
}

/// Rows of a series, over all its horizons.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct RowCounts {
    /// Rows with at least one bet.
    pub audited: u32,
    /// Rows left out on request.
    pub excluded: u32,
    /// Rows with a forecast but no outcome, whether tied or skipped.
    pub missing_outcome: u32,
    /// Rows that lack one forecast or more.
    pub missing_forecast: u32,
    /// Rows in which a forecast exceeds that of a higher quantile. They are audited as issued.
    pub crossing: u32,
    /// Rows bet on whose real outcome was at least the recorded one.
    pub censored: u32,
}

/// One forecast at one horizon, tested with all features.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct TestReport {
    /// The evidence against these forecasts.
    pub evidence: Evidence,
    /// All their rows that have an outcome.
    pub tally: Tally,
    /// The other rows bet on, whose missing outcomes settled as ties.
    pub missing: u32,
    /// The mean loss over the outcomes seen: pinball, or squared error. It is NaN for a shortfall, or with no rows.
    pub loss: f64,
    /// When they were most clearly off.
    pub episode: EpisodeReport,
}

/// The values of a numeric feature so far, in its own units. Both are NaN if there have been none.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct ScaleReport {
    /// Their mean.
    pub mean: f32,
    /// Their standard deviation.
    pub deviation: f32,
}

impl ScaleReport {
    /// Whether they vary just as zeros and ones would.
    pub(super) fn is_of_a_flag(self) -> bool {
        (self.deviation * self.deviation - self.mean * (1.0 - self.mean)).abs() < 1e-3 * self.mean.min(1.0 - self.mean)
    }
}

/// The rows of a probability, a mean or a shortfall under one condition.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct SumsReport {
    /// The sum of the forecasts.
    pub expected: f64,
    /// The sum of what they should equal on average.
    pub observed: f64,
    /// Rows bet on that have an outcome.
    pub rows: u32,
    /// Which it is, as in [`FeatureReport::condition`].
    pub condition: f32,
}

/// One forecast at one horizon, tested with a single feature or with none.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct FeatureReport {
    /// The natural log of the e-value of the bettors that see only this feature.
    pub log_e: f64,
    /// The rows on which the hit rate is furthest off, given how many they are.
    pub tally: Tally,
    /// Which rows those are. For a number, 1 if above its running mean, 0 if below, or one of the
    /// [`BAND_CODES`](super::BAND_CODES). For a category, the level's code, or infinity for levels that share the last
    /// place. [`BLANK`] for the rows in which the feature has no value. NaN for the constant, or if none was seen.
    pub condition: f32,
}

/// One side or level of a feature.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct ConditionReport {
    /// Its rows. There are none for a level that has not been met.
    pub tally: Tally,
    /// Which it is, as in [`FeatureReport::condition`].
    pub condition: f32,
}

/// Counts of hits among the outcomes seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Tally {
    /// Rows bet on that have an outcome.
    pub rows: u32,
    /// Those with an outcome below the forecast.
    pub below: u32,
    /// Those with an outcome below the forecast or tied with it.
    pub at_most: u32,
}

describe!(SeriesReport { evidence, span, changes, counts, driver, padding });
describe!(RowCounts { audited as n, excluded, missing_outcome, missing_forecast, crossing, censored });
describe!(TestReport { evidence, tally, missing, loss, episode });
describe!(ScaleReport { mean, deviation });
describe!(SumsReport { expected, observed, rows as n, condition });
describe!(FeatureReport { log_e, tally, condition });
describe!(ConditionReport { tally, condition });
describe!(Tally { rows as n, below, at_most });

impl Tally {
    /// The rows of this tally that are not in a part of it.
    pub(super) fn without(self, part: Self) -> Self {
        Self {
            rows: self.rows.saturating_sub(part.rows),
            below: self.below.saturating_sub(part.below),
            at_most: self.at_most.saturating_sub(part.at_most),
        }
    }

    /// How many hits too many there are, or too few, beyond what ties explain.
    #[inline]
    pub(super) fn excess(self, level: f64, shape: Shape) -> f64 {
        let [rows, below, at_most] = [self.rows, self.below, self.at_most].map(f64::from);
        shape.fault(below - level * rows, at_most - level * rows)
    }
}

/// Where the parts of one series' report lie among its words.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub tests: usize,
    /// The features and the constant.
    pub directions: usize,
    /// The sides and levels reported for each test.
    pub conditions: usize,
    /// The entries of [`Report::sums`].
    pub sums: usize,
    /// The entries of [`Report::scales`].
    pub scales: usize,
}

const fn words<T>() -> usize {
    size_of::<T>() / size_of::<u64>()
}

impl Layout {
    pub fn words(self) -> usize {
        let per_test = words::<TestReport>() + self.conditions * words::<ConditionReport>();
        words::<SeriesReport>() + self.tests * per_test + self.feature_words() + self.sums_words() + self.scale_words()
    }

    /// The [`Changes::cause`] of a run bet in this direction. Those of the tests come before.
    pub fn run_cause(self, direction: usize) -> usize {
        self.tests * self.directions + direction
    }

    fn sums_words(self) -> usize {
        self.sums * words::<SumsReport>()
    }

    fn scale_words(self) -> usize {
        self.scales * words::<ScaleReport>()
    }

    fn feature_words(self) -> usize {
        self.tests * self.directions * words::<FeatureReport>()
    }

    pub fn view(self, report: &[u64]) -> Report<'_> {
        let (series, rest) = report.split_at(words::<SeriesReport>());
        let (tests, rest) = rest.split_at(self.tests * words::<TestReport>());
        let (features, rest) = rest.split_at(self.feature_words());
        let (rest, scales) = rest.split_at(rest.len() - self.scale_words());
        let (conditions, sums) = rest.split_at(rest.len() - self.sums_words());
        Report {
            series: &cast_slice(series)[0],
            tests: cast_slice(tests),
            features: cast_slice(features),
            conditions: cast_slice(conditions),
            sums: cast_slice(sums),
            scales: cast_slice(scales),
        }
    }

    pub fn split(self, report: &mut [u64]) -> (&mut SeriesReport, Unfilled<'_>) {
        let (series, rest) = report.split_at_mut(words::<SeriesReport>());
        let (tests, rest) = rest.split_at_mut(self.tests * words::<TestReport>());
        let (features, rest) = rest.split_at_mut(self.feature_words());
        let (rest, scales) = rest.split_at_mut(rest.len() - self.scale_words());
        let (conditions, sums) = rest.split_at_mut(rest.len() - self.sums_words());
        let unfilled = Unfilled {
            tests: cast_slice_mut(tests).iter_mut(),
            features: cast_slice_mut(features).iter_mut(),
            conditions: cast_slice_mut(conditions).iter_mut(),
            sums: cast_slice_mut(sums).iter_mut(),
            scales: cast_slice_mut(scales).iter_mut(),
        };
        (&mut cast_slice_mut(series)[0], unfilled)
    }
}

/// The parts of a report that its tests have yet to fill in, each in turn.
pub(super) struct Unfilled<'a> {
    pub tests: IterMut<'a, TestReport>,
    pub features: IterMut<'a, FeatureReport>,
    pub conditions: IterMut<'a, ConditionReport>,
    pub sums: IterMut<'a, SumsReport>,
    pub scales: IterMut<'a, ScaleReport>,
}

/// Everything about one series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Report<'a> {
    /// The series as a whole.
    pub series: &'a SeriesReport,
    /// By horizon, then forecast.
    pub tests: &'a [TestReport],
    /// For each test in turn: the constant, which tests the marginal null, and then each feature.
    pub features: &'a [FeatureReport],
    /// If the options ask for them, for each test in turn: every side or level of each feature, and after the two
    /// sides of a number its blank rows and its bands.
    pub conditions: &'a [ConditionReport],
    /// For each test of a probability, a mean or a shortfall in turn: all its rows, and then those same conditions.
    pub sums: &'a [SumsReport],
    /// For each forecast in turn: each feature that is a number, as the first horizon saw it.
    pub scales: &'a [ScaleReport],
}
