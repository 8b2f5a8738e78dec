//! A fixed correction row by row, with no wealth: for planning, and for applying it.

use fearless_simd::{Level, Simd, dispatch};

use super::family::with_family;
use super::sheet::Sheet;
use super::{Confirmation, Correction, Source, Value};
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
        Ok(dispatch!(Level::new(), simd => self.evaluate_rows(Scalar(simd), panel, rows, strict, 0))?.0)
    }

    /// For each row in turn, the log of the payoff at each class. There are none unless the source is categorical.
    pub fn evaluate_classes(&self, panel: &Panel) -> Result<Vec<f64>, Error> {
        let rows = panel.check(self.inputs.columns(), 1)?;
        let classes =
            if let Source::Categorical { probabilities } = &self.options.source { probabilities.len() } else { 0 };
        Ok(dispatch!(Level::new(), simd => self.evaluate_rows(Scalar(simd), panel, rows, true, classes))?.1)
    }

    fn evaluate_rows<S: Simd>(
        &self,
        lanes: Scalar<S>,
        panel: &Panel,
        rows: usize,
        strict: bool,
        classes: usize,
    ) -> Result<(Vec<Evaluation>, Vec<f64>), Error> {
        let (source, correction) = (&self.options.source, &self.options.components[0].correction);
        let Correction::Fixed { steps, .. } = correction else {
            return Err(Error::Input("only a fixed correction can be evaluated".into()));
        };
        let (mut sheet, mut buffer, mut result) =
            (Sheet::new(lanes.full(), self), [0.0; MAX_STEPS], Vec::with_capacity(rows));
        let mut planes = [(); 4].map(|()| vec![lanes.full().double(0.0); MAX_STEPS]);
        let mut class_planes = vec![lanes.full().double(0.0); classes * MAX_STEPS.div_ceil(Scalar::<S>::PACKED)];
        let mut by_class = Vec::with_capacity(rows * classes);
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
            let class_planes = &mut class_planes[..];
            let of_classes = &mut *class_planes;
            with_family!(sheet, source, family => {
                for step in 0..sheet.len {
                    let changed = sheet.changed(family.at(sheet, step), steps, step);
                    [means[step], variances[step]] = changed.moments();
                    if classes > 0 {
                        changed.log_ratios_by_class(&mut of_classes[step * classes..][..classes]);
                    }
                }
            });
            for index in 0..buffer.len() {
                let (step, lane) = (index / Scalar::<S>::PACKED, index % Scalar::<S>::PACKED);
                let is_live = planes[0][step].lane(lane) > 0.0;
                let log_ratios = class_planes[step * classes..][..classes].iter();
                by_class.extend(log_ratios.map(|own| if is_live { own.lane(lane) } else { f64::NAN }));
            }
            result.extend((0..buffer.len()).map(|index| {
                let at = |plane: &Vec<Packed<Scalar<S>>>| {
                    plane[index / Scalar::<S>::PACKED].lane(index % Scalar::<S>::PACKED)
                };
                let [live, values @ ..] = planes.each_ref().map(at);
                bytemuck::cast::<_, Evaluation>(if live > 0.0 { values } else { [f64::NAN; 3] })
            }));
        }
        Ok((result, by_class))
    }
}
