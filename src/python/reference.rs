//! The bindings of a confirmation's reference, for many series at once.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use super::{InputError, Vector};
use crate::confirm::{CELLS, Cells, Draws, Residual};

/// The attributes of a `Residuals` in Python: some rows, and the series of each as a position among the keys.
#[derive(FromPyObject)]
pub(super) struct Residuals<'py> {
    keys: Vec<String>,
    series: PyReadonlyArray1<'py, u32>,
    times: PyReadonlyArray1<'py, i64>,
    low: PyReadonlyArray1<'py, f64>,
    high: PyReadonlyArray1<'py, f64>,
}

impl Residuals<'_> {
    /// The series, time and residual of each row.
    fn rows(&self) -> PyResult<impl Iterator<Item = (usize, i64, Residual)>> {
        let series = self.series.as_slice()?;
        if series.iter().any(|&position| position as usize >= self.keys.len()) {
            return Err(InputError::new_err("each row's series must be among the keys"));
        }
        let ranges = self.low.as_slice()?.iter().zip(self.high.as_slice()?);
        let rows = series.iter().zip(self.times.as_slice()?).zip(ranges);
        Ok(rows.map(|((&series, &time), (&low, &high))| (series as usize, time, Residual { low, high })))
    }

    fn draws(&self, seed: u64) -> Vec<Draws> {
        self.keys.iter().map(|key| Draws::new(key, seed)).collect()
    }
}

/// The edges of each series' cells in turn, and the draws that break ties with them.
#[pyfunction]
pub(super) fn reference_cells<'py>(
    py: Python<'py>,
    residuals: Residuals,
    seed: u64,
) -> PyResult<(Vector<'py, f64>, Vector<'py, f64>)> {
    let mut by_series = vec![Vec::new(); residuals.keys.len()];
    for (series, _, residual) in residuals.rows()? {
        by_series[series].push(residual);
    }
    let (mut edges, mut ties) = (Vec::new(), Vec::new());
    for (draws, own) in residuals.draws(seed).into_iter().zip(by_series) {
        let cells = Cells::new(draws, own)?;
        edges.extend(cells.edges);
        ties.extend(cells.ties);
    }
    Ok((edges.into_pyarray(py), ties.into_pyarray(py)))
}

/// The cell, draw, position and gaps of each residual. `rows`, `edges` and `ties` give the cells of each key in turn.
#[pyfunction]
pub(super) fn reference_places<'py>(
    py: Python<'py>,
    residuals: Residuals,
    seed: u64,
    rows: PyReadonlyArray1<u64>,
    edges: PyReadonlyArray1<f64>,
    ties: PyReadonlyArray1<f64>,
) -> PyResult<[Vector<'py, f64>; 4]> {
    let (edges, _) = edges.as_slice()?.as_chunks::<{ CELLS - 1 }>();
    let (ties, _) = ties.as_slice()?.as_chunks::<{ CELLS - 1 }>();
    let by_key = rows.as_slice()?.iter().zip(edges).zip(ties);
    let cells: Vec<_> = by_key.map(|((&rows, &edges), &ties)| Cells { rows, edges, ties }).collect();
    if cells.len() != residuals.keys.len() {
        return Err(InputError::new_err("the reference must have cells for each key"));
    }
    let draws = residuals.draws(seed);
    let mut columns = [const { Vec::new() }; 4];
    for (series, time, residual) in residuals.rows()? {
        let place = cells[series].place(draws[series], time, residual);
        for (column, value) in columns.iter_mut().zip([place.cell, place.draw, place.position, place.gaps]) {
            column.push(value);
        }
    }
    Ok(columns.map(|column| column.into_pyarray(py)))
}
