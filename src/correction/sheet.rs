//! The rows in hand: their columns, which of them can be bet on, and their log likelihood ratios.

use super::check::Inputs;
use super::family::{Family, improper, with_family};
use super::{Change, Correction, Source, Statistic, Step, Value};
use crate::Error;
use crate::simd::{Lanes, Mask, Real, Truth, kernel, math};

/// Something wrong at a step of a lane.
pub(super) struct Fault {
    lane: usize,
    step: usize,
    column: Option<usize>,
    problem: &'static str,
}

impl Fault {
    pub fn at(self, row: impl Fn(usize, usize) -> usize) -> Error {
        Error::Row { row: row(self.lane, self.step), column: self.column, problem: self.problem }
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
    /// Where a row has its outcome and all its other numbers.
    pub live: Vec<Truth<L>>,
}

impl<L: Lanes> Sheet<L> {
    pub fn new(lanes: L, inputs: &Inputs, outcome: usize) -> Self {
        let mut columns = vec![Vec::new(); inputs.columns()];
        inputs.0.iter().for_each(|&(column, _)| columns[column] = vec![lanes.double(0.0); L::STEPS]);
        Self { lanes, len: 0, columns, outcome, live: vec![lanes.double(0.0).known(); L::STEPS] }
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

    /// Takes in `len` rows through `load`, and checks each number that is present.
    pub fn read(
        &mut self,
        inputs: &Inputs,
        len: usize,
        mut load: impl FnMut(usize, &mut [L::Double]),
    ) -> Result<(), Fault> {
        self.len = len;
        for (column, values) in self.columns.iter_mut().enumerate().filter(|(_, values)| !values.is_empty()) {
            load(column, &mut values[..len]);
        }
        kernel!(self.lanes, {
            self.live[..len].fill(self.lanes.double(0.0).known());
            for &(column, domain) in &inputs.0 {
                let (values, mut all) = (&self.columns[column][..len], self.lanes.double(0.0).known());
                for value in values {
                    all = all & domain.holds(*value);
                }
                if (!all).any() {
                    forbid!(self, step => values[step].known() & !domain.holds(values[step]), Some(column), domain.rule());
                    for (live, value) in self.live.iter_mut().zip(values) {
                        *live = *live & value.known();
                    }
                }
            }
            Ok(())
        })
    }

    /// Checks what the source asks of its parameters together, and counts the outcomes it gave probability 0.
    pub fn survey(&self, source: &Source, densities: Option<usize>) -> Result<L::Single, Fault> {
        if let Source::Categorical { probabilities } = source {
            kernel!(self.lanes, {
                forbid!(self, step => improper(self, probabilities, step), None, "the probabilities must sum to 1");
                Ok(())
            })?;
        }
        with_family!(self.lanes, source, family => {
            let mut impossible = self.lanes.single(0.0);
            for step in 0..self.len {
                let mut ruled_out = family.at(self, step).rules_out(self.outcome(step));
                if let Some(column) = densities {
                    ruled_out = ruled_out | self.columns[column][step].eq(self.lanes.double(f64::NEG_INFINITY));
                }
                impossible = impossible + self.lanes.indicator(ruled_out & self.live[step]);
            }
            Ok(impossible)
        })
    }

    /// Writes `ln(h / Z)` for each row, and 0 where it is not live. `learned` has a learner's amounts.
    pub fn log_ratios(&self, source: &Source, correction: &Correction, learned: &[L::Double], out: &mut [L::Double]) {
        let (lanes, out) = (self.lanes, &mut out[..self.len]);
        with_family!(lanes, source, family => {
            for (step, out) in out.iter_mut().enumerate() {
                let log_ratio = match *correction {
                    Correction::Fixed { ref steps, ref against } => {
                        let mut difference = lanes.double(0.0);
                        for (steps, sign) in [(steps, 1.0), (against, -1.0)] {
                            if !steps.is_empty() {
                                let log_ratio = self.changed(family.at(self, step), steps, step).log_ratio(self.outcome(step));
                                difference = difference + log_ratio * sign;
                            }
                        }
                        difference
                    }
                    Correction::Learned { .. } => {
                        let family = family.at(self, step);
                        family.nudge(learned[step]);
                        family.log_ratio(self.outcome(step))
                    }
                    Correction::Given { log_tilt, log_normaliser, .. } => {
                        self.columns[log_tilt][step] - self.get(log_normaliser, step)
                    }
                    // An outcome that both rule out favours neither.
                    Correction::Densities { corrected, source } => {
                        let (corrected, source) = (self.columns[corrected][step], self.columns[source][step]);
                        lanes.double(0.0).where_else(corrected.eq(source), corrected - source)
                    }
                };
                *out = log_ratio.where_else(self.live[step], lanes.double(0.0));
            }
        })
    }

    /// Refuses the NaN by which a family says that a tilt cannot be normalised.
    pub fn check_normalised(&self, log_ratios: &[L::Double]) -> Result<(), Fault> {
        const PROBLEM: &str = "the correction has no finite normaliser, or moves the mean out of its range";
        kernel!(self.lanes, {
            forbid!(self, step => !log_ratios[step].known(), None, PROBLEM);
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
