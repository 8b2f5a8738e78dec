//! Feature-aware betting audits of quantile forecasts.

mod block;
mod desk;
mod dictionary;
mod hits;
mod intake;
mod joint;
mod lagged;
mod levels;
mod options;
mod report;
mod scale;
mod score;
mod single;
mod skeptic;
mod stream;
mod tally;
mod test;

pub use options::{Feature, MAX_FEATURES, MAX_LAG, MAX_LEVELS, MAX_QUANTILES, Missing, Options, Quantile};
use report::Layout;
pub use report::{FeatureReport, Report, RowCounts, SeriesReport, Tally, TestReport};
pub use skeptic::Skeptic;

use crate::engine::state_words;
use crate::{Engine, Error, LeftOut, Panel, e_bh};

/// An audit with checked options. It holds no data, so one can serve any number of panels.
#[derive(Clone, Debug)]
pub struct Audit {
    options: Options,
    layout: Layout,
}

/// The result of an update: a report for each series of the panel.
#[derive(Clone, Debug)]
pub struct Reports {
    words: Vec<u64>,
    layout: Layout,
    alpha: f64,
    /// Rows of this update that were not played.
    pub left_out: LeftOut,
}

impl Audit {
    /// Checks the options.
    pub fn new(options: Options) -> Result<Self, Error> {
        options.check()?;
        let tests = options.horizons.len() * options.quantiles.len();
        Ok(Self { layout: Layout { tests, directions: 1 + options.features.len() }, options })
    }

    /// The size of one series' state, which never grows.
    pub fn state_words(&self) -> usize {
        state_words(self)
    }

    /// Audits a panel.
    ///
    /// To go on later, pass a `state` of [`state_words`](Self::state_words) words per series, all zero for a
    /// series that has seen nothing. Any split into updates gives the same bits. Bad input leaves the state as
    /// it was; an interrupt leaves it partly updated.
    pub fn update(&self, engine: &Engine, panel: &Panel, state: Option<&mut [u32]>) -> Result<Reports, Error> {
        let mut words = vec![0; panel.series() * self.layout.words()];
        let left_out = engine.update(self, panel, state, &mut words)?;
        Ok(Reports { words, layout: self.layout, alpha: self.options.alpha, left_out })
    }

    /// Audits a panel, showing `observe` a series' number, the time and the report after each of its steps.
    pub fn trace(
        &self,
        engine: &Engine,
        panel: &Panel,
        mut observe: impl FnMut(usize, i64, Report),
    ) -> Result<(), Error> {
        engine.trace(self, panel, |series, time, report| observe(series, time, self.layout.view(report)))
    }
}

impl Reports {
    /// The report of each series in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Report<'_>> {
        self.words.chunks(self.layout.words()).map(|report| self.layout.view(report))
    }

    /// Which series e-BH flags at the audit's `alpha`.
    pub fn flagged(&self) -> Vec<bool> {
        e_bh(&self.iter().map(|report| report.series.evidence.log_e).collect::<Vec<_>>(), self.alpha)
    }
}
