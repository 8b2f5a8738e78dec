//! Working space for one tile, which all of a block's streams use in turn.

use super::Audit;
use super::cells::RowCells;
use super::fleet::Survey;
use super::tally::Hits;
use crate::simd::{Lanes, Packed, Singles};

pub(super) struct Workspace<L: Lanes> {
    pub sheet: Sheet<L>,
    pub scratch: Scratch<L>,
    pub cells: RowCells<L>,
    pub survey: Survey<L>,
}

impl<L: Lanes> Workspace<L> {
    pub fn new(lanes: L, Audit { options, grid, .. }: &Audit) -> Self {
        Self {
            sheet: Sheet::new(lanes, options.quantiles.len()),
            scratch: Scratch::new(lanes),
            cells: RowCells::new(lanes, grid),
            survey: Survey::new(lanes, options, grid),
        }
    }
}

/// A stream's rows over a strand.
pub(super) struct Sheet<L: Lanes> {
    pub outcomes: Vec<L::Double>,
    /// Whether any row with a bet lacks its outcome.
    pub lacks_outcomes: bool,
    /// 1 where an outcome is censored. It is filled only if the options name such a column.
    pub censored: Vec<L::Double>,
    /// By quantile. NaN wherever there is to be no bet.
    pub forecasts: Vec<Vec<L::Double>>,
    /// By quantile, and then for the central interval.
    pub hits: Vec<Vec<Hits<L::Single>>>,
    /// 1 where any quantile has a bet.
    pub live: Vec<L::Single>,
}

impl<L: Lanes> Sheet<L> {
    pub fn new(lanes: L, quantiles: usize) -> Self {
        let doubles = vec![lanes.double(0.0); L::STEPS];
        Self {
            forecasts: vec![doubles.clone(); quantiles],
            hits: vec![vec![Hits::none(lanes.single(0.0)); L::STEPS]; quantiles + 1],
            live: vec![lanes.single(0.0); L::STEPS],
            lacks_outcomes: false,
            censored: doubles.clone(),
            outcomes: doubles,
        }
    }
}

/// Where bets are worked out.
pub(super) struct Scratch<L: Lanes> {
    /// A column on its way to becoming something else.
    pub values: Vec<L::Double>,
    /// 1 where a group of quantiles has a bet.
    pub live: Vec<L::Single>,
    /// A bundle of features, and the bets on it.
    pub bundle: Vec<Packed<L>>,
    pub work: Vec<[Singles<L>; 3]>,
    pub bundled_bets: Vec<Singles<L>>,
    pub bets: [Vec<L::Single>; 2],
    pub pooled: Vec<L::Single>,
    /// The stream's part of the series' wealth after each step, summed so far.
    pub total: Vec<L::Double>,
}

impl<L: Lanes> Scratch<L> {
    pub fn new(lanes: L) -> Self {
        let (singles, doubles) = (vec![lanes.single(0.0); L::STEPS], vec![lanes.double(0.0); L::STEPS]);
        Self {
            values: doubles.clone(),
            bundle: vec![lanes.full().double(0.0); L::STEPS],
            work: vec![[lanes.full().single(0.0); 3]; L::STEPS],
            bundled_bets: vec![lanes.full().single(0.0); L::STEPS],
            bets: [singles.clone(), singles.clone()],
            pooled: singles.clone(),
            live: singles,
            total: doubles,
        }
    }
}
