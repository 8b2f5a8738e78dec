//! The binding of a fleet's bets on periods, for a ranking or a comparison.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::Vector;
use super::fleet::Sums;
use super::rule::Rule;
use crate::compare::Comparison;
use crate::rank::{self, Options, Question, Ranking};

#[pyclass(module = "sidebet._core")]
pub(super) struct FleetContest {
    options: Options,
    fleet: rank::FleetContest,
}

#[pymethods]
impl FleetContest {
    /// An empty record is a fleet with no evidence.
    #[new]
    fn new(rule: &Rule, record: PyReadonlyArray1<u8>) -> PyResult<Self> {
        let (options, question) = match rule.downcast::<Ranking>() {
            Ok(ranking) => (Some(ranking.options.clone()), Question::AnyBeaten),
            Err(_) => (rule.downcast::<Comparison>()?.rivals.clone(), Question::WhichOfTwo),
        };
        let options = options.ok_or_else(|| PyValueError::new_err("margins have no periods"))?;
        let fleet = match record.as_slice()? {
            [] => rank::FleetContest::asking(&options, question),
            bytes => rank::FleetContest::from_bytes(&options, bytes)?,
        };
        Ok(Self { options, fleet })
    }

    fn record<'py>(&self, py: Python<'py>) -> Vector<'py, u8> {
        self.fleet.to_bytes().into_pyarray(py)
    }

    fn update(
        &mut self,
        py: Python,
        mut sums: PyRefMut<Sums>,
        number: usize,
        dates: PyReadonlyArray1<i64>,
    ) -> PyResult<()> {
        let (sums, dates) = (&mut sums.0, dates.as_slice()?);
        py.detach(|| self.fleet.update(&self.options, (sums, number), dates));
        Ok(())
    }

    /// For each side: the log of its evidence now and at its highest, and the date on which it crossed.
    fn standing(&self) -> [(f64, f64, i64); 2] {
        let evidence = self.fleet.evidence(&self.options);
        evidence.map(|side| (side.log_e, -side.p_value.ln(), side.crossed_at().unwrap_or(i64::MIN)))
    }

    #[getter]
    fn rows(&self) -> u64 {
        self.fleet.rows()
    }

    #[getter]
    fn periods(&self) -> u64 {
        self.fleet.periods()
    }

    fn wins(&self, own: usize, rival: usize) -> Option<u64> {
        self.fleet.wins(own, rival)
    }

    /// The words of its reports on the models, and of those on the pairs.
    fn reports<'py>(&self, py: Python<'py>) -> (Vector<'py, u64>, Vector<'py, u64>) {
        let (models, pairs) = self.fleet.reports(&self.options);
        (
            PyArray1::from_slice(py, bytemuck::cast_slice(&models)),
            PyArray1::from_slice(py, bytemuck::cast_slice(&pairs)),
        )
    }
}
