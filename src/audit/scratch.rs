//! Working space for one tile, which all of a block's streams use in turn.

use super::Audit;
use super::cells::RowCells;
use super::claim::Spec;
use super::fleet::Survey;
use super::measured::Excess;
use super::tally::Hits;
use crate::simd::{Lanes, MAX_STEPS, Packed, Singles};

pub(super) struct Workspace<L: Lanes> {
    pub sheet: Sheet<L>,
    pub scratch: Scratch<L>,
    pub cells: RowCells<L>,
    pub survey: Survey<L>,
}

impl<L: Lanes> Workspace<L> {
    pub fn new(lanes: L, Audit { options, grid, .. }: &Audit) -> Self {
        Self {
            sheet: Sheet::new(lanes, &grid.specs),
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
    /// By claim. NaN wherever there is to be no bet.
    pub forecasts: Vec<Vec<L::Double>>,
    /// By claim, and empty for one that has no second number.
    pub seconds: Vec<Vec<L::Double>>,
    /// These two are by claim, and empty for one that is counted.
    pub realised: Vec<Vec<L::Double>>,
    pub excess: Vec<Vec<Excess<L::Single>>>,
    /// By claim, and then for the central interval.
    pub hits: Vec<Vec<Hits<L::Single>>>,
    /// 1 where any claim has a bet.
    pub live: Vec<L::Single>,
}

impl<L: Lanes> Sheet<L> {
    pub fn new(lanes: L, specs: &[Spec]) -> Self {
        let doubles = vec![lanes.double(0.0); MAX_STEPS];
        let steps = |is_needed: bool| if is_needed { MAX_STEPS } else { 0 };
        Self {
            forecasts: vec![doubles.clone(); specs.len()],
            seconds: specs.iter().map(|spec| doubles[..steps(spec.second.is_some())].to_vec()).collect(),
            realised: specs.iter().map(|spec| doubles[..steps(!spec.is_counted)].to_vec()).collect(),
            excess: specs.iter().map(|spec| vec![[lanes.single(0.0); 2]; steps(!spec.is_counted)]).collect(),
            hits: vec![vec![Hits::none(lanes.single(0.0)); MAX_STEPS]; specs.len() + 1],
            live: vec![lanes.single(0.0); MAX_STEPS],
            lacks_outcomes: false,
            censored: doubles.clone(),
            outcomes: doubles,
        }
    }

    /// What a claim's forecasts are set against: the outcomes, or the realised values of a measured one.
    pub fn observed(&self, claim: usize) -> &[L::Double] {
        if self.realised[claim].is_empty() { &self.outcomes } else { &self.realised[claim] }
    }
}

/// Where bets are worked out.
pub(super) struct Scratch<L: Lanes> {
    /// A column on its way to becoming something else.
    pub values: Vec<L::Double>,
    /// 1 where a group of claims has a bet.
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
        let (singles, doubles) = (vec![lanes.single(0.0); MAX_STEPS], vec![lanes.double(0.0); MAX_STEPS]);
        Self {
            values: doubles.clone(),
            bundle: vec![lanes.full().double(0.0); MAX_STEPS],
            work: vec![[lanes.full().single(0.0); 3]; MAX_STEPS],
            bundled_bets: vec![lanes.full().single(0.0); MAX_STEPS],
            bets: [singles.clone(), singles.clone()],
            pooled: singles.clone(),
            live: singles,
            total: doubles,
        }
    }
}
