//! Anytime-valid ranking of forecasters, by which has the lower total loss in most periods.
//!
//! Each two models are judged on the rows that both have. The *contenders* are the models that have not been shown to
//! be beaten. The proofs are in `docs/guarantees.md`.
//!
//! ```
//! use sidebet::rank::{Options, Ranking};
//! use sidebet::{Engine, Panel, Procedure};
//!
//! let outcomes: Vec<f64> = (0..200).map(|row| f64::from(row * 7 % 10)).collect();
//! let columns = vec![outcomes[..].into(), [0.5; 200][..].into(), [4.5; 200][..].into(), [20.0; 200][..].into()];
//!
//! let ranking = Ranking::new(Options::new(0, vec![0.5], vec![vec![1], vec![2], vec![3]]))?;
//! let reports = ranking.update(&Engine::default(), &Panel::new(&[0, 200], columns), None)?;
//! let models = reports.iter().flat_map(|report| report.models);
//! assert_eq!(models.map(|model| model.is_contender).collect::<Vec<_>>(), [0, 1, 0]);
//! # Ok::<(), sidebet::Error>(())
//! ```

mod block;
mod contest;
mod contests;
mod fleet;
mod options;
mod periods;
mod reader;
mod report;
mod standings;
mod survey;
mod verdict;

pub(crate) use contest::Question;
pub(crate) use contests::Contests;
pub use fleet::FleetContest;
pub use options::{MAX_MODELS, Options};
pub use report::{ModelReport, PairReport, Report, SeriesReport};

pub use crate::loss::Loss;
use crate::{Error, Evidence, Part, Procedure};

/// A ranking with checked options. See [`Procedure`] for how to run it.
///
/// A state stays valid if models are added at the end of the options, once each record is padded with zeros.
#[derive(Clone, Debug)]
pub struct Ranking {
    pub(crate) options: Options,
}

impl Ranking {
    /// Checks the options.
    pub fn new(options: Options) -> Result<Self, Error> {
        options.check()?;
        Ok(Self { options })
    }
}

impl Procedure for Ranking {
    type Report<'a> = Report<'a>;

    fn view<'a>(&self, words: &'a [u64]) -> Report<'a> {
        report::view(words, self.options.models.len())
    }

    fn schema(&self) -> Vec<Part> {
        report::schema(&self.options)
    }

    fn evidence(report: &Report) -> Evidence {
        report.series.evidence
    }

    fn alpha(&self) -> f64 {
        self.options.alpha
    }
}
