//! The bindings, `sidebet._core`. They convert arguments and errors, and nothing else.

mod arrays;

use std::cell::Cell;
use std::num::NonZeroUsize;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1, PyUntypedArrayMethods};
use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;

use arrays::{PanelArrays, TimeArray};

use crate::quantile::{self, Report};
use crate::{Engine, Error, InstructionSet, StepsAhead};

type Vector<'py, T> = Bound<'py, PyArray1<T>>;

create_exception!(sidebet, InputError, PyValueError, "The data or options cannot be used as given.");
create_exception!(sidebet._core, Conflict, PyException, "Two rows with one key, and a column they differ in.");

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(message) => InputError::new_err(message),
            Error::Conflict { rows: [first, second], column } => Conflict::new_err((first, second, column)),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

/// The attributes of a `sidebet._engine.Machine`.
#[derive(Default, FromPyObject)]
struct Machine {
    threads: Option<NonZeroUsize>,
    instructions: Option<String>,
}

impl Machine {
    /// Runs `work` without the GIL, and raises whatever a signal handler raises meanwhile.
    fn run<T: Send>(self, py: Python, work: impl FnOnce(&Engine) -> Result<T, Error> + Send) -> PyResult<T> {
        let wanted = |set: &InstructionSet| self.instructions.as_deref().is_none_or(|name| name == set.name());
        let instructions = InstructionSet::available().into_iter().find(wanted).ok_or_else(|| {
            InputError::new_err(format!("SIDEBET_INSTRUCTIONS must be one of {:?} here", instruction_sets()))
        })?;
        py.detach(|| {
            let raised = Cell::new(None);
            let interrupted =
                || Python::attach(|py| py.check_signals()).map_err(|error| raised.set(Some(error))).is_err();
            let result = work(&Engine { threads: self.threads, instructions, interrupted: Some(&interrupted) });
            result.map_err(|error| raised.take().unwrap_or_else(|| error.into()))
        })
    }
}

#[pyclass(frozen, module = "sidebet._core")]
struct Audit(quantile::Audit);

#[pymethods]
impl Audit {
    #[new]
    fn new(options: &str) -> PyResult<Self> {
        let options = serde_json::from_str(options).map_err(|error| InputError::new_err(error.to_string()))?;
        Ok(Self(quantile::Audit::new(options)?))
    }

    fn state_words(&self) -> usize {
        self.0.state_words()
    }

    fn update(
        &self,
        py: Python,
        machine: Machine,
        panel: PanelArrays,
        mut state: Option<PyReadwriteArray1<u32>>,
        mut reports: PyReadwriteArray1<u64>,
    ) -> PyResult<(usize, usize, usize)> {
        let (panel, reports) = (panel.borrow()?, reports.as_slice_mut()?);
        let state = state.as_mut().map(|state| state.as_slice_mut()).transpose()?;
        let left_out = machine.run(py, |engine| engine.update(&self.0, &panel, state, reports))?;
        Ok((left_out.repeated, left_out.late, left_out.pending))
    }

    #[allow(clippy::type_complexity)]
    fn trace<'py>(
        &self,
        py: Python<'py>,
        panel: PanelArrays,
        of: &str,
    ) -> PyResult<(Vector<'py, usize>, Vector<'py, i64>, Vector<'py, f64>)> {
        let (panel, (mut numbers, mut times, mut log_e)) = (panel.borrow()?, (Vec::new(), Vec::new(), Vec::new()));
        let observe = |series, time, report: Report| {
            numbers.push(series);
            times.push(time);
            match of {
                "features" => log_e.extend(report.features.iter().map(|feature| feature.log_e)),
                "tests" => log_e.extend(report.tests.iter().map(|test| test.evidence.log_e)),
                _ => log_e.push(report.series.evidence.log_e),
            }
        };
        Machine::default().run(py, |engine| self.0.trace(engine, &panel, observe))?;
        Ok((numbers.into_pyarray(py), times.into_pyarray(py), log_e.into_pyarray(py)))
    }
}

#[pyfunction]
fn steps_ahead<'py>(py: Python<'py>, panel: PanelArrays, origin: TimeArray) -> PyResult<[Vector<'py, u32>; 2]> {
    let (panel, origin) = (panel.borrow()?, origin.borrow()?);
    let steps = py.detach(|| StepsAhead::new(&panel, origin))?;
    Ok([steps.calendar.into_pyarray(py), steps.elapsed.into_pyarray(py)])
}

/// The last time that each series has settled, or the least integer if none.
#[pyfunction]
fn settled<'py>(py: Python<'py>, state: PyReadonlyArray2<u32>) -> PyResult<Vector<'py, i64>> {
    let records = state.as_slice()?.chunks(state.shape()[1].max(1));
    Ok(PyArray1::from_iter(py, records.map(|record| crate::settled(record).unwrap_or(i64::MIN))))
}

#[pyfunction]
fn e_bh<'py>(py: Python<'py>, log_e: PyReadonlyArray1<f64>, alpha: f64) -> PyResult<Vector<'py, bool>> {
    Ok(crate::e_bh(log_e.as_slice()?, alpha).into_pyarray(py))
}

#[pyfunction]
fn instruction_sets() -> Vec<&'static str> {
    InstructionSet::available().iter().map(InstructionSet::name).collect()
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::{Audit, Conflict, InputError, e_bh, instruction_sets, settled, steps_ahead};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const MAX_HORIZON: usize = crate::MAX_HORIZON;
    #[pymodule_export]
    const MAX_LEVELS: usize = crate::quantile::MAX_LEVELS;
}
