//! Running standardisation of numeric features.

use super::report::ScaleReport;
use crate::engine::{Persist, Visitor};
use crate::ledger::power_of_two;
use crate::simd::{Ahead, Lanes, Mask, Real, kernel};

/// Standardised values are clipped to this.
const CLIP: f32 = 4.0;
/// Larger values count as missing.
const LARGEST: f64 = 1e150;
/// A value this many units from the first becomes the new unit, before its square could overflow.
const FURTHEST: f32 = 1e15;
/// The first unit is 2 to minus this power.
const FINEST: f64 = 500.0;
/// Added to a variance, so that arithmetic on it stays clear of slow subnormal numbers.
const LEAST_VARIANCE: f32 = 1e-36;
/// Added to each standardised value, with the sign of the first. It is too small to bet with, but outweighs rounding,
/// so a value equal to its mean has a definite side, and a flag that has not yet changed counts as true or false.
const TRACE: f32 = 1e-6;
/// Running means forget beyond about this many rows, which keeps single precision from stalling them.
pub(super) const MEMORY: f32 = (1 << 20) as f32;

/// The mean and variance of a feature over the rows so far, the current one included.
#[derive(Clone, Copy)]
pub(super) struct Scale<L: Lanes> {
    /// The first value, or NaN. The rest are measured from it, so that single precision will do for them.
    anchor: L::Double,
    /// How often the unit of that measure has doubled.
    doublings: L::Single,
    rows: L::Single,
    mean: L::Single,
    variance: L::Single,
    /// 1 if it went blank after its first value, and before any other value.
    has_gone_blank: L::Single,
}

/// Set where a feature has a value that can be used.
#[inline(always)]
pub(super) fn usable<D: Real<f64>>(value: D) -> D::Mask {
    value.abs().lt(value.splat(LARGEST))
}

/// `1 / √value` to five digits, by Newton's method. It takes half the time of a root and a division.
#[inline(always)]
fn inverse_root<L: Lanes>(lanes: L, value: L::Single) -> L::Single {
    let (mut root, half) = (lanes.rough_inverse_root(value), value * -0.5);
    for _ in 0..2 {
        root = root * lanes.single(1.5).add_product(half * root, root);
    }
    root
}

/// The intercept and slope that turn a value into units from the anchor.
#[inline(always)]
fn measure<L: Lanes>(lanes: L, anchor: L::Double, doublings: L::Single) -> (L::Double, L::Double) {
    let per_unit = lanes.power_of_two(lanes.double(FINEST) - lanes.widen(doublings));
    (anchor * per_unit * -1.0, per_unit)
}

impl<L: Lanes> Scale<L> {
    pub fn new(lanes: L) -> Self {
        let zero = lanes.single(0.0);
        Self {
            anchor: lanes.double(f64::NAN),
            doublings: zero,
            rows: zero,
            mean: zero,
            variance: zero,
            has_gone_blank: zero,
        }
    }

    pub fn report(&self, lane: usize) -> ScaleReport {
        let unit = power_of_two(self.doublings.lane(lane) as i64 - FINEST as i64);
        let mean = self.anchor.lane(lane) + f64::from(self.mean.lane(lane)) * unit;
        let deviation = if mean.is_nan() { mean } else { f64::from(self.variance.lane(lane).sqrt()) * unit };
        ScaleReport { mean: mean as f32, deviation: deviation as f32 }
    }

