//! A fixed correction row by row, with no wealth: for planning, and for applying it.

use fearless_simd::{Level, dispatch};

use super::family::with_family;
use super::sheet::Sheet;
use super::{Confirmation, Correction};
use crate::error::{Error, require};
use crate::panel::{Panel, Rows};
use crate::simd::{Lanes, Real, Scalar};

/// One row under a correction. All NaN if the row lacks a number.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Evaluation {
    /// The log of the payoff at the row's outcome.
    pub log_ratio: f64,
    /// The mean of the corrected predictive, if outcomes are numbers.
    pub mean: f64,
    /// Its variance.
    pub variance: f64,
}

impl Confirmation {
    /// Evaluates the first component, which must be [`Correction::Fixed`], on every row of the columns.
    ///
    /// A row with no finite normaliser is an error if `strict`, and otherwise has a `log_ratio` of NaN.
    pub fn evaluate(&self, panel: &Panel, strict: bool) -> Result<Vec<Evaluation>, Error> {
        let rows = panel.check(self.inputs.columns(), 1)?;
        dispatch!(Level::new(), simd => self.evaluate_rows(Scalar(simd), panel, rows, strict))
    }

    fn evaluate_rows<L: Lanes<Double = f64>>(
        &self,
        lanes: L,
        panel: &Panel,
        rows: usize,
        strict: bool,
    ) -> Result<Vec<Evaluation>, Error> {
        let (source, correction) = (&self.options.source, &self.options.components[0].correction);
        require!(matches!(correction, Correction::Fixed { .. }), "only a fixed correction can be evaluated");
        let steps = if let Correction::Fixed { steps, .. } = correction { &steps[..] } else { &[] };
        let mut sheet = Sheet::new(lanes, &self.inputs, self.options.outcome);
        let mut result = vec![Evaluation { log_ratio: f64::NAN, mean: f64::NAN, variance: f64::NAN }; rows];
        let mut log_ratios = vec![0.0; L::STEPS];
        for (first, out) in (0..).step_by(L::STEPS).zip(result.chunks_mut(L::STEPS)) {
            let row = |_, step| first + step;
            let read =
                sheet.read(&self.inputs, out.len(), |column, out| panel.columns[column].read(Rows::From(first), out));
            read.and_then(|()| sheet.survey(source, None)).map_err(|fault| fault.at(row))?;
            sheet.log_ratios(source, correction, &[], &mut log_ratios);
            if strict {
                sheet.check_normalised(&log_ratios).map_err(|fault| fault.at(row))?;
            }
            let (sheet, log_ratios) = (&sheet, &log_ratios);
            with_family!(lanes, source, family => {
                for (step, out) in out.iter_mut().enumerate().filter(|(step, _)| lanes.indicator(sheet.live[*step]).lane(0) > 0.0) {
                    let [mean, variance] = sheet.changed(family.at(sheet, step), steps, step).moments();
                    *out = Evaluation { log_ratio: log_ratios[step], mean, variance };
                }
            });
        }
        Ok(result)
    }
}
