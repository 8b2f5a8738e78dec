//! The binding of [`crate::Stepper`].

use std::sync::{Mutex, PoisonError};

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyTuple};

use super::Vector;
use super::rule::Rule;
use crate::{Error, Procedure};

/// A [`crate::Stepper`] of any procedure.
pub(super) trait AnyStepper: Send {
    fn load(&mut self, record: &[u32]) -> Result<(), Error>;
    fn state(&mut self) -> &[u32];
    /// Plays a row, and returns the series' `log_e`.
    fn step(&mut self, time: i64, row: &[f64]) -> Result<f64, Error>;
}

impl<P: Procedure + Send + 'static> AnyStepper for crate::Stepper<P> {
    fn load(&mut self, record: &[u32]) -> Result<(), Error> {
        self.load(record)
    }

    fn state(&mut self) -> &[u32] {
        self.state()
    }

    fn step(&mut self, time: i64, row: &[f64]) -> Result<f64, Error> {
        Ok(P::evidence(&self.step(time, row)?).log_e)
    }
}

#[pyclass(module = "sidebet._core")]
pub(super) struct Stepper(Mutex<Box<dyn AnyStepper>>);

impl Stepper {
    /// The mutex only satisfies PyO3, whose own borrow flag already gives one caller at a time.
    fn inner(&mut self) -> &mut dyn AnyStepper {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner).as_mut()
    }
}

#[pymethods]
impl Stepper {
    #[new]
    fn new(rule: &Rule) -> PyResult<Self> {
        Ok(Self(Mutex::new(rule.0.stepper()?)))
    }

    fn load(&mut self, record: PyReadonlyArray1<u32>) -> PyResult<()> {
        Ok(self.inner().load(record.as_slice()?)?)
    }

    fn state<'py>(&mut self, py: Python<'py>) -> Vector<'py, u32> {
        PyArray1::from_slice(py, self.inner().state())
    }

    /// Plays a row of `width` values that is followed by its time, and returns the series' `log_e`.
    fn step(&mut self, values: &Bound<PyTuple>, width: usize) -> PyResult<f64> {
        let time = values.get_borrowed_item(width)?.extract()?;
        let row = values.iter_borrowed().take(width).map(number).collect::<PyResult<Vec<_>>>()?;
        Ok(self.inner().step(time, &row)?)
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
