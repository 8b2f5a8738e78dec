//! Anytime-valid comparison of two forecasters, in pinball loss unless the options say otherwise.
//!
//! The null is that the challenger's expected loss, summed over all rows so far, is no lower than the champion's.
//! The reverse is tested beside it, and so is whether either has the lower total loss in most periods.
//!
//! ```
//! use sidebet::compare::{Comparison, Options, Pair};
//! use sidebet::{Engine, Panel, Procedure};
//!
//! let outcomes: Vec<f64> = (0..100).map(|row| f64::from(row * 7 % 10)).collect();
//! let (champion, challenger) = ([0.5; 100], [4.5; 100]);
//! let panel = Panel::new(&[0, 100], vec![outcomes[..].into(), champion[..].into(), challenger[..].into()]);
//!
//! let rule = Comparison::new(Options::new(0, vec![Pair { level: 0.5, champion: 1, challenger: 2 }]))?;
//! assert_eq!(rule.update(&Engine::default(), &panel, None)?.flagged(), [true]);
//! # Ok::<(), sidebet::Error>(())
//! ```

mod block;
mod options;
mod report;
mod scale;
mod side;
mod stream;
mod survey;
mod worst_case;

pub use options::{Options, Pair};
pub use report::{Losses, Report, RowCounts, SeriesReport, Stakes, Usually};

pub use crate::loss::Loss;
use crate::{Error, Evidence, Part, Procedure, rank};

/// A comparison with checked options. See [`Procedure`] for how to run it.
#[derive(Clone, Debug)]
pub struct Comparison {
    options: Options,
    /// The same two as a ranking, for the bets on periods. There is none for margins.
    pub(crate) rivals: Option<rank::Options>,
}

impl Comparison {
    /// Checks the options.
    pub fn new(options: Options) -> Result<Self, Error> {
        options.check()?;
        Ok(Self { rivals: options.as_ranking(), options })
    }
}

impl Procedure for Comparison {
    type Report<'a> = Report<'a>;

    fn view<'a>(&self, words: &'a [u64]) -> Report<'a> {
        report::view(words)
    }

    fn schema(&self) -> Vec<Part> {
        report::schema(self.options.horizons.len(), self.options.pairs.len())
    }

    fn evidence(report: &Report) -> Evidence {
        report.series.evidence
    }

    fn alpha(&self) -> f64 {
        self.options.alpha
    }
}
