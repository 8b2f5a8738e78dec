//! What an audit says about a series.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use crate::ledger::Evidence;

/// A series as a whole: the weighted average of its tests.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct SeriesReport {
    /// The evidence against the series' forecasts.
    pub evidence: Evidence,
    /// Counts of its rows.
    pub counts: RowCounts,
    /// Where the most evidence is: 0 for the constant, and otherwise one more than the feature's position.
    pub driver: u32,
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
}

/// One quantile at one horizon, tested with all features.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct TestReport {
    /// The evidence against these forecasts.
    pub evidence: Evidence,
    /// All their rows.
    pub tally: Tally,
    pub(super) padding: u32,
}

/// One quantile at one horizon, tested with a single feature or with none.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct FeatureReport {
    /// The natural log of the e-value of the bettors that see only this feature.
    pub log_e: f64,
    /// The rows on which the hit rate is furthest off, given how many they are.
    pub tally: Tally,
    /// Which rows those are. For a number, 1 if above its running mean and 0 if below. For a category, the
    /// level's code, or infinity for levels that share the last place. NaN for the constant, or if none was seen.
    pub condition: f32,
}

/// Counts of hits. A missing outcome that settles as a tie counts as one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Tally {
    /// Rows bet on.
    pub rows: u32,
    /// Those with an outcome below the forecast.
    pub below: u32,
    /// Those with an outcome below the forecast or tied with it.
    pub at_most: u32,
}

impl Tally {
    /// Grows with the distance of the hit rate from `level`, beyond what ties explain, and with the rows.
    #[inline]
    pub(super) fn surprise(self, level: f64) -> f64 {
        let [rows, below, at_most] = [self.rows, self.below, self.at_most].map(f64::from);
        let excess = (below - level * rows).max(level * rows - at_most).max(0.0);
        if self.rows == 0 { -1.0 } else { excess * excess / rows }
    }
}

/// Where the parts of one series' report lie among its words.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub tests: usize,
    /// The features and the constant.
    pub directions: usize,
}

const fn words<T>() -> usize {
    size_of::<T>() / size_of::<u64>()
}

impl Layout {
    pub fn words(self) -> usize {
        words::<SeriesReport>() + self.tests * (words::<TestReport>() + self.directions * words::<FeatureReport>())
    }

    pub fn view(self, report: &[u64]) -> Report<'_> {
        let (series, rest) = report.split_at(words::<SeriesReport>());
        let (tests, features) = rest.split_at(self.tests * words::<TestReport>());
        Report { series: &cast_slice(series)[0], tests: cast_slice(tests), features: cast_slice(features) }
    }

    pub fn split(self, report: &mut [u64]) -> (&mut SeriesReport, &mut [TestReport], &mut [FeatureReport]) {
        let (series, rest) = report.split_at_mut(words::<SeriesReport>());
        let (tests, features) = rest.split_at_mut(self.tests * words::<TestReport>());
        (&mut cast_slice_mut(series)[0], cast_slice_mut(tests), cast_slice_mut(features))
    }
}

/// Everything about one series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Report<'a> {
    /// The series as a whole.
    pub series: &'a SeriesReport,
    /// By horizon, then quantile.
    pub tests: &'a [TestReport],
    /// For each test in turn: the constant, which tests the marginal null, and then each feature.
    pub features: &'a [FeatureReport],
}