    /// Shows `out` each step and its value, standardised. That is 0 where it is missing or the step is not `live`.
    #[inline(always)]
    pub fn standardise(
        &mut self,
        lanes: L,
        values: &[L::Double],
        work: &mut [[L::Single; 3]],
        ahead: &Ahead,
        live: impl Fn(usize) -> L::Single,
        mut out: impl FnMut(usize, L::Single),
    ) {
        kernel!(lanes, {
            let Self { mut anchor, mut doublings, mut rows, mut mean, mut variance, mut has_gone_blank } = *self;
            let (zero, one) = (lanes.single(0.0), lanes.single(1.0));
            for (step, value) in values.iter().enumerate() {
                if !(!anchor.known()).any() {
                    break;
                }
                let is_first = !anchor.known() & usable(*value) & lanes.double(0.0).lt(lanes.widen(live(step)));
                anchor = value.where_else(is_first, anchor);
            }
            let trace =
                lanes.single(TRACE).where_else(zero.lt(lanes.indicator(lanes.double(0.0).lt(anchor))), zero - TRACE);
            let (mut origin, mut per_unit) = measure(lanes, anchor, doublings);
            // A processor overlaps two short chains of operations far better than one long one.
            for (step, (value, work)) in values.iter().zip(&mut *work).enumerate() {
                ahead.part::<L>(step);
                let (exact, mut value) = (*value, lanes.narrow(origin.add_product(*value, per_unit)));
                if lanes.single(FURTHEST).le(value.abs()).any() {
                    let is_far =
                        zero.lt(lanes.indicator(usable(exact)) * live(step)) & lanes.single(FURTHEST).le(value.abs());
                    let power =
                        lanes.narrow(lanes.exponent((exact - anchor).abs()) + FINEST).where_else(is_far, doublings);
                    let shrink = lanes.narrow(lanes.power_of_two(lanes.widen(doublings - power)));
                    (doublings, mean, variance) = (power, mean * shrink, variance * shrink * shrink);
                    (origin, per_unit) = measure(lanes, anchor, doublings);
                    value = lanes.narrow(origin.add_product(exact, per_unit)).where_else(is_far, value);
                }
                let seen = value.abs().lt(live(step) * FURTHEST);
                rows = (rows + 1.0).min(lanes.single(MEMORY)).where_else(seen, rows);
                let (rate, before) = ((one / rows).where_else(seen, zero), (value - mean).where_else(seen, zero));
                let (after, kept) = (before * (one - rate), one - rate);
                (mean, variance) =
                    (mean.add_product(rate, before), (rate * before * after).add_product(variance, kept));
                *work = [after, variance, trace.where_else(seen, zero)];
            }
            // A lone step is a monitor's day, whose next rows lie just after.
            if values.len() > 1 {
                ahead.from::<L>(values.len());
            }
            // A flag that is 1 or blank never varies. While that lasts, having a value counts as one deviation.
            if self.variance.eq(zero).any() {
                let mut has_begun = zero.lt(self.rows);
                for (step, [_, variance, trace]) in work[..values.len()].iter_mut().enumerate() {
                    let is_constant = variance.eq(zero);
                    let has_value = zero.lt(trace.abs());
                    let goes_blank = is_constant & has_begun & !has_value & zero.lt(live(step));
                    has_gone_blank = one.where_else(goes_blank, has_gone_blank);
                    has_begun = has_begun | has_value;
                    *trace = (*trace / TRACE).where_else(is_constant & zero.lt(has_gone_blank), *trace);
                }
            }
            for (step, &[after, variance, trace]) in work[..values.len()].iter().enumerate() {
                let standardised = after * inverse_root(lanes, variance + LEAST_VARIANCE);
                out(step, standardised.clip(zero - CLIP, zero + CLIP) + trace);
            }
            *self = Self { anchor, doublings, rows, mean, variance, has_gone_blank };
        })
    }
}

impl<L: Lanes> Persist<L> for Scale<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.double(&mut self.anchor);
        visitor.integer(&mut self.doublings);
        // Centred, so that up to 65,535 rows make a small word.
        let mut rows = self.rows - 32_768.0;
        visitor.integer(&mut rows);
        self.rows = rows + 32_768.0;
        [&mut self.mean, &mut self.variance].into_iter().for_each(|field| visitor.single(field));
        if visitor.format() >= 3 {
            visitor.integer(&mut self.has_gone_blank);
        }
    }
}
