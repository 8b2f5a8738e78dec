//! The rows in hand, in full vectors: their columns, which of them can be bet on, and their log likelihood ratios.

use std::cell::RefCell;

use super::check::Domain;
use super::family::{Family, with_family};
use super::{Change, Confirmation, Correction, Source, Statistic, Step, Value};
use crate::Error;
use crate::simd::{Lanes, MAX_STEPS, Mask, Real, Truth, kernel, math};

const NO_NORMALISER: &str = "the correction has no finite normaliser, or moves the mean out of its range";

/// Something wrong at a step of a lane.
pub(super) struct Fault {
    lane: usize,
    step: usize,
    column: Option<usize>,
    problem: &'static str,
}

impl Fault {
    /// `row` gives the row at a lane and step of `L`, whose steps the sheet holds packed.
    pub fn at<L: Lanes>(self, row: impl Fn(usize, usize) -> usize) -> Error {
        let (lane, step) = L::locate(self.lane, self.step);
        Error::Row { row: row(lane, step), column: self.column, problem: self.problem }
    }
}

/// Returns a [`Fault`] if the mask is set at any step.
macro_rules! forbid {
    ($sheet:expr, $step:ident => $mask:expr, $column:expr, $problem:expr) => {{
        let (lanes, len) = ($sheet.lanes, $sheet.len);
        let mut any = lanes.double(0.0).lt(lanes.double(0.0));
        for $step in 0..len {
            any = any | $mask;
        }
        if any.any() {
            for $step in 0..len {
                let set = lanes.indicator($mask);
                if let Some(lane) = (0..L::WIDTH).find(|&lane| set.lane(lane) != 0.0) {
                    return Err(Fault { lane, step: $step, column: $column, problem: $problem });
                }
            }
        }
    }};
}

pub(super) struct Sheet<L: Lanes> {
    pub lanes: L,
    pub len: usize,
    /// By panel column. Empty for one not in use.
    pub columns: Vec<Vec<L::Double>>,
    outcome: usize,
    /// With a reference: each row's normal score. Otherwise empty.
    scores: Vec<L::Double>,
    /// Whether every row is live, which spares looking at each.
    complete: bool,
    /// If not, 1 where a row is live and 0 elsewhere.
    live: Vec<L::Double>,
    /// Working space for a categorical source.
    pub weights: RefCell<Vec<[L::Double; 2]>>,
}

impl<L: Lanes> Sheet<L> {
    pub fn new(lanes: L, rule: &Confirmation) -> Self {
        let (inputs, outcome) = (&rule.inputs, rule.options.outcome);
        let mut columns = vec![Vec::new(); inputs.columns()];
        inputs.0.iter().for_each(|&(column, _)| columns[column] = vec![lanes.double(0.0); MAX_STEPS]);
        Self {
            lanes,
            len: 0,
            columns,
            outcome,
            weights: RefCell::default(),
            scores: Vec::new(),
            complete: true,
            live: vec![lanes.double(0.0); MAX_STEPS],
        }
    }

    #[inline(always)]
    pub fn get(&self, value: Value, step: usize) -> L::Double {
        match value {
            Value::Column(column) => self.columns[column][step],
            Value::Constant(value) => self.lanes.double(value),
        }
    }

    #[inline(always)]
    pub fn outcome(&self, step: usize) -> L::Double {
        self.columns[self.outcome][step]
    }

