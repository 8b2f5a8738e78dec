//! Predictable tilts: a shift fitted to the outcomes known at each origin.
//!
//! Both methods maximise the log ratio's quadratic expansion at the source, which for a normal source is exact.
//!
//! Unless they are given, the ridge and the bound are in *natural units*, which are mostly the source's standard
//! deviations. The evidence then depends neither on the unit of the outcome nor on those of the directions.

use super::family::with_family;
use super::sheet::Sheet;
use super::{Method, Source, Value};
use crate::Horizon;
use crate::engine::{Persist, Strand, Track, Visitor};
use crate::linear::{Newton, dot};
use crate::simd::{Lanes, Packed, Real, kernel};

/// The squared gradients estimate the curvature, so a whole Newton step is right.
const RATE: f64 = 1.0;
/// With no bound given, a shift is at most this many natural units.
const NATURAL_BOUND: f64 = 1.5;

/// The places in a row of its slope, its curvature and its first direction. Its natural units come last, if needed.
const SLOPE: usize = 0;
const CURVATURE: usize = 1;
const DIRECTIONS: usize = 2;

enum Fit<L: Lanes> {
    /// `Σ g × slope` and `prior + Σ g² × curvature`. Section 5.7 of the paper.
    PlugIn([L::Double; 2]),
    /// With room for one row's directions.
    Newton(Newton<L>, Vec<L::Single>),
}

/// How far a coefficient of 1 typically moves a row along one direction, in natural units.
#[derive(Clone, Copy)]
struct Reach<D> {
    /// Over the rows that it moves at all.
    squares: D,
    rows: D,
}

impl<D: Real<f64>> Reach<D> {
    #[inline(always)]
    fn add(&mut self, distance: D) {
        let zero = distance.splat(0.0);
        self.squares = self.squares.add_product(distance, distance);
        self.rows = (self.rows + 1.0).where_else(zero.lt(distance.abs()), self.rows);
    }

    /// The mean square, or 1 before there is one.
    #[inline(always)]
    fn square(self) -> D {
        let zero = self.rows.splat(0.0);
        (self.squares / self.rows).where_else(zero.lt(self.squares), zero + 1.0)
    }
}

pub(super) struct Learner<L: Lanes> {
    along: Vec<Value>,
    bound: Option<f64>,
    /// All 0 where a row is not live.
    rows: Track<L::Double>,
    /// One for each direction, or none if the prior is given.
    reaches: Vec<Reach<L::Double>>,
    fit: Fit<L>,
}

/// The nearest value within the bound, and 0 for NaN.
#[inline(always)]
fn bounded<D: Real<f64>>(value: D, bound: D) -> D {
    value.where_else(value.known(), value.splat(0.0)).clip(bound * -1.0, bound)
}

/// A row's natural units per unit of shift, or 1 if it is not live.
#[inline(always)]
fn units_of<D: Real<f64>>(row: &[D]) -> D {
    let units = row[row.len() - 1];
    units.where_else(units.splat(0.0).lt(units), units.splat(1.0))
}

/// The most that a row may be shifted.
#[inline(always)]
fn limit_of<D: Real<f64>>(row: &[D], bound: Option<f64>) -> D {
    match bound {
        Some(bound) => row[0].splat(bound),
        None => row[0].splat(NATURAL_BOUND) / units_of(row),
    }
}

