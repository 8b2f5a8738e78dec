//! Borrows NumPy arrays as a [`Panel`].

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::{Calendar, Column, Panel, Purpose, Times, Values};

type Array<'py, T> = PyReadonlyArray1<'py, T>;

#[derive(FromPyObject)]
enum Numbers<'py> {
    F64(Array<'py, f64>),
    F32(Array<'py, f32>),
    I64(Array<'py, i64>),
    I32(Array<'py, i32>),
    U8(Array<'py, u8>),
}

/// A flattened matrix, the position of a column in it and the number of columns.
#[derive(FromPyObject)]
struct MatrixColumn<'py>(Numbers<'py>, usize, usize);

impl MatrixColumn<'_> {
    fn borrow(&self) -> PyResult<Column<'_>> {
        let values = match &self.0 {
            Numbers::F64(array) => Values::F64(array.as_slice()?),
            Numbers::F32(array) => Values::F32(array.as_slice()?),
            Numbers::I64(array) => Values::I64(array.as_slice()?),
            Numbers::I32(array) => Values::I32(array.as_slice()?),
            Numbers::U8(array) => Values::U8(array.as_slice()?),
        };
        Ok(Column::of_matrix(values, self.1, self.2))
    }
}

#[derive(FromPyObject)]
pub(super) enum TimeArray<'py> {
    I64(Array<'py, i64>),
    I32(Array<'py, i32>),
}

impl TimeArray<'_> {
    pub fn borrow(&self) -> PyResult<Times<'_>> {
        Ok(match self {
            Self::I64(array) => Times::I64(array.as_slice()?),
            Self::I32(array) => Times::I32(array.as_slice()?),
        })
    }
}

/// The attributes of a `Panel` in Python.
#[derive(FromPyObject)]
pub(super) struct PanelArrays<'py> {
    offsets: Array<'py, usize>,
    order: Option<Array<'py, u32>>,
    time: Option<TimeArray<'py>>,
    horizon: Option<Array<'py, u16>>,
    columns: Vec<MatrixColumn<'py>>,
    calendar: Option<CalendarArrays<'py>>,
}

/// The attributes of a `Calendar` in Python.
#[derive(FromPyObject)]
struct CalendarArrays<'py> {
    members: Array<'py, u32>,
    offsets: Array<'py, usize>,
    times: Array<'py, i64>,
    closing: Array<'py, i64>,
    advice: Array<'py, f32>,
}

impl PanelArrays<'_> {
    pub fn borrow(&self) -> PyResult<Panel<'_>> {
        Ok(Panel {
            offsets: self.offsets.as_slice()?,
            order: self.order.as_ref().map(Array::as_slice).transpose()?,
            time: self.time.as_ref().map_or(Ok(Times::Positions), TimeArray::borrow)?,
            horizon: self.horizon.as_ref().map(Array::as_slice).transpose()?,
            columns: self.columns.iter().map(MatrixColumn::borrow).collect::<PyResult<_>>()?,
            calendar: self.calendar.as_ref().map(CalendarArrays::borrow).transpose()?,
        })
    }
}

impl CalendarArrays<'_> {
    fn borrow(&self) -> PyResult<Calendar<'_>> {
        Ok(Calendar {
            members: self.members.as_slice()?,
            offsets: self.offsets.as_slice()?,
            times: self.times.as_slice()?,
            closing: self.closing.as_slice()?,
            purpose: Purpose::Advise(self.advice.as_slice()?),
        })
    }
}
