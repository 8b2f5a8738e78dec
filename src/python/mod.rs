//! The bindings, `sidebet._core`. They convert arguments and errors, and nothing else.

/// Runs the same code on whichever procedure an enum holds.
macro_rules! with {
    ($enum:ident, $kind:expr, $procedure:ident => $body:expr) => {
        match $kind {
            $enum::Audit($procedure) => $body,
            $enum::Comparison($procedure) => $body,
            $enum::Confirmation($procedure) => $body,
        }
    };
}

mod arrays;
mod stepper;
mod text;

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1, PyUntypedArrayMethods};
use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;

use arrays::{PanelArrays, TimeArray};

use crate::comparison::Comparison;
use crate::correction::Confirmation;
use crate::quantile::Audit;
use crate::{Engine, Errand, Error, InstructionSet, Procedure, StepsAhead};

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

fn parse<T: DeserializeOwned>(options: &str) -> PyResult<T> {
    serde_json::from_str(options).map_err(|error| InputError::new_err(error.to_string()))
}

enum Kind {
    Audit(Audit),
    Comparison(Comparison),
    Confirmation(Confirmation),
}

#[pyclass(frozen, module = "sidebet._core")]
struct Rule(Kind);

#[pymethods]
impl Rule {
    #[staticmethod]
    fn audit(options: &str) -> PyResult<Self> {
        Ok(Self(Kind::Audit(Audit::new(parse(options)?)?)))
    }

    #[staticmethod]
    fn comparison(options: &str) -> PyResult<Self> {
        Ok(Self(Kind::Comparison(Comparison::new(parse(options)?)?)))
    }

    #[staticmethod]
    fn confirmation(options: &str) -> PyResult<Self> {
        Ok(Self(Kind::Confirmation(Confirmation::new(parse(options)?)?)))
    }

    fn state_words(&self) -> usize {
        with!(Kind, &self.0, procedure => procedure.state_words())
    }

    fn small_words(&self) -> usize {
        with!(Kind, &self.0, procedure => procedure.small_words())
    }

