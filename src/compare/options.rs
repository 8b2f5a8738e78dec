//! What a comparison compares.

use serde::Deserialize;

use super::Loss;
use crate::audit::{Missing, check_levels};
use crate::engine::check_footprint;
use crate::ledger::check_alpha;
use crate::{Error, Horizon, rank};

/// Two forecasts of one quantile. A row where either is NaN has no bet on it.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pair {
    /// Between 0 and 1. Only pinball loss depends on it.
    pub level: f64,
    /// The panel column of the champion's forecasts.
    pub champion: usize,
    /// That of the challenger's.
    pub challenger: usize,
}

/// The options of a [`Comparison`](super::Comparison).
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// The panel column of outcomes.
    pub outcome: usize,
    /// In increasing order of level. Their losses are added up.
    pub pairs: Vec<Pair>,
    /// See [`Loss`].
    pub loss: Loss,
    /// One per stream of forecasts. Their losses are added up too.
    pub horizons: Vec<Horizon>,
    /// The error rate of each direction.
    pub alpha: f64,
    /// A [`Missing::Tie`] is the worst outcome for the challenger in its test, and for the champion in its own.
    pub missing: Missing,
    /// A panel column that is 1 for rows to leave out.
    pub exclude: Option<usize>,
    /// A panel column that is 1 where the real outcome was at least the recorded one. Each side is then charged the
    /// worst of those outcomes.
    pub censored: Option<usize>,
    /// For losses worked out elsewhere, such as a fleet's, in place of `pairs`. These panel columns hold the most
    /// by which the challenger's loss could have exceeded the champion's, and how far short of that it fell; and then
    /// the same for the champion. All must be finite and not negative, or all NaN.
    pub margins: Option<[[usize; 2]; 2]>,
}

impl Options {
    /// One step ahead, at `alpha` 0.05.
    pub fn new(outcome: usize, pairs: Vec<Pair>) -> Self {
        let horizons = vec![Horizon(1)];
        Self {
            outcome,
            pairs,
            loss: Loss::Pinball,
            horizons,
            alpha: 0.05,
            missing: Missing::Tie,
            exclude: None,
            censored: None,
            margins: None,
        }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        check_alpha(self.alpha)?;
        Horizon::check_all(&self.horizons)?;
        if self.margins.is_none() {
            check_levels(self.pairs.iter().map(|pair| pair.level))?;
        }
        check_footprint(self.footprint())
    }

    /// The champion is the first model.
    pub(super) fn as_ranking(&self) -> Option<rank::Options> {
        let columns = |of_pair: fn(&Pair) -> usize| self.pairs.iter().map(of_pair).collect();
        self.margins.is_none().then(|| rank::Options {
            outcome: self.outcome,
            levels: self.pairs.iter().map(|pair| pair.level).collect(),
            models: vec![columns(|pair| pair.champion), columns(|pair| pair.challenger)],
            loss: self.loss,
            horizons: self.horizons.clone(),
            alpha: self.alpha,
            missing: self.missing,
            exclude: self.exclude,
            censored: self.censored,
            pairs: false,
        })
    }

    pub(super) fn columns(&self) -> usize {
        let forecasts = self.pairs.iter().flat_map(|pair| [pair.champion, pair.challenger]);
        let margins = self.margins.into_iter().flatten().flatten();
        forecasts
            .chain(margins)
            .chain(self.exclude)
            .chain(self.censored)
            .fold(self.outcome, usize::max)
            .saturating_add(1)
    }

    pub(super) fn footprint(&self) -> usize {
        self.horizons.iter().map(|horizon| 24 * horizon.0 + 64 * self.pairs.len() + (16 << 10)).sum::<usize>()
            + 2048 * self.pairs.len()
    }

    /// The most that a bet risks before it is damped, and the share of wealth that then counts as evidence.
    ///
    /// An open bet keeps at least `1 - e^(risk - 1)` of its track.
    pub(super) fn caution(&self) -> (f64, f64) {
        if self.horizons.iter().all(|horizon| horizon.0 == 1) { (0.9, 1.0) } else { (0.75, 0.22) }
    }
}