impl<L: Lanes> Learner<L> {
    pub fn new(
        lanes: L,
        along: &[Value],
        prior: Option<f64>,
        bound: Option<f64>,
        method: Method,
        horizon: Horizon,
    ) -> Self {
        let zero = lanes.double(0.0);
        let fit = match method {
            Method::PlugIn => Fit::PlugIn([zero, lanes.double(prior.unwrap_or(0.0))]),
            Method::Newton => {
                let newton = Newton::new(lanes, along.len(), RATE, prior.unwrap_or(1.0));
                Fit::Newton(newton, vec![lanes.single(0.0); along.len()])
            }
        };
        let needs_units = prior.is_none() || bound.is_none();
        let width = DIRECTIONS + along.len() + usize::from(needs_units);
        let reaches = if prior.is_none() { vec![Reach { squares: zero, rows: zero }; along.len()] } else { Vec::new() };
        Self { along: along.to_vec(), bound, rows: Track::new::<L>(zero, width, horizon.into()), reaches, fit }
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
            let zero = sheet.lanes.double(0.0);
            for step in 0..sheet.len {
                let [slope, curvature] = family.at(sheet, step).information(sheet.outcome(step));
                slopes[step] = slope.where_else(sheet.is_live(step), zero);
                curvatures[step] = curvature.where_else(sheet.is_live(step), zero);
            }
        });
        self.fill(strand, SLOPE, &work[0], steps);
        self.fill(strand, CURVATURE, &work[1], steps);
        for direction in 0..self.along.len() {
            sheet.where_live(self.along[direction], &mut work[0]);
            self.fill(strand, DIRECTIONS + direction, &work[0], steps);
        }
        let last = DIRECTIONS + self.along.len();
        if last < self.rows.width() {
            let units = &mut work[0];
            with_family!(sheet, source, family => {
                for (step, units) in units[..sheet.len].iter_mut().enumerate() {
                    let own = family.at(sheet, step).units_per_nudge();
                    *units = own.where_else(sheet.is_live(step), sheet.lanes.double(0.0));
                }
            });
            self.fill(strand, last, &work[0], steps);
        }
        strand.lanes.pack(steps, &mut work[0], |out| self.play(strand.lanes, strand.slots(), out));
    }

    /// Sets one place of every row of the strand. `steps` is working space.
    fn fill(&mut self, strand: &Strand<L>, place: usize, packed: &[Packed<L>], steps: &mut [L::Double]) {
        let (lanes, width) = (strand.lanes, self.rows.width());
        let values = lanes.unpack(packed, steps);
        let rows = self.rows.now_mut(strand.len);
        kernel!(lanes, {
            for (row, value) in rows.chunks_exact_mut(width).zip(values) {
                row[place] = *value;
            }
        })
    }

    fn play(&mut self, lanes: L, slots: &[usize], out: &mut [L::Double]) {
        let (steps, width, bound) = (out.len(), self.rows.width(), self.bound);
        kernel!(lanes, {
            self.rows.delay_in_ring(slots);
            let rows = self.rows.now(steps).chunks_exact(width).zip(self.rows.due(steps).chunks_exact(width));
            let reaches = &mut self.reaches[..];
            match &mut self.fit {
                Fit::PlugIn(sums) => {
                    let [mut slope, mut curvature] = *sums;
                    for ((now, due), out) in rows.zip(out) {
                        let coefficient = slope / with_ridge(curvature, reaches.first());
                        *out = match bound {
                            Some(bound) => bounded(coefficient, lanes.double(bound)) * now[DIRECTIONS],
                            None => bounded(coefficient * now[DIRECTIONS], limit_of(now, None)),
                        };
                        measure(reaches, due);
                        slope = slope.add_product(due[DIRECTIONS], due[SLOPE]);
                        curvature = curvature.add_product(due[DIRECTIONS] * due[DIRECTIONS], due[CURVATURE]);
                    }
                    *sums = [slope, curvature];
                }
                Fit::Newton(newton, vector) => {
                    for ((now, due), out) in rows.zip(out) {
                        let (shift, _) = predict(lanes, newton, reaches, now, vector);
                        *out = bounded(shift, limit_of(now, bound));
                        measure(reaches, due);
                        let (wanted, units) = predict(lanes, newton, reaches, due, vector);
                        let amount = bounded(wanted, limit_of(due, bound));
                        let slope = lanes.narrow((due[SLOPE] - due[CURVATURE] * amount) / units);
                        newton.step(vector, lanes.narrow((wanted - amount) * units), slope, lanes.single(1.0));
                    }
                }
            }
        })
    }

    /// The coefficient of each direction now.
    pub fn estimates(&self, lane: usize, out: &mut [f64]) {
        let reach = |direction: usize| {
            let reach = self.reaches.get(direction)?;
            Some(Reach { squares: reach.squares.lane(lane), rows: reach.rows.lane(lane) })
        };
        match &self.fit {
            Fit::PlugIn([slope, curvature]) => {
                let coefficient = slope.lane(lane) / with_ridge(curvature.lane(lane), reach(0).as_ref());
                out[0] = bounded(coefficient, self.bound.unwrap_or(f64::INFINITY));
            }
            Fit::Newton(newton, _) => {
                for (direction, (out, theta)) in out.iter_mut().zip(&newton.theta).enumerate() {
                    *out = f64::from(theta.lane(lane)) / reach(direction).map_or(1.0, |reach| reach.square().sqrt());
                }
            }
        }
    }
}

/// Adds the information of one typical row, unless a prior was given and so is in the sum already.
#[inline(always)]
fn with_ridge<D: Real<f64>>(curvature: D, reach: Option<&Reach<D>>) -> D {
    if let Some(reach) = reach { curvature + reach.square() } else { curvature }
}

/// Lets each direction's reach learn from a row that has fallen due.
#[inline(always)]
fn measure<D: Real<f64>>(reaches: &mut [Reach<D>], row: &[D]) {
    for (reach, direction) in reaches.iter_mut().zip(&row[DIRECTIONS..]) {
        reach.add(*direction * units_of(row));
    }
}

/// The shift that the coefficients give a row, and how many of their units a shift of 1 is.
///
/// It leaves the row's directions in `vector`, each as a multiple of its reach if the prior is not given.
#[inline(always)]
fn predict<L: Lanes>(
    lanes: L,
    newton: &Newton<L>,
    reaches: &[Reach<L::Double>],
    row: &[L::Double],
    vector: &mut [L::Single],
) -> (L::Double, L::Double) {
    let units = if reaches.is_empty() { lanes.double(1.0) } else { units_of(row) };
    for (direction, (single, value)) in vector.iter_mut().zip(&row[DIRECTIONS..]).enumerate() {
        *single = lanes.narrow(match reaches.get(direction) {
            Some(reach) => *value * units / reach.square().sqrt(),
            None => *value,
        });
    }
    (lanes.widen(dot(&newton.theta, vector)) / units, units)
}

impl<L: Lanes> Persist<L> for Learner<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.rows.visit(visitor, |visitor, value| visitor.double(value));
        match &mut self.fit {
            Fit::PlugIn(sums) => visitor.doubles(sums),
            Fit::Newton(newton, _) => newton.visit(visitor),
        }
        // Format 2 always gave the prior, so it has no reaches.
        for reach in &mut self.reaches {
            visitor.double(&mut reach.squares);
            visitor.count(&mut reach.rows);
        }
    }
}
