//! Running standardisation of a numeric feature.

use crate::engine::{Persist, Visitor};
use crate::simd::{Lanes, Real, kernel};

/// Standardised values are clipped to this.
const CLIP: f32 = 4.0;
/// Values beyond this count as missing, as their squares would overflow.
const LARGEST: f64 = 1e150;
/// The weight of a value equal to the mean. It is too small to bet with, but its sign puts the row on a side,
/// so that a flag that has not yet changed is still counted under true or false.
const TRACE: f32 = 1e-9;

/// Running means forget beyond about this many rows, which keeps single precision from stalling them.
pub(super) const MEMORY: f32 = (1 << 20) as f32;

/// The mean and variance of a feature over the rows so far, the current one included.
#[derive(Clone, Copy)]
pub(super) struct Scale<L: Lanes> {
    rows: L::Single,
    mean: L::Double,
    variance: L::Double,
}

/// Set where a feature has a value that can be used.
#[inline(always)]
pub(super) fn usable<D: Real<f64>>(value: D) -> D::Mask {
    value.abs().lt(value.splat(LARGEST))
}

impl<L: Lanes> Scale<L> {
    pub fn new(lanes: L) -> Self {
        Self { rows: lanes.single(0.0), mean: lanes.double(0.0), variance: lanes.double(0.0) }
    }

    /// Writes each value, standardised, to `out`. It is 0 where the value is missing or the step is not live.
    pub fn standardise<'a>(
        &mut self,
        lanes: L,
        values: &[L::Double],
        live: &[L::Single],
        out: impl Iterator<Item = &'a mut L::Single>,
    ) {
        kernel!(lanes, {
            let Self { mut rows, mut mean, mut variance } = *self;
            let (zero, one, trace) = (lanes.single(0.0), lanes.single(1.0), lanes.single(TRACE));
            for ((value, live), out) in values.iter().zip(live).zip(out) {
                let seen = lanes.indicator(usable(*value)) * *live;
                let value = value.where_else(usable(*value), mean);
                rows = (rows + seen).min(lanes.single(MEMORY));
                let (rate, before) = (lanes.widen(seen / rows.max(one)), value - mean);
                mean = mean + rate * before;
                let after = value - mean;
                variance = variance + rate * (before * after - variance);
                let square = lanes.narrow(after * after.abs() / (variance + f64::MIN_POSITIVE));
                let size = square.abs().sqrt().clip(trace, lanes.single(CLIP)) * seen;
                let high = zero.lt(square) | (square.eq(zero) & zero.lt(lanes.narrow(value)));
                *out = size.where_else(high, zero - size);
            }
            *self = Self { rows, mean, variance };
        })
    }
}

impl<L: Lanes> Persist<L> for Scale<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.single(&mut self.rows);
        visitor.double(&mut self.mean);
        visitor.double(&mut self.variance);
    }
}
