//! The bindings, `sidebet._core`. They convert arguments and errors, and nothing else.

mod arrays;
mod contest;
mod fleet;
mod reference;
mod rule;
mod stepper;
mod text;

use std::cell::Cell;
use std::num::NonZeroUsize;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;

use arrays::{PanelArrays, TimeArray};

use crate::{Engine, Error, InstructionSet, StepsAhead};

type Vector<'py, T> = Bound<'py, PyArray1<T>>;

create_exception!(sidebet, InputError, PyValueError, "The data or options cannot be used as given.");
create_exception!(sidebet._core, BadRow, PyException, "A row, the column at fault if any, and the problem.");
create_exception!(sidebet._core, Conflict, PyException, "Two rows with one key, and a column they differ in.");

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(message) => InputError::new_err(message),
            Error::Conflict { rows: [first, second], column } => Conflict::new_err((first, second, column)),
            Error::Row { row, column, problem } => BadRow::new_err((row, column, problem)),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

/// The attributes of an `Engine` in Python.
#[derive(Default, FromPyObject)]
struct EngineOptions {
    threads: Option<NonZeroUsize>,
    instructions: Option<String>,
}

impl EngineOptions {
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

/// The fields of [`StepsAhead`], with those of its `between` side by side.
#[pyclass(frozen, get_all, module = "sidebet._core")]
struct Steps {
    elapsed: Py<PyArray1<u32>>,
    calendar: Option<Py<PyArray1<u32>>>,
    between: Option<Py<PyArray1<u32>>>,
    is_reissued: Option<Py<PyArray1<bool>>>,
}

#[pyfunction]
fn steps_ahead(py: Python, panel: PanelArrays, origin: TimeArray) -> PyResult<Steps> {
    let (panel, origin) = (panel.borrow()?, origin.borrow()?);
    let steps = py.detach(|| StepsAhead::new(&panel, origin))?;
    let (between, is_reissued) = steps.between.map(|between| (between.steps, between.is_reissued)).unzip();
    Ok(Steps {
        elapsed: steps.elapsed.into_pyarray(py).unbind(),
        calendar: steps.calendar.map(|steps| steps.into_pyarray(py).unbind()),
        between: between.map(|steps| steps.into_pyarray(py).unbind()),
        is_reissued: is_reissued.map(|flags| flags.into_pyarray(py).unbind()),
    })
}

/// For each series: whether it has the same times as the one before it.
#[pyfunction]
fn repeats_times<'py>(py: Python<'py>, panel: PanelArrays) -> PyResult<Vector<'py, bool>> {
    let panel = panel.borrow()?;
    panel.check(0, 1)?;
    let repeats: Vec<_> = py.detach(|| (0..panel.series()).map(|series| panel.repeats(panel.time, series)).collect());
    Ok(repeats.into_pyarray(py))
}

#[pyfunction]
fn offsets_of<'py>(py: Python<'py>, ids: PyReadonlyArray1<i64>) -> PyResult<Vector<'py, usize>> {
    let ids = ids.as_slice()?;
    Ok(py.detach(|| crate::offsets_of(ids)).into_pyarray(py))
}

#[pyfunction]
fn are_flags(values: PyReadonlyArray1<f64>) -> PyResult<bool> {
    Ok(crate::panel::are_flags(values.as_slice()?))
}

#[pyfunction]
fn e_bh<'py>(py: Python<'py>, log_e: PyReadonlyArray1<f64>, alpha: f64) -> PyResult<Vector<'py, bool>> {
    Ok(crate::e_bh(log_e.as_slice()?, alpha).into_pyarray(py))
}

#[pyfunction]
fn with_peak<'py>(
    py: Python<'py>,
    log_e: PyReadonlyArray1<f64>,
    p_values: PyReadonlyArray1<f64>,
    alpha: f64,
) -> Vector<'py, f64> {
    let pairs = log_e.as_array().into_iter().zip(p_values.as_array());
    PyArray1::from_iter(py, pairs.map(|(&log_e, &p_value)| crate::with_peak(log_e, p_value, alpha)))
}

#[pyfunction]
fn instruction_sets() -> Vec<&'static str> {
    InstructionSet::available().iter().map(InstructionSet::name).collect()
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::contest::FleetContest;
    #[pymodule_export]
    use super::fleet::{Fleet, Sums};
    #[pymodule_export]
    use super::reference::{reference_cells, reference_places};
    #[pymodule_export]
    use super::rule::Rule;
    #[pymodule_export]
    use super::stepper::Stepper;
    #[pymodule_export]
    use super::text::decode;
    #[pymodule_export]
    use super::{
        BadRow, Conflict, InputError, Steps, are_flags, e_bh, instruction_sets, offsets_of, repeats_times, steps_ahead,
        with_peak,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const STATE_FORMAT: u32 = crate::STATE_FORMAT;
    #[pymodule_export]
    const BLANK: f32 = crate::audit::BLANK;
    #[pymodule_export]
    const BAND_CODES: [f32; 3] = crate::audit::BAND_CODES;
    #[pymodule_export]
    const MIDDLE_ENDS: f32 = crate::audit::MIDDLE_ENDS;
    #[pymodule_export]
    const TAIL_BEGINS: f32 = crate::audit::TAIL_BEGINS;
    #[pymodule_export]
    const CELLS: usize = crate::confirm::CELLS;
    #[pymodule_export]
    const MAX_COMPONENTS: usize = crate::confirm::MAX_COMPONENTS;
    #[pymodule_export]
    const MAX_FEATURES: usize = crate::audit::MAX_FEATURES;
    #[pymodule_export]
    const MAX_HORIZON: usize = crate::MAX_HORIZON;
    #[pymodule_export]
    const MAX_LEVELS: usize = crate::audit::MAX_LEVELS;
    #[pymodule_export]
    const MAX_QUANTILES: usize = crate::audit::MAX_QUANTILES;
}
