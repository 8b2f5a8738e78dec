//! The binding of any [`Procedure`], whose type is erased so that each method is written once.

use std::any::Any;
use std::sync::{Mutex, PoisonError};

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::de::DeserializeOwned;

use super::arrays::PanelArrays;
use super::fleet::Sums;
use super::stepper::AnyStepper;
use super::{EngineOptions, InputError, Vector};
use crate::audit::Audit;
use crate::compare::Comparison;
use crate::confirm::Confirmation;
use crate::rank::Ranking;
use crate::{Engine, Error, LeftOut, Panel, Part, Procedure, Purpose, Stepper};

/// Is shown a series' number, the time and the report after each step.
type Observer<'a> = &'a mut dyn FnMut(usize, i64, &[u64]);
/// A part of a report: its name, its fields as names, types and offsets, the size of a record, and its shape.
type PartLayout = (&'static str, Vec<(&'static str, &'static str, usize)>, usize, Vec<usize>);

/// What the bindings need of a [`Procedure`].
pub(super) trait AnyProcedure: Any + Send + Sync {
    fn parts(&self) -> Vec<Part>;
    /// The words of a series' state, and how many of them are counts.
    fn sizes(&self) -> (usize, usize);
    fn upgraded(&self, format: u32, state: &[u32]) -> Result<Vec<u32>, Error>;
    fn play(
        &self,
        engine: &Engine,
        panel: &Panel,
        state: Option<&mut [u32]>,
        reports: Option<&mut [u64]>,
    ) -> Result<LeftOut, Error>;
    fn report(&self, engine: &Engine, state: &mut [u32], reports: &mut [u64]) -> Result<(), Error>;
    fn follow(&self, engine: &Engine, panel: &Panel, state: Option<&mut [u32]>, observe: Observer)
    -> Result<(), Error>;
    fn stepper(&self) -> Result<Box<dyn AnyStepper>, Error>;
}

impl<P: Procedure + Clone + Send + 'static> AnyProcedure for P {
    fn parts(&self) -> Vec<Part> {
        self.schema()
    }

    fn sizes(&self) -> (usize, usize) {
        crate::engine::state_words(self)
    }

    fn upgraded(&self, format: u32, state: &[u32]) -> Result<Vec<u32>, Error> {
        self.upgrade(format, state)
    }

    fn play(
        &self,
        engine: &Engine,
        panel: &Panel,
        state: Option<&mut [u32]>,
        reports: Option<&mut [u64]>,
    ) -> Result<LeftOut, Error> {
        engine.update(self, panel, state, reports)
    }

    fn report(&self, engine: &Engine, state: &mut [u32], reports: &mut [u64]) -> Result<(), Error> {
        engine.recall(self, state, reports)
    }

    fn follow(
        &self,
        engine: &Engine,
        panel: &Panel,
        state: Option<&mut [u32]>,
        observe: Observer,
    ) -> Result<(), Error> {
        engine.trace(self, panel, state, observe)
    }

    fn stepper(&self) -> Result<Box<dyn AnyStepper>, Error> {
        Ok(Box::new(Stepper::new(self.clone())?))
    }
}

/// A procedure, from its constructor and a dict of its options.
fn made<O: DeserializeOwned, P: AnyProcedure>(
    new: fn(O) -> Result<P, Error>,
    options: &Bound<PyAny>,
) -> PyResult<Box<dyn AnyProcedure>> {
    let options = pythonize::depythonize(options).map_err(|error| InputError::new_err(error.to_string()))?;
    Ok(Box::new(new(options)?))
}

#[pyclass(frozen, module = "sidebet._core")]
pub(super) struct Rule(pub Box<dyn AnyProcedure>);

impl Rule {
    pub fn downcast<P: AnyProcedure>(&self) -> PyResult<&P> {
        let procedure: &dyn Any = &*self.0;
        procedure.downcast_ref().ok_or_else(|| PyValueError::new_err("this rule is of another job"))
    }
}

