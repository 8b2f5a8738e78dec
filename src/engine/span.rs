//! The stretch of time that a series has settled, which opens its state record.

use bytemuck::{Pod, Zeroable};

use super::state::{join, split};
use crate::schema::describe;

/// The times that a series has settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    /// How many there are.
    pub steps: u64,
    /// The first, or `i64::MIN` if there are none.
    pub first: i64,
    /// The last, or `i64::MIN` if there are none.
    pub last: i64,
}

describe!(Span { steps, first, last });

impl Span {
    /// Its size in a state record.
    pub(super) const WORDS: usize = 5;
    pub(crate) const EMPTY: Self = Self { steps: 0, first: i64::MIN, last: i64::MIN };

    /// The span of the series with this state.
    pub fn of(record: &[u32]) -> Self {
        match record.get(..Self::WORDS) {
            Some(&[steps, ref times @ ..]) if steps > 0 => {
                Self { steps: steps.into(), first: join(times) as i64, last: join(&times[2..]) as i64 }
            }
            _ => Self::EMPTY,
        }
    }

    pub(super) fn write(self, record: &mut [u32]) {
        let ([a, b], [c, d]) = (split(self.first as u64), split(self.last as u64));
        record[..Self::WORDS].copy_from_slice(&[u32::try_from(self.steps).unwrap_or(u32::MAX), a, b, c, d]);
    }

    /// This span and then a later one.
    pub(super) fn then(self, later: Self) -> Self {
        match (self.steps, later.steps) {
            (0, _) => later,
            (_, 0) => self,
            (before, after) => Self { steps: before + after, first: self.first, last: later.last },
        }
    }
}

/// The last time that a series has settled, given its state.
pub fn settled(record: &[u32]) -> Option<i64> {
    let span = Span::of(record);
    (span.steps > 0).then_some(span.last)
}
