//! Expected shortfall, by the e-statistic of Wang, Wang and Ziegel. It can show only that risk is understated.

use serde::Deserialize;

use super::{Claim, Endings, Rows, Spec, check_finite};
use crate::Error;
use crate::audit::Side;
use crate::audit::score::{Settled, Shape};
use crate::engine::Strand;
use crate::simd::{Lanes, Real, kernel};

/// An e-statistic counts for at most this, which bounds how fast wealth can grow.
const GREATEST: f64 = 1e6;

/// The mean of the outcomes beyond a quantile. Below a level of a half, that is the lower tail.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shortfall {
    /// That of the quantile.
    pub level: f64,
    /// The panel column of shortfalls.
    pub column: usize,
    /// That of the quantiles.
    pub quantile: usize,
}

impl Shortfall {
    /// 1 for the upper tail, and -1 for the lower.
    fn outwards(&self) -> f64 {
        if self.level < 0.5 { -1.0 } else { 1.0 }
    }

    fn tail(&self) -> f64 {
        self.level.min(1.0 - self.level)
    }

    pub(super) fn spec(&self) -> Spec {
        // This is the variance if the tail is exponential.
        let shape = Shape::new(1.0, 1.0, (2.0 / self.tail() - 1.0) as f32);
        let side = if self.level < 0.5 { Side::TooHigh } else { Side::TooLow };
        Spec { second: Some(self.quantile), ..Spec::measured(self.column, shape.only(Some(side))) }
    }
}

impl<L: Lanes> Claim<L> for Shortfall {
    fn check(&self, strand: &Strand<L>, rows: &Rows<L>, outcome: usize) -> Result<(), Error> {
        check_finite(strand, rows, [outcome, self.column])?;
        check_finite(strand, &Rows { forecasts: rows.seconds, ..*rows }, [outcome, self.quantile])?;
        let problem = "a shortfall must lie beyond its quantile, further out in the tail. If risks are given as positive \
                       losses and outcomes are returns, change the sign of both forecasts";
        strand.forbid(
            (None, problem),
            #[inline(always)]
            |step| ((rows.forecasts[step] - rows.seconds[step]) * self.outwards()).le(strand.lanes.double(0.0)),
        )
    }

    fn settle(&mut self, strand: &Strand<L>, rows: &Rows<L>, endings: Endings<L>) {
        let (lanes, outwards, tail) = (strand.lanes, self.outwards(), self.tail());
        kernel!(lanes, {
            let zero = lanes.double(0.0);
            for (step, (&shortfall, &quantile)) in rows.forecasts.iter().zip(rows.seconds).enumerate() {
                let (least, greatest) = rows.range(step);
                let mildest = if outwards > 0.0 { least } else { greatest };
                let room = ((shortfall - quantile) * outwards + shortfall.abs() * rows.tolerance) * tail;
                let ratio = (mildest - quantile) * outwards / room;
                let statistic = ratio.where_else(zero.lt(ratio), zero).min(zero + GREATEST);
                let live = lanes.indicator(shortfall.known());
                let score = (lanes.narrow(statistic) - 1.0) * live * -outwards as f32;
                endings.scores[step] = Settled { up: score, down: score, live };
                endings.payoffs[step] = endings.scores[step].payoffs(1.0);

                let beyond = (rows.outcomes[step] - quantile) * outwards;
                endings.realised[step] = quantile + zero.where_else(beyond.lt(zero), beyond) * (outwards / tail);
            }
        })
    }
}
