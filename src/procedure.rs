//! How to run an audit, a comparison, a ranking or a confirmation, and read what comes back.

use crate::engine::{Rule, state_words, upgrade};
use crate::{Engine, Error, Evidence, LeftOut, Panel, Part, e_bh};

/// An audit or another job with checked options. It holds no data, so one can serve any number of panels.
#[expect(private_bounds, reason = "only this crate can add rules")]
pub trait Procedure: Rule {
    /// Everything about one series.
    type Report<'a>;

    #[doc(hidden)]
    fn view<'a>(&self, words: &'a [u64]) -> Self::Report<'a>;

    /// The layout of one series' report.
    fn schema(&self) -> Vec<Part>;

    /// The evidence about a series as a whole.
    fn evidence(report: &Self::Report<'_>) -> Evidence;

    /// The log of the e-value that e-BH is given for a series with this evidence.
    fn log_e_to_flag(&self, evidence: Evidence) -> f64 {
        evidence.log_e
    }

    /// The error rate.
    fn alpha(&self) -> f64;

    /// The size of one series' state, which never grows.
    fn state_words(&self) -> usize {
        state_words(self).0
    }

    /// The state of some series in today's [`STATE_FORMAT`](crate::STATE_FORMAT), given it in an earlier one.
    ///
    /// Release 0.3.0 wrote format 2.
    fn upgrade(&self, format: u32, state: &[u32]) -> Result<Vec<u32>, Error> {
        upgrade(self, format, state)
    }

    /// Plays a panel.
    ///
    /// To go on later, pass a `state` of [`state_words`](Self::state_words) words per series, all zero for a
    /// series that has seen nothing. Any split into updates gives the same bits. After an error the state may
    /// be partly updated, so pass a copy of any that you cannot afford to lose.
    fn update(&self, engine: &Engine, panel: &Panel, state: Option<&mut [u32]>) -> Result<Reports<'_, Self>, Error> {
        let mut words = vec![0; panel.series() * self.report_words()];
        let left_out = engine.update(self, panel, state, Some(&mut words))?;
        Ok(Reports { procedure: self, words, left_out })
    }

    /// The reports of series with this `state`, which is left as it is.
    fn recall(&self, engine: &Engine, state: &mut [u32]) -> Result<Reports<'_, Self>, Error> {
        let mut words = vec![0; state.len() / self.state_words() * self.report_words()];
        engine.recall(self, state, &mut words)?;
        Ok(Reports { procedure: self, words, left_out: LeftOut::default() })
    }

    /// Plays a panel, showing `observe` a series' number, the time and the report after each of its steps.
    fn trace(
        &self,
        engine: &Engine,
        panel: &Panel,
        mut observe: impl FnMut(usize, i64, Self::Report<'_>),
    ) -> Result<(), Error> {
        engine.trace(self, panel, None, |series, time, report| observe(series, time, self.view(report)))
    }
}

/// The result of an update: a report for each series of the panel.
#[derive(Clone, Debug)]
pub struct Reports<'p, P> {
    procedure: &'p P,
    words: Vec<u64>,
    /// Rows of this update that were not played.
    pub left_out: LeftOut,
}

impl<P: Procedure> Reports<'_, P> {
    /// The report of each series in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = P::Report<'_>> {
        self.words.chunks(self.procedure.report_words()).map(|words| self.procedure.view(words))
    }

    /// Which series e-BH flags.
    pub fn flagged(&self) -> Vec<bool> {
        let log_e: Vec<_> = self.iter().map(|report| self.procedure.log_e_to_flag(P::evidence(&report))).collect();
        e_bh(&log_e, self.procedure.alpha())
    }
}
