//! What a ranking ranks.

use serde::Deserialize;

use crate::audit::{Missing, check_levels};
use crate::engine::check_footprint;
use crate::error::require;
use crate::ledger::check_alpha;
use crate::loss::Loss;
use crate::{Error, Horizon};

/// The most models in one ranking.
pub const MAX_MODELS: usize = 300;

/// The options of a [`Ranking`](super::Ranking).
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// The panel column of outcomes.
    pub outcome: usize,
    /// In increasing order. Their losses are added up, and only pinball loss depends on them.
    pub levels: Vec<f64>,
    /// For each model: the panel column of each level. A model has a row only if none of those is NaN.
    pub models: Vec<Vec<usize>>,
    /// See [`Loss`].
    pub loss: Loss,
    /// One per stream of forecasts. Their losses are added up too.
    pub horizons: Vec<Horizon>,
    /// The error rate.
    pub alpha: f64,
    /// A [`Missing::Tie`] is the worst outcome for whichever model is bet on.
    pub missing: Missing,
    /// A panel column that is 1 for rows to leave out.
    pub exclude: Option<usize>,
    /// A panel column that is 1 where the real outcome was at least the recorded one.
    pub censored: Option<usize>,
    /// Whether to report on each pair of models. The state is the same.
    pub pairs: bool,
}

impl Options {
    /// In pinball loss one step ahead, at `alpha` 0.05.
    pub fn new(outcome: usize, levels: Vec<f64>, models: Vec<Vec<usize>>) -> Self {
        Self {
            outcome,
            levels,
            models,
            loss: Loss::Pinball,
            horizons: vec![Horizon(1)],
            alpha: 0.05,
            missing: Missing::Tie,
            exclude: None,
            censored: None,
            pairs: false,
        }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        check_alpha(self.alpha)?;
        Horizon::check_all(&self.horizons)?;
        check_levels(self.levels.iter().copied())?;
        let count = self.models.len();
        require!((1..=MAX_MODELS).contains(&count), "a ranking takes at most {MAX_MODELS} models, got {count}");
        let fits = self.models.iter().all(|columns| columns.len() == self.levels.len());
        require!(fits, "each model needs a column for each level");
        check_footprint(self.footprint())
    }

    pub(super) fn columns(&self) -> usize {
        let forecasts = self.models.iter().flatten().copied();
        forecasts.chain(self.exclude).chain(self.censored).fold(self.outcome, usize::max).saturating_add(1)
    }

    pub(super) fn footprint(&self) -> usize {
        let models = self.models.len();
        160 * models * models + 4096 * models + 64 * self.longest()
    }

    pub(super) fn shortest(&self) -> usize {
        self.horizons.iter().map(|horizon| horizon.0).min().unwrap_or(1)
    }

    pub(super) fn longest(&self) -> usize {
        Horizon::longest(&self.horizons)
    }

    /// The chance of the rare outcomes on which a timid forecast loses: those beyond the outermost quantiles.
    ///
    /// A mean or a probability does not say, so it is given that of a quartile or a decile.
    pub(super) fn tail_chance(&self) -> f64 {
        let (lowest, highest) = (self.levels[0], self.levels[self.levels.len() - 1]);
        match self.loss {
            Loss::Pinball if lowest < 0.5 && 0.5 < highest => lowest + (1.0 - highest),
            Loss::Pinball => lowest.min(1.0 - highest),
            Loss::Squared => 0.25,
            Loss::Brier => 0.1,
        }
    }
}
