//! Anytime-valid confirmation and refutation of predictive corrections.
//!
//! "The paper" is Choi, "Anytime-Valid Evidence for Prespecified Predictive Corrections", arXiv 2608.08174.
//!
//! ```
//! use sidebet::confirm::{Change, Confirmation, Correction, Options, Source, Step, Value::Constant};
//! use sidebet::{Engine, Panel, Procedure};
//!
//! let outcomes = [1.2, 0.4, 1.9, 1.1, 0.8, 1.6, 0.3];
//! let source = Source::Normal { mean: Constant(0.0), sd: Constant(1.0) };
//! let shift = Step { change: Change::Shift { amount: 1.0, along: Constant(1.0) }, within: Constant(1.0) };
//! let rule = Confirmation::new(Options::new(0, source, Correction::Fixed { steps: vec![shift], against: vec![] }))?;
//!
//! let reports = rule.update(&Engine::default(), &Panel::new(&[0, 7], vec![outcomes[..].into()]), None)?;
//! assert_eq!(reports.iter().next().unwrap().series.evidence.crossed_at(), Some(5));
//! # Ok::<(), sidebet::Error>(())
//! ```

mod block;
mod cells;
mod check;
mod evaluate;
mod family;
mod learner;
mod options;
mod outliers;
mod ranks;
mod report;
mod sheet;
mod side;
mod stream;

pub use cells::{Cells, Draws, Placement, Residual};
use check::Inputs;
pub use check::{MAX_CLASSES, MAX_COMPONENTS, MAX_DIRECTIONS};
pub use evaluate::Evaluation;
pub use options::{Change, Component, Correction, Method, Options, Source, Statistic, Step, Term, Value};
use outliers::Outliers;
pub use ranks::{CELLS, Reference};
use report::Layout;
pub use report::{Report, RowCounts, SeriesReport};

use crate::{Error, Evidence, Horizon, Part, Procedure};

/// A confirmation with checked options. See [`Procedure`] for how to run it.
#[derive(Clone, Debug)]
pub struct Confirmation {
    options: Options,
    inputs: Inputs,
    layout: Layout,
    can_refute: bool,
    /// Present if outcomes that no predictive could have given are left out.
    outliers: Option<Outliers>,
    /// The column of the source's log density, if there is one.
    source_density: Option<usize>,
}

impl Confirmation {
    /// Checks the options.
    pub fn new(mut options: Options) -> Result<Self, Error> {
        let inputs = Inputs::of(&options)?;
        let components = &mut options.components;
        let most = components.iter().map(|component| component.weight).fold(0.0, f64::max);
        let total: f64 = components.iter().map(|component| component.weight / most).sum();
        components.iter_mut().for_each(|component| component.weight = component.weight / most / total);
        let estimates = components.iter().map(|component| component.correction.learns()).sum();
        // Ranks have no known law under the corrected predictive.
        let can_refute =
            options.reference.is_none() && components.iter().all(|component| component.correction.can_refute());
        let source_density = components.iter().find_map(|component| match component.correction {
            Correction::Densities { source, .. } => Some(source),
            _ => None,
        });
        Ok(Self {
            layout: Layout { components: components.len(), estimates },
            outliers: Outliers::of(&options),
            options,
            inputs,
            can_refute,
            source_density,
        })
    }

    /// Whether the lower boundary is watched.
    pub fn can_refute(&self) -> bool {
        self.can_refute
    }

    /// One correction one step ahead has nothing to total, so its log wealth is watched as it is.
    fn is_plain(&self) -> bool {
        self.options.components.len() == 1 && self.options.horizons == [Horizon(1)]
    }
}

impl Procedure for Confirmation {
    type Report<'a> = Report<'a>;

    fn view<'a>(&self, words: &'a [u64]) -> Report<'a> {
        self.layout.view(words)
    }

    fn schema(&self) -> Vec<Part> {
        vec![
            Part::of::<SeriesReport>("series", &[]),
            Part::named::<f64>("components", "log_e", &[self.layout.components]),
            Part::named::<f64>("estimates", "coefficient", &[self.layout.estimates]),
        ]
    }

    fn evidence(report: &Report) -> Evidence {
        report.series.evidence
    }

    fn alpha(&self) -> f64 {
        self.options.alpha
    }
}
