//! Predictable tilts: a shift fitted to the outcomes known at each origin.
//!
//! Both methods maximise the log ratio's quadratic expansion at the source, which for a normal source is exact.

use super::family::with_family;
use super::sheet::Sheet;
use super::{Method, Source, Value};
use crate::Horizon;
use crate::engine::{Persist, Strand, Track, Visitor};
use crate::linear::{Newton, dot};
use crate::simd::{Lanes, Packed, Real, kernel};

/// The squared gradients estimate the curvature, so a whole Newton step is right.
const RATE: f64 = 1.0;

enum Fit<L: Lanes> {
    /// `Σ g × slope` and `prior + Σ g² × curvature`. Section 5.7 of the paper.
    PlugIn([L::Double; 2]),
    /// With room for one row's directions.
    Newton(Newton<L>, Vec<L::Single>),
}

pub(super) struct Learner<L: Lanes> {
    along: Vec<Value>,
    bound: f64,
    /// Each row's slope, curvature and directions. All 0 where it is not live.
    rows: Track<L::Double>,
    fit: Fit<L>,
}

/// The nearest value within the bound, and 0 for NaN.
#[inline(always)]
fn bounded<D: Real<f64>>(value: D, bound: f64) -> D {
    value.where_else(value.known(), value.splat(0.0)).clip(value.splat(-bound), value.splat(bound))
}

impl<L: Lanes> Learner<L> {
    pub fn new(lanes: L, along: &[Value], prior: f64, bound: f64, method: Method, horizon: Horizon) -> Self {
        let fit = match method {
            Method::PlugIn => Fit::PlugIn([lanes.double(0.0), lanes.double(prior)]),
            Method::Newton => {
                Fit::Newton(Newton::new(lanes, along.len(), RATE, prior), vec![lanes.single(0.0); along.len()])
            }
        };
        Self { along: along.to_vec(), bound, rows: Track::new::<L>(lanes.double(0.0), 2 + along.len(), horizon.0), fit }
    }

    /// Writes the shift for each row of the sheet to `work[0]`, and learns from the rows that fall due.
    pub fn amounts(
        &mut self,
        strand: &Strand<L>,
        sheet: &Sheet<L::Full>,
        source: &Source,
        work: &mut [Vec<Packed<L>>; 2],
        steps: &mut [L::Double],
    ) {
        let [slopes, curvatures] = &mut *work;
        with_family!(sheet, source, family => {
            for step in 0..sheet.len {
                let ([slope, curvature], zero) = (family.at(sheet, step).information(sheet.outcome(step)), sheet.lanes.double(0.0));
                (slopes[step], curvatures[step]) = (slope.where_else(sheet.is_live(step), zero), curvature.where_else(sheet.is_live(step), zero));
            }
        });
        let (lanes, width) = (strand.lanes, self.rows.width());
        for position in 0..width {
            if position >= 2 {
                sheet.where_live(self.along[position - 2], &mut work[1]);
            }
            let (values, rows) = (lanes.unpack(&work[position.min(1)], steps), self.rows.now_mut(strand.len));
            kernel!(lanes, {
                for (row, value) in rows.chunks_exact_mut(width).zip(values) {
                    row[position] = *value;
                }
            })
        }
        lanes.pack(steps, &mut work[0], |out| self.play(lanes, strand.slots(), out));
    }

    fn play(&mut self, lanes: L, slots: &[usize], out: &mut [L::Double]) {
        let (steps, width, bound) = (out.len(), self.rows.width(), self.bound);
        kernel!(lanes, {
            self.rows.delay(slots);
            let rows = self.rows.now(steps).chunks_exact(width).zip(self.rows.due(steps).chunks_exact(width));
            match &mut self.fit {
                Fit::PlugIn(sums) => {
                    let [mut slope, mut curvature] = *sums;
                    for ((now, due), out) in rows.zip(out) {
                        *out = bounded(slope / curvature, bound) * now[2];
                        (slope, curvature) =
                            (slope.add_product(due[2], due[0]), curvature.add_product(due[2] * due[2], due[1]));
                    }
                    *sums = [slope, curvature];
                }
                Fit::Newton(newton, vector) => {
                    for ((now, due), out) in rows.zip(out) {
                        *out = bounded(lanes.widen(predict(lanes, newton, now, vector)), bound);
                        let wanted = lanes.widen(predict(lanes, newton, due, vector));
                        let amount = bounded(wanted, bound);
                        let slope = lanes.narrow(due[0] - due[1] * amount);
                        newton.step(vector, lanes.narrow(wanted - amount), slope, lanes.single(1.0));
                    }
                }
            }
        })
    }

    /// The coefficient of each direction now.
    pub fn estimates(&self, lane: usize, out: &mut [f64]) {
        match &self.fit {
            Fit::PlugIn([slope, curvature]) => out[0] = bounded(slope.lane(lane) / curvature.lane(lane), self.bound),
            Fit::Newton(newton, _) => {
                out.iter_mut().zip(&newton.theta).for_each(|(out, theta)| *out = theta.lane(lane).into())
            }
        }
    }
}

/// Leaves the row's directions in `vector`.
#[inline(always)]
fn predict<L: Lanes>(lanes: L, newton: &Newton<L>, row: &[L::Double], vector: &mut [L::Single]) -> L::Single {
    for (single, direction) in vector.iter_mut().zip(&row[2..]) {
        *single = lanes.narrow(*direction);
    }
    dot(&newton.theta, vector)
}

impl<L: Lanes> Persist<L> for Learner<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.rows.past.in_order_mut(visitor.elapsed()).for_each(|value| visitor.double(value));
        match &mut self.fit {
            Fit::PlugIn(sums) => visitor.doubles(sums),
            Fit::Newton(newton, _) => newton.visit(visitor),
        }
    }
}