    /// Takes in `len` steps through `load`, checks each number that is present, and finds the live rows.
    ///
    /// It returns how many rows have an outcome, how many are live, and how many of those the source ruled out,
    /// unless those are going to be dropped as outliers.
    pub fn read(
        &mut self,
        rule: &Confirmation,
        len: usize,
        mut load: impl FnMut(usize, &mut [L::Double]),
    ) -> Result<[L::Double; 3], Fault> {
        self.len = len;
        for (column, values) in self.columns.iter_mut().enumerate().filter(|(_, values)| !values.is_empty()) {
            load(column, &mut values[..len]);
        }
        let (lanes, source) = (self.lanes, &rule.options.source);
        let [known, live] = self.check_domains(rule)?;
        let has_full_support = matches!(source, Source::Normal { .. } | Source::Other) && rule.source_density.is_none();
        if has_full_support || rule.outliers.is_some() {
            return Ok([known, live, kernel!(lanes, lanes.double(0.0))]);
        }
        let this = &*self;
        with_family!(this, source, family => {
            if let Source::Categorical { probabilities } = source {
                forbid!(this, step => improper(this, probabilities, step), None, "the probabilities must sum to 1");
            }
            let (mut impossible, one) = (lanes.double(0.0), lanes.double(1.0));
            for step in 0..len {
                let mut ruled_out = family.at(this, step).rules_out(this.outcome(step));
                if let Some(column) = rule.source_density {
                    ruled_out = ruled_out | this.columns[column][step].eq(lanes.double(f64::NEG_INFINITY));
                }
                impossible = (impossible + if this.complete { one } else { this.live[step] }).where_else(ruled_out, impossible);
            }
            Ok([known, live, impossible])
        })
    }

    fn check_domains(&mut self, rule: &Confirmation) -> Result<[L::Double; 2], Fault> {
        let (lanes, len) = (self.lanes, self.len);
        kernel!(lanes, {
            let (zero, one) = (lanes.double(0.0), lanes.double(1.0));
            self.complete = true;
            for &(column, domain) in &rule.inputs.0 {
                let values = &self.columns[column][..len];
                if !domain.surely_holds(values, zero) {
                    forbid!(self, step => values[step].known() & !domain.holds(values[step]), Some(column), domain.rule());
                    for (live, value) in self.live.iter_mut().zip(values) {
                        *live = if self.complete { one } else { *live }.where_else(value.known(), zero);
                    }
                    self.complete = false;
                }
            }
            if self.complete {
                return Ok([lanes.double(len as f64); 2]);
            }
            let (mut known, mut live) = (zero, zero);
            for step in 0..len {
                (known, live) = (known + one.where_else(self.outcome(step).known(), zero), live + self.live[step]);
            }
            Ok([known, live])
        })
    }

    /// Withdraws some live rows, given by step and lane, and returns how many each lane had.
    pub fn withdraw(&mut self, rows: &[[usize; 2]]) -> L::Double {
        if self.complete && !rows.is_empty() {
            self.complete = false;
            self.live.fill(self.lanes.double(1.0));
        }
        let mut count = self.lanes.double(0.0);
        for &[step, lane] in rows {
            self.live[step].set_lane(lane, 0.0);
            count.set_lane(lane, count.lane(lane) + 1.0);
        }
        count
    }

    /// Replaces each outcome by the one that lies `score` standard deviations from its source's mean.
    pub fn stand_in(&mut self, source: &Source, scores: &[L::Double]) {
        let (mut outcomes, this) = (std::mem::take(&mut self.scores), &*self);
        outcomes.resize(MAX_STEPS, self.lanes.double(0.0));
        let out = &mut outcomes[..self.len];
        with_family!(this, source, family => {
            for (step, out) in out.iter_mut().enumerate() {
                let [mean, variance] = family.at(this, step).moments();
                *out = mean + scores[step] * variance.sqrt();
            }
        });
        self.scores = std::mem::replace(&mut self.columns[self.outcome], outcomes);
        self.scores[..self.len].copy_from_slice(&scores[..self.len]);
    }

    /// Where a row has its outcome and all its other numbers.
    #[inline(always)]
    pub fn is_live(&self, step: usize) -> Truth<L> {
        self.lanes.double(0.0).lt(if self.complete { self.lanes.double(1.0) } else { self.live[step] })
    }

    /// Writes `value` where a row is live and 0 elsewhere.
    pub fn where_live(&self, value: Value, out: &mut [L::Double]) {
        kernel!(self.lanes, {
            for (step, out) in out[..self.len].iter_mut().enumerate() {
                *out = self.get(value, step).where_else(self.is_live(step), self.lanes.double(0.0));
            }
        })
    }

