//! Feature-aware betting audits of quantile forecasts.

mod block;
mod cells;
mod change;
mod damping;
mod dictionary;
mod fleet;
mod hits;
mod intake;
mod joint;
mod lagged;
mod levels;
mod options;
mod report;
mod runs;
mod scale;
mod score;
mod scratch;
mod single;
mod skeptic;
mod stream;
mod tally;
mod test;

use cells::Grid;
pub use fleet::{CellReport, Coverage, Fleet, FleetFormat2, Latest, Outlook};
pub(crate) use options::check_levels;
pub use options::{Feature, MAX_FEATURES, MAX_LAG, MAX_LEVELS, MAX_QUANTILES, Missing, Options, Quantile};
use report::Layout;
pub use report::{BLANK, ConditionReport, Fault, FeatureReport, Report, RowCounts, SeriesReport, Tally, TestReport};
use runs::Claim;
pub use skeptic::Skeptic;

use crate::{Error, Evidence, Part, Procedure, with_peak};

/// An audit with checked options. See [`Procedure`] for how to run it.
#[derive(Clone, Debug)]
pub struct Audit {
    options: Options,
    layout: Layout,
    grid: Grid,
    /// What its run bets can claim.
    claims: Vec<Claim>,
}

impl Audit {
    /// Checks the options.
    pub fn new(options: Options) -> Result<Self, Error> {
        options.check()?;
        let tests = options.horizons.len() * options.quantiles.len();
        let reported = options.features.iter().filter(|_| options.conditions);
        let conditions = reported.map(Feature::reported_conditions).sum();
        let layout = Layout { tests, directions: 1 + options.features.len(), conditions };
        let grid = Grid::of(&options);
        Ok(Self { layout, claims: runs::claims(&grid), grid, options })
    }
}

impl Procedure for Audit {
    type Report<'a> = Report<'a>;

    fn view<'a>(&self, words: &'a [u64]) -> Report<'a> {
        self.layout.view(words)
    }

    fn schema(&self) -> Vec<Part> {
        let tests = [self.options.horizons.len(), self.options.quantiles.len()];
        vec![
            Part::of::<SeriesReport>("series", &[]),
            Part::of::<TestReport>("tests", &tests),
            Part::of::<FeatureReport>("features", &[tests[0], tests[1], self.layout.directions]),
            Part::of::<ConditionReport>("conditions", &[tests[0], tests[1], self.layout.conditions]),
        ]
    }

    fn evidence(report: &Report) -> Evidence {
        report.series.evidence
    }

    fn log_e_to_flag(&self, evidence: Evidence) -> f64 {
        with_peak(evidence.log_e, evidence.p_value, self.options.alpha)
    }

    fn alpha(&self) -> f64 {
        self.options.alpha
    }
}
