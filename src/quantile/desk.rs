//! Working space for one tile, which all of a block's streams use in turn.

use super::scale::Workspace;
use super::tally::Hits;
use crate::ledger::Wagers;
use crate::simd::Lanes;

/// A stream's rows over a strand.
pub(super) struct Sheet<L: Lanes> {
    pub outcomes: Vec<L::Double>,
    /// By quantile. NaN wherever there is to be no bet.
    pub forecasts: Vec<Vec<L::Double>>,
    /// By quantile.
    pub hits: Vec<Vec<Hits<L::Single>>>,
    /// 1 where any quantile has a bet.
    pub live: Vec<L::Single>,
}

impl<L: Lanes> Sheet<L> {
    pub fn new(lanes: L, quantiles: usize) -> Self {
        let doubles = vec![lanes.double(0.0); L::STEPS];
        Self {
            forecasts: vec![doubles.clone(); quantiles],
            hits: vec![vec![Hits::none(lanes.single(0.0)); L::STEPS]; quantiles],
            live: vec![lanes.single(0.0); L::STEPS],
            outcomes: doubles,
        }
    }
}

/// Where bets are worked out.
pub(super) struct Desk<L: Lanes> {
    /// A column on its way to becoming something else.
    pub values: Vec<L::Double>,
    /// 1 where a group of quantiles has a bet.
    pub live: Vec<L::Single>,
    pub scaling: Workspace<L>,
    pub bets: [Vec<L::Single>; 2],
    pub pooled: Vec<L::Single>,
    pub wagers: Wagers<L>,
    /// The stream's part of the series' wealth after each step, summed so far.
    pub total: Vec<L::Double>,
}

impl<L: Lanes> Desk<L> {
    pub fn new(lanes: L) -> Self {
        let (singles, doubles) = (vec![lanes.single(0.0); L::STEPS], vec![lanes.double(0.0); L::STEPS]);
        let (wagers, bets) = (Wagers::new(lanes), [singles.clone(), singles.clone()]);
        Self {
            values: doubles.clone(),
            pooled: singles.clone(),
            live: singles,
            scaling: Workspace::new(lanes),
            bets,
            wagers,
            total: doubles,
        }
    }
}
