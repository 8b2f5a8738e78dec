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
    ///
    /// It takes three passes because a processor overlaps short chains of operations far better than long ones.
    pub fn standardise<'a>(
        &mut self,
        lanes: L,
        values: &[L::Double],
        live: &[L::Single],
        work: &mut Workspace<L>,
        out: impl Iterator<Item = &'a mut L::Single>,
    ) {
        let steps = values.len();
        kernel!(lanes, {
            let Self { mut rows, mut mean, mut variance } = *self;
            let (zero, one, trace) = (lanes.single(0.0), lanes.single(1.0), lanes.single(TRACE));
            let (rates, squares, live) = (&mut work.rates[..steps], &mut work.squares[..steps], &live[..steps]);
            for step in 0..steps {
                let seen = lanes.indicator(usable(values[step])) * live[step];
                rows = (rows + seen).min(lanes.single(MEMORY));
                rates[step] = seen / rows.max(one);
            }
            for step in 0..steps {
                let value = values[step].where_else(usable(values[step]), lanes.double(0.0));
                let (rate, before) = (lanes.widen(rates[step]), value - mean);
                mean = mean.add_product(rate, before);
                let after = value - mean;
                variance = variance.add_product(rate, before * after - variance);
                squares[step] = lanes.narrow(after * after.abs() / (variance + f64::MIN_POSITIVE));
            }
            for (step, out) in (0..steps).zip(out) {
                let (square, seen) = (squares[step], zero.lt(rates[step]));
                let size = square.abs().sqrt().clip(trace, lanes.single(CLIP)).where_else(seen, zero);
                let high = zero.lt(square.where_else(zero.lt(square.abs()), lanes.narrow(values[step])));
                *out = size.where_else(high, zero - size);
            }
            *self = Self { rows, mean, variance };
        })
    }
}

/// What [`Scale::standardise`] passes from one loop to the next.
pub(super) struct Workspace<L: Lanes> {
    rates: Vec<L::Single>,
    squares: Vec<L::Single>,
}

impl<L: Lanes> Workspace<L> {
    pub fn new(lanes: L) -> Self {
        let blank = vec![lanes.single(0.0); L::STEPS];
        Self { rates: blank.clone(), squares: blank }
    }
}

impl<L: Lanes> Persist<L> for Scale<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.single(&mut self.rows);
        visitor.double(&mut self.mean);
        visitor.double(&mut self.variance);
    }
}
