//! The binding of [`crate::Stepper`].

use std::sync::{Mutex, PoisonError};

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyTuple};

use super::{Kind, Rule, Vector};
use crate::comparison::Comparison;
use crate::correction::Confirmation;
use crate::quantile::Audit;

enum Stepping {
    Audit(crate::Stepper<Audit>),
    Comparison(crate::Stepper<Comparison>),
    Confirmation(crate::Stepper<Confirmation>),
}

#[pyclass(module = "sidebet._core")]
pub(super) struct Stepper(Mutex<Stepping>);

impl Stepper {
    /// The mutex only satisfies PyO3, whose own borrow flag already gives one caller at a time.
    fn inner(&mut self) -> &mut Stepping {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Stepper {
    #[new]
    fn new(rule: &Rule) -> PyResult<Self> {
        Ok(Self(Mutex::new(match &rule.0 {
            Kind::Audit(audit) => Stepping::Audit(crate::Stepper::new(audit.clone())?),
            Kind::Comparison(comparison) => Stepping::Comparison(crate::Stepper::new(comparison.clone())?),
            Kind::Confirmation(confirmation) => Stepping::Confirmation(crate::Stepper::new(confirmation.clone())?),
        })))
    }

    fn load(&mut self, record: PyReadonlyArray1<u32>) -> PyResult<()> {
        Ok(with!(Stepping, self.inner(), stepper => stepper.load(record.as_slice()?))?)
    }

    fn state<'py>(&mut self, py: Python<'py>) -> Vector<'py, u32> {
        PyArray1::from_slice(py, with!(Stepping, self.inner(), stepper => stepper.state()))
    }

    /// Plays a row of `width` values that is followed by its time, and returns the series' `log_e`.
    fn step(&mut self, values: &Bound<PyTuple>, width: usize) -> PyResult<f64> {
        let time = values.get_borrowed_item(width)?.extract()?;
        let row = values.iter_borrowed().take(width).map(number).collect::<PyResult<Vec<_>>>()?;
        Ok(with!(Stepping, self.inner(), stepper => stepper.step(time, &row)?.series.evidence.log_e))
    }
}

/// Other kinds of number are refused, since converting a float32 would hide its ties.
fn number(value: Borrowed<PyAny>) -> PyResult<f64> {
    if value.is_instance_of::<PyFloat>() {
        value.extract()
    } else if value.is_none() {
        Ok(f64::NAN)
    } else {
        Ok(value.extract::<i64>()? as f64)
    }
}
