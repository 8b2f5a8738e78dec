//! A fixed correction row by row, with no wealth: for planning, and for applying it.

use fearless_simd::{Level, Simd, dispatch};

use super::family::with_family;
use super::sheet::Sheet;
use super::{Confirmation, Correction, Value};
use crate::Error;
use crate::panel::{Panel, Rows};
use crate::simd::{Lanes, MAX_STEPS, Packed, Packing, Real, Scalar};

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

    fn evaluate_rows<S: Simd>(
        &self,
        lanes: Scalar<S>,
        panel: &Panel,
        rows: usize,
        strict: bool,
    ) -> Result<Vec<Evaluation>, Error> {
        let (source, correction) = (&self.options.source, &self.options.components[0].correction);
        let Correction::Fixed { steps, .. } = correction else {
            return Err(Error::Input("only a fixed correction can be evaluated".into()));
        };
        let (mut sheet, mut buffer, mut result) =
            (Sheet::new(lanes.full(), self), [0.0; MAX_STEPS], Vec::with_capacity(rows));
        let mut planes = [(); 4].map(|()| vec![lanes.full().double(0.0); MAX_STEPS]);
        for first in (0..rows).step_by(MAX_STEPS) {
            let (buffer, row) = (&mut buffer[..MAX_STEPS.min(rows - first)], |_, step| first + step);
            let vectors = buffer.len().div_ceil(Scalar::<S>::PACKED);
            let load = |column: usize, out: &mut [_]| {
                lanes.pack(buffer, out, |out| panel.columns[column].read(Rows::From(first), out))
            };
            sheet.read(self, vectors, load).map_err(|fault| fault.at::<Scalar<S>>(row))?;
            let ([live, log_ratios, means, variances], sheet) = (&mut planes, &sheet);
            sheet.where_live(Value::Constant(1.0), live);
            if let (Err(fault), true) = (sheet.log_ratios(source, correction, &[], log_ratios), strict) {
                return Err(fault.at::<Scalar<S>>(row));
            }
            with_family!(sheet, source, family => {
                for step in 0..sheet.len {
                    [means[step], variances[step]] = sheet.changed(family.at(sheet, step), steps, step).moments();
                }
            });
            result.extend((0..buffer.len()).map(|index| {
                let at = |plane: &Vec<Packed<Scalar<S>>>| {
                    plane[index / Scalar::<S>::PACKED].lane(index % Scalar::<S>::PACKED)
                };
                let [live, values @ ..] = planes.each_ref().map(at);
                bytemuck::cast::<_, Evaluation>(if live > 0.0 { values } else { [f64::NAN; 3] })
            }));
        }
        Ok(result)
    }
}
