//! The bindings of a survey's sums, and of an audit's fleet.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};
use pythonize::pythonize;

use super::Vector;
use super::rule::Rule;
use crate::audit::{self, Audit, FleetFormat2};
use crate::saved;

/// It can be pickled, to come back from a cluster.
#[pyclass(module = "sidebet._core")]
#[derive(Default)]
pub(super) struct Sums(pub crate::DateSums);

#[pymethods]
impl Sums {
    #[new]
    #[pyo3(signature = (bytes = None))]
    fn new(bytes: Option<&[u8]>) -> PyResult<Self> {
        Ok(Self(bytes.map(|bytes| saved::from_bytes("survey", bytes)).transpose()?.unwrap_or_default()))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (Bound<'py, PyBytes>,)) {
        let bytes = saved::to_bytes(&self.0);
        (py.get_type::<Self>(), (PyBytes::new(py, &bytes),))
    }

    /// Moves other sums into these.
    fn absorb(&mut self, py: Python, mut other: PyRefMut<Self>) {
        let other = std::mem::take(&mut other.0);
        py.detach(|| self.0.merge(other));
    }

    fn take_table<'py>(
        &mut self,
        py: Python<'py>,
        fleet: usize,
        dates: PyReadonlyArray1<i64>,
        streams: usize,
        width: usize,
    ) -> PyResult<Vector<'py, i64>> {
        Ok(self.0.take_table(fleet, dates.as_slice()?, streams, width).into_pyarray(py))
    }
}

/// The columns of a ledger in state format 2.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Format2Arrays<'py> {
    times: PyReadonlyArray1<'py, i64>,
    standing: PyReadonlyArray1<'py, f64>,
    crossed_at: PyReadonlyArray1<'py, i64>,
    edges: PyReadonlyArray1<'py, f64>,
    counts: PyReadonlyArray1<'py, i64>,
    moments: PyReadonlyArray1<'py, i64>,
    dates: PyReadonlyArray1<'py, i64>,
    log_e: PyReadonlyArray1<'py, f64>,
    open_times: PyReadonlyArray1<'py, i64>,
    open_sums: PyReadonlyArray1<'py, i64>,
}

#[pyclass(module = "sidebet._core")]
pub(super) struct Fleet {
    rule: Py<Rule>,
    fleet: audit::Fleet,
}

impl Fleet {
    fn audit(&self) -> PyResult<&Audit> {
        self.rule.get().downcast()
    }
}

#[pymethods]
impl Fleet {
    #[new]
    fn new(rule: Py<Rule>, record: PyReadonlyArray1<u8>) -> PyResult<Self> {
        Ok(Self { fleet: audit::Fleet::from_bytes(rule.get().downcast()?, record.as_slice()?)?, rule })
    }

    #[staticmethod]
    fn after(rule: Py<Rule>, dates: PyReadonlyArray1<i64>) -> PyResult<Self> {
        Ok(Self { fleet: audit::Fleet::after(rule.get().downcast()?, dates.as_slice()?), rule })
    }

    #[staticmethod]
    fn from_format_2(rule: Py<Rule>, arrays: Format2Arrays) -> PyResult<Self> {
        let old = FleetFormat2 {
            times: arrays.times.as_slice()?,
            standing: arrays.standing.as_slice()?,
            crossed_at: arrays.crossed_at.as_slice()?.first().copied().unwrap_or(i64::MIN),
            edges: arrays.edges.as_slice()?,
            counts: arrays.counts.as_slice()?,
            moments: arrays.moments.as_slice()?,
            dates: arrays.dates.as_slice()?,
            log_e: arrays.log_e.as_slice()?,
            open_times: arrays.open_times.as_slice()?,
            open_sums: arrays.open_sums.as_slice()?,
        };
        Ok(Self { fleet: audit::Fleet::from_format_2(rule.get().downcast()?, old)?, rule })
    }

    fn record<'py>(&self, py: Python<'py>) -> Vector<'py, u8> {
        self.fleet.to_bytes().into_pyarray(py)
    }

    fn update<'py>(
        &mut self,
        py: Python<'py>,
        mut sums: PyRefMut<Sums>,
        number: usize,
        dates: PyReadonlyArray1<i64>,
        closing: i64,
    ) -> PyResult<Vector<'py, f32>> {
        let (audit, fleet) = (self.rule.get().downcast()?, &mut self.fleet);
        let (sums, dates) = (&mut sums.0, dates.as_slice()?);
        Ok(py.detach(|| fleet.update(audit, (sums, number), dates, closing)).into_pyarray(py))
    }

    fn is_off_on_average(&self) -> PyResult<bool> {
        Ok(self.fleet.is_off_on_average(self.audit()?))
    }

    fn latest<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.fleet.latest(self.audit()?))?)
    }

    /// The log of its evidence now and at its highest, the date on which it crossed, and the rows bet on.
    fn standing(&self) -> PyResult<(f64, f64, i64, i64)> {
        let evidence = self.fleet.evidence();
        let crossed_at = evidence.crossed_at().unwrap_or(i64::MIN);
        Ok((evidence.log_e, self.fleet.log_peak(), crossed_at, self.fleet.rows(self.audit()?)))
    }

    fn cells<'py>(&self, py: Python<'py>, fleets: usize) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.fleet.cells(self.audit()?, fleets))?)
    }

    fn history<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.fleet.history(self.audit()?))?)
    }

    fn changes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.fleet.changes())?)
    }

    fn coverage<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.fleet.coverage(self.audit()?))?)
    }

    fn outlook<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.fleet.outlook(self.audit()?))?)
    }
}