#[pymethods]
impl Rule {
    #[new]
    fn new(job: &str, options: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(match job {
            "audit" => made(Audit::new, options)?,
            "compare" => made(Comparison::new, options)?,
            "rank" => made(Ranking::new, options)?,
            "confirm" => made(Confirmation::new, options)?,
            _ => return Err(PyValueError::new_err(format!("there is no job {job:?}"))),
        }))
    }

    fn schema(&self) -> Vec<PartLayout> {
        let layout = |part: Part| {
            let fields = part.fields.iter().map(|field| (field.name, field.kind, field.offset));
            (part.name, fields.collect(), part.size, part.shape)
        };
        self.0.parts().into_iter().map(layout).collect()
    }

    fn state_words(&self) -> usize {
        self.0.sizes().0
    }

    fn small_words(&self) -> usize {
        self.0.sizes().1
    }

    /// Records of an earlier format, one after the other, in today's.
    fn upgrade<'py>(&self, py: Python<'py>, format: u32, state: PyReadonlyArray1<u32>) -> PyResult<Vector<'py, u32>> {
        let state = state.as_slice()?;
        Ok(py.detach(|| self.0.upgraded(format, state))?.into_pyarray(py))
    }

    /// Plays a panel, and returns how many rows were repeated, late and pending.
    fn update(
        &self,
        py: Python,
        engine: EngineOptions,
        panel: PanelArrays,
        mut state: Option<PyReadwriteArray1<u32>>,
        mut reports: Option<PyReadwriteArray1<u64>>,
    ) -> PyResult<(usize, usize, usize)> {
        let panel = panel.borrow()?;
        let state = state.as_mut().map(|state| state.as_slice_mut()).transpose()?;
        let reports = reports.as_mut().map(|reports| reports.as_slice_mut()).transpose()?;
        let left_out = engine.run(py, |engine| self.0.play(engine, &panel, state, reports))?;
        Ok((left_out.repeated, left_out.late, left_out.pending))
    }

    /// Adds up the rows on each date of the panel's calendar.
    fn survey(
        &self,
        py: Python,
        engine: EngineOptions,
        panel: PanelArrays,
        mut state: Option<PyReadwriteArray1<u32>>,
    ) -> PyResult<Sums> {
        let date_sums = Mutex::default();
        let mut panel = panel.borrow()?;
        if let Some(calendar) = &mut panel.calendar {
            calendar.purpose = Purpose::Survey(&date_sums);
        }
        let state = state.as_mut().map(|state| state.as_slice_mut()).transpose()?;
        engine.run(py, |engine| self.0.play(engine, &panel, state, None))?;
        Ok(Sums(date_sums.into_inner().unwrap_or_else(PoisonError::into_inner)))
    }

    /// Both at once, for an audit. It returns the sums too.
    fn update_and_survey(
        &self,
        py: Python,
        engine: EngineOptions,
        panel: PanelArrays,
        mut state: Option<PyReadwriteArray1<u32>>,
        mut reports: Option<PyReadwriteArray1<u64>>,
    ) -> PyResult<((usize, usize, usize), Sums)> {
        self.downcast::<Audit>()?;
        let date_sums = Mutex::default();
        let mut panel = panel.borrow()?;
        if let Some(calendar) = &mut panel.calendar {
            calendar.purpose = Purpose::SurveyAndBet(&date_sums);
        }
        let state = state.as_mut().map(|state| state.as_slice_mut()).transpose()?;
        let reports = reports.as_mut().map(|reports| reports.as_slice_mut()).transpose()?;
        let left_out = engine.run(py, |engine| self.0.play(engine, &panel, state, reports))?;
        let sums = Sums(date_sums.into_inner().unwrap_or_else(PoisonError::into_inner));
        Ok(((left_out.repeated, left_out.late, left_out.pending), sums))
    }

    /// Fills the reports of series with this state.
    fn recall(
        &self,
        py: Python,
        engine: EngineOptions,
        mut state: PyReadwriteArray1<u32>,
        mut reports: PyReadwriteArray1<u64>,
    ) -> PyResult<()> {
        let state = state.as_slice_mut()?;
        let reports = reports.as_slice_mut()?;
        engine.run(py, |engine| self.0.report(engine, state, reports))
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
        let panel = panel.borrow()?;
        let state = state.as_mut().map(|state| state.as_slice_mut()).transpose()?;
        let (mut numbers, mut times, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let mut observe = |series, time, report: &[u64]| {
            numbers.push(series);
            times.push(time);
            values.extend(words.iter().filter_map(|&word| report.get(word)));
        };
        EngineOptions::default().run(py, |engine| self.0.follow(engine, &panel, state, &mut observe))?;
        Ok((numbers.into_pyarray(py), times.into_pyarray(py), values.into_pyarray(py)))
    }

    fn can_refute(&self) -> PyResult<bool> {
        Ok(self.downcast::<Confirmation>()?.can_refute())
    }

    /// A confirmation's log ratio at each class, for each row in turn.
    fn evaluate_classes<'py>(&self, py: Python<'py>, panel: PanelArrays) -> PyResult<Vector<'py, f64>> {
        let confirmation = self.downcast::<Confirmation>()?;
        let panel = panel.borrow()?;
        Ok(py.detach(|| confirmation.evaluate_classes(&panel))?.into_pyarray(py))
    }

    /// A confirmation's log ratio, mean and variance for each row in turn.
    fn evaluate<'py>(&self, py: Python<'py>, panel: PanelArrays, strict: bool) -> PyResult<Vector<'py, f64>> {
        let confirmation = self.downcast::<Confirmation>()?;
        let panel = panel.borrow()?;
        let rows = py.detach(|| confirmation.evaluate(&panel, strict))?;
        Ok(PyArray1::from_slice(py, bytemuck::cast_slice(&rows)))
    }
}
