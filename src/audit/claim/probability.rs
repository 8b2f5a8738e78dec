//! The probability of an event. Its score is the probability less the event, in standard deviations.
//!
//! Betting against an event that is nearly sure could lose many of those, so on such rows that side is scaled down.

use serde::Deserialize;

use super::{Claim, Endings, Forecast, Losses, Rows, Spec, add_squared_errors};
use crate::Error;
use crate::audit::score::{Settled, Shape};
use crate::engine::Strand;
use crate::simd::{Lanes, Real, kernel};

/// The most that a bet of 1 can lose.
const WORST_LOSS: f32 = 1.5;
/// A row's variance counts as at least this, so an event that had no chance scores a million.
const LEAST_VARIANCE: f32 = 1e-12;
/// Learners net their bets for and against. These never do, so they win on any event that was said to be impossible.
const STANDING_BETS: [f32; 2] = [0.03, -0.03];
/// Probabilities of classes may miss a sum of 1 by this much, as rounded ones do.
const ROUNDING: f64 = 0.03;

/// The event happens as often as it says.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Probability {
    /// The panel column of probabilities.
    pub column: usize,
    /// The event is that the outcome is this number. With none, outcomes must be 0 or 1, and the event is 1.
    pub class: Option<u32>,
}

impl Probability {
    pub(super) fn spec(&self) -> Spec {
        let shape = Shape::new(WORST_LOSS, WORST_LOSS, 1.0);
        Spec { standing_bets: &STANDING_BETS, ..Spec::measured(self.column, shape) }
    }
}

impl<L: Lanes> Claim<L> for Probability {
    fn check(&self, strand: &Strand<L>, rows: &Rows<L>, outcome: usize) -> Result<(), Error> {
        let (zero, one) = (strand.lanes.double(0.0), strand.lanes.double(1.0));
        strand.forbid(
            (Some(self.column), "is a probability, and must be between 0 and 1"),
            #[inline(always)]
            |step| rows.forecasts[step].lt(zero) | one.lt(rows.forecasts[step]),
        )?;
        if self.class.is_some() {
            return Ok(());
        }
        strand.forbid(
            (Some(outcome), "says whether an event happened, and must be 0 or 1"),
            #[inline(always)]
            |step| {
                let outcome = rows.outcomes[step];
                rows.forecasts[step].known() & outcome.known() & !(outcome.eq(zero) | outcome.eq(one))
            },
        )
    }

    fn settle(&mut self, strand: &Strand<L>, rows: &Rows<L>, endings: Endings<L>) {
        let (lanes, tolerance) = (strand.lanes, rows.tolerance as f32);
        kernel!(lanes, {
            let (zero, one) = (lanes.single(0.0), lanes.single(1.0));
            let (event, nothing) = (lanes.double(self.class.unwrap_or(1).into()), lanes.double(0.0));
            for (step, &forecast) in rows.forecasts.iter().enumerate() {
                let (least, greatest) = rows.range(step);
                let live = lanes.indicator(forecast.known());
                let happened = lanes.indicator(least.eq(event));
                let may_have_happened = zero.lt(lanes.indicator(least.le(event) & event.le(greatest)));
                let given = forecast.where_else(forecast.known(), nothing);
                let (chance, against) = (lanes.narrow(given), lanes.narrow(nothing + 1.0 - given));
                let deviation = (chance * against).max(zero + LEAST_VARIANCE).sqrt();

                let (won, lost) = ((chance - tolerance).max(zero), (against + tolerance).min(one));
                let up = (zero - lost).where_else(may_have_happened, won) / deviation.max(lost / WORST_LOSS);
                let (won, lost) = ((against - tolerance).max(zero), (chance + tolerance).min(one));
                let down = (zero - won).where_else(zero.lt(happened), lost) / deviation.max(lost / WORST_LOSS);
                endings.scores[step] = Settled { up: up * live, down: down * live, live };
                endings.payoffs[step] = endings.scores[step].payoffs(WORST_LOSS);
                let outcome = rows.outcomes[step];
                endings.realised[step] = lanes.widen(happened).where_else(outcome.known(), outcome);
            }
        })
    }

    fn add_losses(&self, lanes: L, rows: &Rows<L>, realised: &[L::Double], losses: &mut Losses<L>) {
        add_squared_errors(lanes, rows.forecasts, realised, losses);
    }
}

impl Forecast {
    pub(in crate::audit) fn is_of_a_class(self) -> bool {
        matches!(self, Self::Probability(Probability { class: Some(_), .. }))
    }
}

/// Refuses a row whose classes do not sum to 1, given the values of each forecast. A lone class is just an event.
pub(in crate::audit) fn check_classes<L: Lanes>(
    strand: &Strand<L>,
    forecasts: impl Iterator<Item = Forecast>,
    values: &[Vec<L::Double>],
) -> Result<(), Error> {
    let classes: Vec<_> = forecasts.zip(values).filter(|(forecast, _)| forecast.is_of_a_class()).collect();
    if classes.len() < 2 {
        return Ok(());
    }
    strand.forbid(
        (None, "the probabilities of the classes must sum to 1"),
        #[inline(always)]
        |step| {
            let mut excess = strand.lanes.double(-1.0);
            for (_, values) in &classes {
                excess = excess + values[step];
            }
            excess.splat(ROUNDING).lt(excess.abs())
        },
    )
}
