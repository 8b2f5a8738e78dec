//! For each kind of loss: what two forecasts stake on a row, and how much of that each keeps.

use serde::Deserialize;

use crate::Error;
use crate::cap::SLACK;
use crate::engine::Strand;
use crate::simd::{Lanes, Real};

/// What forecasts are compared in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    /// For quantiles.
    #[default]
    Pinball,
    /// For probabilities of an outcome of 1, as against 0.
    Brier,
    /// For means. The outcome is capped about the midpoint of the two, as an audit caps it about its forecast.
    Squared,
}

/// The two forecasts of a row, by size.
#[derive(Clone, Copy)]
pub(crate) struct Rivals<D> {
    pub low: D,
    pub high: D,
    /// For pinball loss.
    pub level: f64,
    /// For squared error.
    pub cap: D,
}

/// How the higher forecast fares. The lower one risks the rest of the `gap`, and keeps the rest.
pub(crate) struct Stake<D> {
    /// The range of the difference between the two losses.
    pub gap: D,
    pub risked: D,
    /// From 0 to the gap.
    pub kept: D,
    /// What both must risk besides, and never keep.
    pub slack: D,
}

impl Loss {
    /// Each difference of losses rises with the outcome, along a straight line between two ends.
    #[inline(always)]
    pub(crate) fn stake<D: Real<f64>>(self, Rivals { low, high, level, cap }: Rivals<D>, outcome: D) -> Stake<D> {
        let (zero, apart) = (low.splat(0.0), high - low);
        match self {
            Self::Pinball => Stake {
                gap: apart,
                risked: apart * (1.0 - level),
                kept: (outcome - low).clip(zero, apart),
                slack: zero,
            },
            Self::Brier => {
                Stake { gap: apart * 2.0, risked: apart * (low + high), kept: apart * 2.0 * outcome, slack: zero }
            }
            Self::Squared => {
                let (risked, error) = (apart * 2.0 * cap, (outcome - (low + high) * 0.5).clip(zero - cap, cap));
                Stake { gap: risked * 2.0, risked, kept: apart * 2.0 * (error + cap), slack: risked * SLACK }
            }
        }
    }

    /// The loss of a forecast that the outcome exceeded by this `error`.
    #[inline(always)]
    pub(crate) fn of<D: Real<f64>>(self, level: f64, error: D) -> D {
        if self == Self::Pinball { (error * level).max(error * (level - 1.0)) } else { error * error }
    }

    /// By how much the loss of `own` is lower than that of its `rival`, at the worst outcome that is at least `least`.
    ///
    /// In squared error there may be no worst, and then it is minus infinity.
    pub(crate) fn worst_gain(self, level: f64, own: f64, rival: f64, least: f64) -> f64 {
        let gain = |outcome: f64| self.of(level, outcome.max(least) - rival) - self.of(level, outcome.max(least) - own);
        match self {
            Self::Pinball => gain(own).min(gain(rival)),
            Self::Brier => gain(0.0).min(gain(1.0)),
            Self::Squared if own == rival => 0.0,
            Self::Squared if own > rival && least.is_finite() => gain(least),
            Self::Squared => f64::NEG_INFINITY,
        }
    }

    /// Reads a column, and refuses a value that this loss cannot take.
    ///
    /// An infinite loss has no place in a sum, and leaving its row out would favour the forecaster at fault. The limits
    /// keep sums of differences within single precision.
    pub(crate) fn load<L: Lanes>(
        self,
        strand: &mut Strand<L>,
        (column, is_outcome): (usize, bool),
        out: &mut [L::Double],
    ) -> Result<(), Error> {
        strand.load(column, out);
        let (least, most, problem) = match self {
            Self::Pinball => (-1e30, 1e30, "must be within ±1e30"),
            Self::Squared => (-1e15, 1e15, "must be within ±1e15"),
            Self::Brier if is_outcome => (0.0, 1.0, "says whether an event happened, and must be 0 or 1"),
            Self::Brier => (0.0, 1.0, "is a probability, and must be between 0 and 1"),
        };
        let (least, most) = (strand.lanes.double(least), strand.lanes.double(most));
        let must_be_an_end = self == Self::Brier && is_outcome;
        strand.forbid(
            (Some(column), problem),
            #[inline(always)]
            |step| {
                let is_outside = out[step].lt(least) | most.lt(out[step]);
                if must_be_an_end { is_outside | (least.lt(out[step]) & out[step].lt(most)) } else { is_outside }
            },
        )
    }
}