    /// Records of an earlier format, one after the other, in today's.
    fn upgrade<'py>(&self, py: Python<'py>, format: u32, state: PyReadonlyArray1<u32>) -> PyResult<Vector<'py, u32>> {
        let state = state.as_slice()?;
        Ok(py.detach(|| with!(Kind, &self.0, procedure => procedure.upgrade(format, state)))?.into_pyarray(py))
    }

    fn can_refute(&self) -> bool {
        matches!(&self.0, Kind::Confirmation(confirmation) if confirmation.can_refute())
    }

    fn update(
        &self,
        py: Python,
        machine: Machine,
        panel: PanelArrays,
        mut state: Option<PyReadwriteArray1<u32>>,
        mut reports: Option<PyReadwriteArray1<u64>>,
    ) -> PyResult<(usize, usize, usize)> {
        let (panel, reports) = (panel.borrow()?, reports.as_mut().map(|reports| reports.as_slice_mut()).transpose()?);
        let state = state.as_mut().map(|state| state.as_slice_mut()).transpose()?;
        let left_out =
            machine.run(py, |engine| with!(Kind, &self.0, rule => engine.update(rule, &panel, state, reports)))?;
        Ok((left_out.repeated, left_out.late, left_out.pending))
    }

    /// The slots of the panel's calendar that have rows, and the sums of each in turn.
    fn survey<'py>(
        &self,
        py: Python<'py>,
        machine: Machine,
        panel: PanelArrays,
        mut state: Option<PyReadwriteArray1<u32>>,
    ) -> PyResult<(Vector<'py, usize>, Vector<'py, i64>)> {
        let (census, mut panel) = (Mutex::default(), panel.borrow()?);
        panel.calendar.iter_mut().for_each(|calendar| calendar.errand = Errand::Survey(&census));
        let state = state.as_mut().map(|state| state.as_slice_mut()).transpose()?;
        machine.run(py, |engine| with!(Kind, &self.0, rule => engine.update(rule, &panel, state, None)))?;
        let census = census.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().enumerate();
        let (slots, sums): (Vec<_>, Vec<_>) = census.filter_map(|(slot, sums)| Some((slot, sums?))).unzip();
        Ok((slots.into_pyarray(py), sums.concat().into_pyarray(py)))
    }

    /// The reports of series with this state.
    fn recall(
        &self,
        py: Python,
        machine: Machine,
        mut state: PyReadwriteArray1<u32>,
        mut reports: PyReadwriteArray1<u64>,
    ) -> PyResult<()> {
        let (state, reports) = (state.as_slice_mut()?, reports.as_slice_mut()?);
        machine.run(py, |engine| with!(Kind, &self.0, rule => engine.recall(rule, state, reports)))
    }

    /// After each step of each series: its number, the time, and these words of its report.
    #[allow(clippy::type_complexity)]
    fn trace<'py>(
        &self,
        py: Python<'py>,
        panel: PanelArrays,
        mut state: Option<PyReadwriteArray1<u32>>,
        words: Vec<usize>,
    ) -> PyResult<(Vector<'py, usize>, Vector<'py, i64>, Vector<'py, u64>)> {
        let (panel, (mut numbers, mut times, mut values)) = (panel.borrow()?, (Vec::new(), Vec::new(), Vec::new()));
        let state = state.as_mut().map(|state| state.as_slice_mut()).transpose()?;
        let observe = |series, time, report: &[u64]| {
            numbers.push(series);
            times.push(time);
            values.extend(words.iter().filter_map(|&word| report.get(word)));
        };
        Machine::default()
            .run(py, |engine| with!(Kind, &self.0, rule => engine.trace(rule, &panel, state, observe)))?;
        Ok((numbers.into_pyarray(py), times.into_pyarray(py), values.into_pyarray(py)))
    }

    /// The log ratio, mean and variance of each row in turn.
    fn evaluate<'py>(&self, py: Python<'py>, panel: PanelArrays, strict: bool) -> PyResult<Vector<'py, f64>> {
        let Kind::Confirmation(confirmation) = &self.0 else { return Err(PyValueError::new_err("not a confirmation")) };
        let panel = panel.borrow()?;
        Ok(PyArray1::from_slice(py, bytemuck::cast_slice(&py.detach(|| confirmation.evaluate(&panel, strict))?)))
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

#[pyfunction]
fn offsets_of<'py>(py: Python<'py>, ids: PyReadonlyArray1<i64>) -> PyResult<Vector<'py, usize>> {
    let ids = ids.as_slice()?;
    Ok(py.detach(|| crate::offsets_of(ids)).into_pyarray(py))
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
    use super::stepper::Stepper;
    #[pymodule_export]
    use super::text::decode;
    #[pymodule_export]
    use super::{BadRow, Conflict, InputError, Rule, Steps, e_bh, instruction_sets, offsets_of, settled, steps_ahead};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const STATE_FORMAT: u32 = crate::STATE_FORMAT;
    #[pymodule_export]
    const BLANK: f32 = crate::quantile::BLANK;
    #[pymodule_export]
    const MAX_SURVEYED: usize = crate::MAX_SURVEYED;
    #[pymodule_export]
    const CELLS: usize = crate::correction::CELLS;
    #[pymodule_export]
    const MAX_COMPONENTS: usize = crate::correction::MAX_COMPONENTS;
    #[pymodule_export]
    const MAX_FEATURES: usize = crate::quantile::MAX_FEATURES;
    #[pymodule_export]
    const MAX_HORIZON: usize = crate::MAX_HORIZON;
    #[pymodule_export]
    const MAX_LEVELS: usize = crate::quantile::MAX_LEVELS;
    #[pymodule_export]
    const MAX_QUANTILES: usize = crate::quantile::MAX_QUANTILES;
}
