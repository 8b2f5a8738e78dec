//! Feature-aware betting audits of forecasts.

mod bands;
mod block;
mod cells;
mod change;
mod claim;
mod damping;
mod dictionary;
mod episode;
mod fleet;
mod hits;
mod intake;
mod joint;
mod lagged;
mod levels;
mod measured;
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

pub use bands::{BAND_CODES, MIDDLE_ENDS, TAIL_BEGINS};
use cells::Grid;
pub use claim::{Forecast, Interval, Mean, Probability, Quantile, Shortfall};
pub use episode::EpisodeReport;
pub use fleet::{CellReport, Coverage, Fleet, FleetFormat2, Latest, Outlook, Stretch};
pub(crate) use options::check_levels;
pub use options::{Feature, MAX_FEATURES, MAX_LAG, MAX_LEVELS, MAX_QUANTILES, Missing, Options, Side};
use report::Layout;
pub use report::{
    BLANK, ConditionReport, Fault, FeatureReport, Report, RowCounts, ScaleReport, SeriesReport, SumsReport, Tally,
    TestReport,
};
use runs::Suspicion;
pub use skeptic::Skeptic;

use crate::{Error, Evidence, Part, Procedure, with_peak};

/// An audit with checked options. See [`Procedure`] for how to run it.
#[derive(Clone, Debug)]
pub struct Audit {
    options: Options,
    layout: Layout,
    grid: Grid,
    /// What its run bets can suspect.
    suspicions: Vec<Suspicion>,
}

impl Audit {
    /// Checks the options.
    pub fn new(options: Options) -> Result<Self, Error> {
        options.check()?;
        let tests = options.horizons.len() * options.claims();
        let reported = options.features.iter().filter(|_| options.conditions);
        let conditions = reported.map(Feature::reported_conditions).sum();
        let grid = Grid::of(&options);
        let sums = options.horizons.len() * grid.measured().count() * options.summed_conditions();
        let scales = options.claims() * dictionary::numbers(&options.features);
        let layout = Layout { tests, directions: 1 + options.features.len(), conditions, sums, scales };
        Ok(Self { layout, suspicions: runs::suspicions(&options, &grid), grid, options })
    }
}

impl Procedure for Audit {
    type Report<'a> = Report<'a>;

    fn view<'a>(&self, words: &'a [u64]) -> Report<'a> {
        self.layout.view(words)
    }

    fn schema(&self) -> Vec<Part> {
        let tests = [self.options.horizons.len(), self.options.claims()];
        vec![
            Part::of::<SeriesReport>("series", &[]),
            Part::of::<TestReport>("tests", &tests),
            Part::of::<FeatureReport>("features", &[tests[0], tests[1], self.layout.directions]),
            Part::of::<ConditionReport>("conditions", &[tests[0], tests[1], self.layout.conditions]),
            Part::of::<SumsReport>("sums", &[tests[0], self.grid.measured().count(), self.options.summed_conditions()]),
            Part::of::<ScaleReport>("scales", &[tests[1], dictionary::numbers(&self.options.features)]),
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