    /// Writes `ln(h / Z)` for each row, and 0 where it is not live. `learned` has a learner's amounts.
    ///
    /// The fault is a live row whose tilt cannot be normalised. Its log ratio is NaN.
    pub fn log_ratios(
        &self,
        source: &Source,
        correction: &Correction,
        learned: &[L::Double],
        out: &mut [L::Double],
    ) -> Result<(), Fault> {
        let (lanes, out) = (self.lanes, &mut out[..self.len]);
        with_family!(self, source, family => {
            match *correction {
                // A score is standard normal, so it is tested against a normal law that the correction has moved.
                _ if !self.scores.is_empty() => {
                    for (step, out) in out.iter_mut().enumerate() {
                        let [mean, variance] = family.at(self, step).moments();
                        match correction {
                            Correction::Fixed { steps, .. } => _ = self.changed(&mut family, steps, step),
                            _ => family.nudge(learned[step]),
                        }
                        let [moved, spread] = family.moments();
                        // In other families the variance follows the mean, and the scores only move.
                        let (variance, factor) = match source {
                            Source::Normal { .. } | Source::StudentT { .. } => (variance, Some(spread / variance)),
                            _ => (variance.sqrt() * spread.sqrt(), None),
                        };
                        *out = standard_log_ratio(lanes, self.scores[step], (moved - mean) / variance.sqrt(), factor)
                            .where_else(lanes.double(0.0).lt(variance), lanes.double(0.0));
                    }
                }
                Correction::Fixed { ref steps, ref against } => {
                    for (index, steps) in [steps, against][..1 + usize::from(!against.is_empty())].iter().enumerate() {
                        for (step, out) in out.iter_mut().enumerate() {
                            let log_ratio = self.changed(family.at(self, step), steps, step).log_ratio(self.outcome(step));
                            *out = if index == 0 { log_ratio } else { *out - log_ratio };
                        }
                    }
                }
                Correction::Learned { .. } => {
                    for (step, out) in out.iter_mut().enumerate() {
                        family.at(self, step).nudge(learned[step]);
                        *out = family.log_ratio(self.outcome(step));
                    }
                }
                Correction::Given { log_tilt, log_normaliser, .. } => {
                    for (step, out) in out.iter_mut().enumerate() {
                        *out = self.columns[log_tilt][step] - self.get(log_normaliser, step);
                    }
                }
                Correction::Densities { corrected, source } => {
                    for (step, out) in out.iter_mut().enumerate() {
                        // An outcome that both rule out favours neither.
                        let (corrected, source) = (self.columns[corrected][step], self.columns[source][step]);
                        *out = lanes.double(0.0).where_else(corrected.eq(source), corrected - source);
                    }
                }
            }
            if !(self.complete && Domain::Finite.surely_holds(out, lanes.double(0.0))) {
                for (step, out) in out.iter_mut().enumerate() {
                    *out = out.where_else(self.is_live(step), lanes.double(0.0));
                }
                forbid!(self, step => self.is_live(step) & !out[step].known(), None, NO_NORMALISER);
            }
            Ok(())
        })
    }

    /// Applies the steps of a correction to one row's predictive.
    #[inline(always)]
    pub fn changed<'f, F: Family<L>>(&self, family: &'f mut F, steps: &[Step], step: usize) -> &'f mut F {
        let (lanes, zero, one) = (self.lanes, self.lanes.double(0.0), self.lanes.double(1.0));
        for Step { change, within } in steps {
            let inside = zero.lt(self.get(*within, step));
            match change {
                Change::Shift { amount, along } => {
                    family.shift((self.get(*along, step) * *amount).where_else(inside, zero))
                }
                Change::Scale { factor } => family.scale(lanes.double(*factor).where_else(inside, one)),
                Change::Weights { weights } => {
                    for (class, weight) in weights.iter().enumerate() {
                        family.weigh(class, lanes.double(*weight).where_else(inside, one));
                    }
                }
                Change::Tilt { terms } => {
                    let (mut outcome, mut residual, mut square) = (zero, zero, None);
                    for term in terms {
                        let amount = (self.get(term.along, step) * term.coefficient).where_else(inside, zero);
                        match term.statistic {
                            Statistic::Outcome => outcome = outcome + amount,
                            Statistic::Residual => residual = residual + amount,
                            Statistic::Square => square = Some(square.unwrap_or(zero) + amount),
                            Statistic::Class(class) => family.weigh(class, math::exp(lanes, amount)),
                        }
                    }
                    family.tilt(outcome, residual, square);
                }
            }
        }
        family
    }
}
