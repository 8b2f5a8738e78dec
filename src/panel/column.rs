//! Borrowed columns of numbers and times.

use crate::simd::{Ahead, Lanes, MAX_WIDTH, Real};

/// Marks a step at which a stream has no row.
pub(crate) const NO_ROW: u32 = u32::MAX;

/// The numbers behind a [`Column`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Values<'a> {
    F64(&'a [f64]),
    F32(&'a [f32]),
    I64(&'a [i64]),
    I32(&'a [i32]),
    U8(&'a [u8]),
}

/// Runs the same code on the slice of whichever type.
macro_rules! typed {
    ($values:expr, $slice:ident => $body:expr) => {
        match $values {
            Values::F64($slice) => $body,
            Values::F32($slice) => $body,
            Values::I64($slice) => $body,
            Values::I32($slice) => $body,
            Values::U8($slice) => $body,
        }
    };
}

/// One number per row. NaN means missing.
#[derive(Clone, Copy, Debug)]
pub struct Column<'a> {
    values: Values<'a>,
    start: usize,
    stride: usize,
}

/// Some rows of a panel, in the order they are wanted.
#[derive(Clone, Copy)]
pub(crate) enum Rows<'a> {
    /// Consecutive rows, from this one on.
    From(usize),
    /// These rows.
    Listed(&'a [u32]),
}

impl Rows<'_> {
    #[inline]
    pub fn get(self, index: usize) -> usize {
        match self {
            Self::From(first) => first + index,
            Self::Listed(rows) => rows[index] as usize,
        }
    }

    pub fn skip(self, count: usize) -> Self {
        match self {
            Self::From(first) => Self::From(first + count),
            Self::Listed(rows) => Self::Listed(&rows[count..]),
        }
    }
}

// Rounding a large integer keeps order, so it can make a tie but never flip a hit.
#[allow(clippy::unnecessary_cast)]
impl<'a> Column<'a> {
    /// Column `index` of a row-major matrix with `width` columns.
    pub fn of_matrix(values: Values<'a>, index: usize, width: usize) -> Self {
        Self { values, start: index, stride: width.max(1) }
    }

    pub(crate) fn len(&self) -> usize {
        typed!(self.values, slice => slice.len()).saturating_sub(self.start).div_ceil(self.stride)
    }

    pub(crate) fn is_single_precision(&self) -> bool {
        matches!(self.values, Values::F32(_))
    }

    pub(crate) fn get(&self, row: usize) -> f64 {
        typed!(self.values, slice => slice[self.start + row * self.stride] as f64)
    }

    /// Points each run at `len` rows from its first, if they are all doubles that lie side by side.
    #[inline(always)]
    pub(crate) fn in_place(&self, firsts: &[usize], len: usize, runs: &mut [&'a [f64]]) -> bool {
        let (Values::F64(slice), 0, 1) = (self.values, self.start, self.stride) else { return false };
        runs.iter_mut()
            .zip(firsts)
            .all(|(run, &first)| slice.get(first..first + len).map(|found| *run = found).is_some())
    }

    /// The memory of the rows that start at each of `firsts`. Each column of a matrix stands for a share of it.
    #[inline(always)]
    pub(crate) fn ahead(&self, firsts: [usize; MAX_WIDTH]) -> Ahead<'a> {
        let (bytes, size) = typed!(self.values, slice => (bytemuck::cast_slice(slice), size_of_val(slice).checked_div(slice.len()).unwrap_or(0)));
        Ahead { bytes, firsts, size, stride: self.stride, share: self.start }
    }

    /// Fills each step of `out` from a row for each lane, with NaN for [`NO_ROW`].
    pub(crate) fn gather<L: Lanes>(&self, rows: &[u32], out: &mut [L::Double]) {
        let Self { start, stride, .. } = *self;
        typed!(self.values, slice => {
            for (out, rows) in out.iter_mut().zip(rows.chunks_exact(L::WIDTH)) {
                for (lane, &row) in rows.iter().enumerate() {
                    let value = if row == NO_ROW { f64::NAN } else { slice[start + row as usize * stride] as f64 };
                    out.set_lane(lane, value);
                }
            }
        })
    }

    /// Fills `out` with the values of `rows`.
    #[inline(always)]
    pub(crate) fn read(&self, rows: Rows, out: &mut [f64]) {
        let Self { start, stride, .. } = *self;
        typed!(self.values, slice => match rows {
            Rows::From(first) if stride == 1 => {
                for (out, value) in out.iter_mut().zip(&slice[start + first..]) {
                    *out = *value as f64;
                }
            }
            Rows::From(first) => {
                for (out, value) in out.iter_mut().zip(slice[start + first * stride..].iter().step_by(stride)) {
                    *out = *value as f64;
                }
            }
            Rows::Listed(rows) => {
                for (out, row) in out.iter_mut().zip(rows) {
                    *out = slice[start + *row as usize * stride] as f64;
                }
            }
        })
    }
}

macro_rules! from_slice {
    ($($variant:ident $number:ty),+) => {$(
        impl<'a> From<&'a [$number]> for Column<'a> {
            fn from(values: &'a [$number]) -> Self {
                Self::of_matrix(Values::$variant(values), 0, 1)
            }
        }
    )+};
}
from_slice!(F64 f64, F32 f32, I64 i64, I32 i32, U8 u8);

/// The time of each row, in any unit.
#[derive(Clone, Copy, Debug)]
pub enum Times<'a> {
    /// A row's time is its position in the panel.
    Positions,
    /// Such as days.
    I32(&'a [i32]),
    /// Such as microseconds.
    I64(&'a [i64]),
}

impl Times<'_> {
    pub(crate) fn len(&self) -> Option<usize> {
        match self {
            Self::Positions => None,
            Self::I32(times) => Some(times.len()),
            Self::I64(times) => Some(times.len()),
        }
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> i64 {
        match self {
            Self::Positions => row as i64,
            Self::I32(times) => times[row].into(),
            Self::I64(times) => times[row],
        }
    }

    /// Whether the first `len` of two lists of rows have the same times.
    pub(crate) fn are_same(&self, rows: [Rows; 2], len: usize) -> bool {
        match (self, rows) {
            (Self::I32(times), [Rows::From(one), Rows::From(other)]) => times[one..][..len] == times[other..][..len],
            (Self::I64(times), [Rows::From(one), Rows::From(other)]) => times[one..][..len] == times[other..][..len],
            (_, [one, other]) => (0..len).all(|index| self.get(one.get(index)) == self.get(other.get(index))),
        }
    }
}
