//! Reads a stream's outcomes and forecasts, withdraws the rows that get no bet, and counts every oddity.

use super::report::RowCounts;
use super::scratch::Sheet;
use super::{Audit, Missing};
use crate::engine::{Persist, Strand, Visitor};
use crate::simd::{Lanes, Mask, Real, kernel};

pub(super) struct Intake<L: Lanes> {
    rows: L::Double,
    audited: L::Double,
    excluded: L::Double,
    missing_outcome: L::Double,
    /// Rows not excluded that have every forecast.
    complete: L::Double,
    crossing: L::Double,
    censored: L::Double,
}

impl<L: Lanes> Intake<L> {
    pub fn new(lanes: L) -> Self {
        let zero = lanes.double(0.0);
        Self {
            rows: zero,
            audited: zero,
            excluded: zero,
            missing_outcome: zero,
            complete: zero,
            crossing: zero,
            censored: zero,
        }
    }

    /// Fills the sheet's outcomes, forecasts and live steps. `flags` is working space.
    pub fn read(
        &mut self,
        Audit { options, grid, .. }: &Audit,
        strand: &mut Strand<L>,
        sheet: &mut Sheet<L>,
        flags: &mut [L::Double],
    ) {
        let (lanes, steps) = (strand.lanes, strand.len);
        strand.count_rows(&mut self.rows);
        strand.load(options.outcome, &mut sheet.outcomes);
        for ((spec, forecasts), seconds) in grid.specs.iter().zip(&mut sheet.forecasts).zip(&mut sheet.seconds) {
            strand.load(spec.column, forecasts);
            if let Some(column) = spec.second {
                strand.load(column, seconds);
                withdraw(lanes, &seconds[..steps], std::slice::from_mut(forecasts), Withdraw::Missing);
            }
        }
        if let Some(column) = options.exclude {
            strand.load(column, flags);
            let excluded = withdraw(lanes, &flags[..steps], &mut sheet.forecasts, Withdraw::Flagged);
            self.excluded = self.excluded + excluded;
        }
        self.survey(lanes, steps, sheet, options.missing, options.quantiles.len());
        if options.missing == Missing::Skip {
            withdraw(lanes, &sheet.outcomes[..steps], &mut sheet.forecasts, Withdraw::Missing);
        }
        if let Some(column) = options.censored {
            strand.load(column, &mut sheet.censored);
            self.count_censored(lanes, steps, sheet);
        }
    }

    fn count_censored(&mut self, lanes: L, steps: usize, sheet: &Sheet<L>) {
        kernel!(lanes, {
            let mut count = lanes.single(0.0);
            for step in 0..steps {
                let is_censored = sheet.censored[step].eq(lanes.double(1.0)) & sheet.outcomes[step].known();
                count = count + lanes.indicator(is_censored) * sheet.live[step];
            }
            self.censored = self.censored + lanes.widen(count);
        })
    }

    fn survey(&mut self, lanes: L, steps: usize, sheet: &mut Sheet<L>, missing: Missing, quantiles: usize) {
        kernel!(lanes, {
            let zero = lanes.single(0.0);
            let (mut audited, mut unsettled, mut complete, mut crossing) = (zero, zero, zero, zero);
            let (first, others) = (&sheet.forecasts[0][..steps], &sheet.forecasts[1..]);
            let steps = first.iter().zip(&sheet.outcomes).zip(&mut sheet.live).enumerate();
            for (step, ((first, outcome), live)) in steps {
                let (mut any, mut all, mut last) = (first.known(), first.known(), *first);
                let mut crossed = any & !any;
                for (claim, forecasts) in (1..).zip(others) {
                    let (forecast, known) = (forecasts[step], forecasts[step].known());
                    (any, all) = (any | known, all & known);
                    if claim < quantiles {
                        crossed = crossed | forecast.lt(last);
                    }
                    last = forecast.where_else(known, last);
                }
                let lost = lanes.indicator(any & !outcome.known());
                *live = lanes.indicator(any) - if missing == Missing::Skip { lost } else { zero };
                (audited, unsettled) = (audited + *live, unsettled + lost);
                (complete, crossing) = (complete + lanes.indicator(all), crossing + lanes.indicator(crossed));
            }
            sheet.lacks_outcomes = missing == Missing::Tie && zero.lt(unsettled).any();
            self.audited = self.audited + lanes.widen(audited);
            self.missing_outcome = self.missing_outcome + lanes.widen(unsettled);
            self.complete = self.complete + lanes.widen(complete);
            self.crossing = self.crossing + lanes.widen(crossing);
        })
    }

    pub fn counts(&self, lane: usize) -> RowCounts {
        let count = |field: &L::Double| field.lane(lane) as u32;
        RowCounts {
            audited: count(&self.audited),
            excluded: count(&self.excluded),
            missing_outcome: count(&self.missing_outcome),
            missing_forecast: count(&self.rows)
                .saturating_sub(count(&self.excluded))
                .saturating_sub(count(&self.complete)),
            crossing: count(&self.crossing),
            censored: count(&self.censored),
        }
    }
}

#[derive(Clone, Copy)]
enum Withdraw {
    /// Where the value is 1.
    Flagged,
    /// Where the value is NaN.
    Missing,
}

/// Blanks the forecasts of some steps, and returns how many.
fn withdraw<L: Lanes>(lanes: L, values: &[L::Double], forecasts: &mut [Vec<L::Double>], which: Withdraw) -> L::Double {
    kernel!(lanes, {
        let mut count = lanes.single(0.0);
        for (step, value) in values.iter().enumerate() {
            let chosen = match which {
                Withdraw::Flagged => value.eq(lanes.double(1.0)),
                Withdraw::Missing => !value.known(),
            };
            count = count + lanes.indicator(chosen);
            for forecasts in &mut *forecasts {
                forecasts[step] = lanes.double(f64::NAN).where_else(chosen, forecasts[step]);
            }
        }
        lanes.widen(count)
    })
}

impl<L: Lanes> Persist<L> for Intake<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        let Self { rows, audited, excluded, missing_outcome, complete, crossing, censored } = self;
        [rows, audited, excluded, missing_outcome, complete, crossing]
            .into_iter()
            .for_each(|field| visitor.count(field));
        if visitor.format() >= 3 {
            visitor.count(censored);
        }
    }
}
