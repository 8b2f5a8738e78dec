//! A mean. Its score is the [capped](crate::cap) error in tenths of the cap, less the most that capping can add.

use serde::Deserialize;

use super::{Claim, Endings, Losses, Rows, Spec, add_squared_errors, check_finite};
use crate::Error;
use crate::audit::score::{Settled, Shape};
use crate::cap::{Caps, Centre, DEVIATIONS};
use crate::engine::{Delay, Persist, Strand, Visitor};
use crate::simd::{Lanes, Real, kernel};

/// Bets on single rows cap a score at this.
const WIDE: f32 = DEVIATIONS as f32;
/// A run or a fleet stakes all on one sum, and so wins in inverse proportion to its cap.
const TIGHT: f32 = 3.0;

/// The most that capping at `cap` moves the mean of an error with a standard deviation of 1.
const fn slack(cap: f32) -> f32 {
    0.25 / cap
}

const fn worst_loss(cap: f32) -> f32 {
    cap + slack(cap)
}

/// `has_bet` is 1 or 0.
#[inline(always)]
fn capped<F: Real<f32>>(Settled { up, down, live }: Settled<F>, has_bet: F, cap: f32) -> Settled<F> {
    let (least, most, slack) = (live.splat(-cap), live.splat(cap), has_bet * slack(cap));
    Settled { up: up.clip(least, most) - slack, down: down.clip(least, most) + slack, live }
}

/// The outcome equals it on average.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mean {
    /// The panel column of forecasts.
    pub column: usize,
}

impl Mean {
    pub(super) fn spec(&self) -> Spec {
        let spec = Spec::measured(self.column, Shape::new(worst_loss(WIDE), worst_loss(WIDE), 1.0));
        Spec { deviation_of_hit: spec.level / f64::from(worst_loss(TIGHT)), ..spec }
    }
}

pub(super) struct CappedErrors<L: Lanes> {
    column: usize,
    caps: Caps<L>,
}

impl<L: Lanes> CappedErrors<L> {
    pub fn new(lanes: L, Mean { column }: Mean, delay: Delay) -> Self {
        Self { column, caps: Caps::new(lanes, Centre::MeanError, delay) }
    }
}

impl<L: Lanes> Claim<L> for CappedErrors<L> {
    fn check(&self, strand: &Strand<L>, rows: &Rows<L>, outcome: usize) -> Result<(), Error> {
        check_finite(strand, rows, [outcome, self.column])
    }

    fn settle(&mut self, strand: &Strand<L>, rows: &Rows<L>, endings: Endings<L>) {
        let lanes = strand.lanes;
        endings.realised.copy_from_slice(rows.outcomes);
        let caps = self.caps.plan(
            strand,
            #[inline(always)]
            |step| rows.forecasts[step],
            rows.outcomes,
        );
        kernel!(lanes, {
            let zero = lanes.double(0.0);
            for (step, (&cap, &forecast)) in caps.iter().zip(rows.forecasts).enumerate() {
                let live = lanes.indicator(forecast.known());
                let has_bet = forecast.known() & zero.lt(cap);
                let forecast = forecast.where_else(has_bet, zero);
                let per_unit = (lanes.double(DEVIATIONS) / cap).where_else(has_bet, zero);
                let (least, greatest) = rows.range(step);
                let forgiven = forecast.abs() * rows.tolerance;
                let up = lanes.narrow((forecast - forgiven - greatest).clip(zero - cap, cap) * per_unit);
                let down = lanes.narrow((forecast + forgiven - least).clip(zero - cap, cap) * per_unit);
                let errors = Settled { up, down, live };
                endings.scores[step] = capped(errors, lanes.indicator(has_bet), WIDE);
                endings.payoffs[step] = capped(errors, lanes.indicator(has_bet), TIGHT).payoffs(worst_loss(TIGHT));
            }
        })
    }

    fn add_losses(&self, lanes: L, rows: &Rows<L>, realised: &[L::Double], losses: &mut Losses<L>) {
        add_squared_errors(lanes, rows.forecasts, realised, losses);
    }

    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.caps.visit(visitor);
    }
}
