//! What an audit's change detector bets: fixed sizes, for and against each side or level of each feature.

use super::dictionary::{Dictionary, Encoding};
use super::runs::{RUN_SHARE, SeriesRuns};
use super::score::{MOST_RISK, Score};
use super::test::constant_share;
use super::{Audit, Fault, Options, Side};
use crate::engine::{Strand, Tile};
use crate::ledger::{Alternative, Detector, NOWHERE, Turn};
use crate::simd::{Lanes, Real, kernel};

/// In standard deviations of the hit.
const SIZES: [f32; 4] = [0.2, -0.2, 0.5, -0.5];
pub(super) const EXPERTS: usize = SIZES.len();

/// What the expert with this number bets on.
pub(super) fn fault_of(expert: u32) -> Fault {
    if SIZES[expert as usize] > 0.0 { Fault::TooHigh } else { Fault::TooLow }
}

/// It has an alternative for each horizon, claim and direction, in that order.
pub(super) fn detector<L: Lanes>(lanes: L, options: &Options, run_length: f64) -> Detector<L, EXPERTS> {
    let (features, tests) = (&options.features, options.horizons.len() * options.claims());
    let weight = if options.bets_on_runs() { 1.0 - RUN_SHARE } else { 1.0 } / tests as f64;
    let constant = constant_share(features.len());
    let others = features.iter().map(|one| ((1.0 - constant) / features.len() as f64, one.conditions()));
    let directions = [(constant, 1)].into_iter().chain(others);
    let alternatives = options.horizons.iter().flat_map(|&horizon| {
        let alternative = move |(share, places): (f64, usize)| Alternative::new(lanes, share * weight, places, horizon);
        let test = directions.clone();
        (0..options.claims()).flat_map(move |_| test.clone().map(alternative))
    });
    Detector::new(lanes, run_length, alternatives.collect())
}

/// Settles the runs of a tile, and plays the detector with their wealth added. An alarm resets both.
pub(super) fn detect_with_runs<L: Lanes>(
    audit: &Audit,
    tile: &Tile<L>,
    detector: &mut Detector<L, EXPERTS>,
    runs: &mut SeriesRuns<L>,
    totals: &mut [L::Double],
) {
    for step in 0..tile.steps {
        let by_runs = runs.detect(audit, step, tile.times_at(step), totals);
        for lane in detector.play(tile, step, by_runs) {
            detector.alarm(tile, step, lane, runs.reset_detector(audit, lane).unwrap_or_default());
        }
    }
}

/// Gives one test's alternatives their turns for a strand that has been settled into the score.
pub(super) fn stake<L: Lanes>(
    strand: &Strand<L>,
    score: &Score<L>,
    dictionary: &Dictionary<L>,
    alternatives: &mut [Alternative<L, EXPERTS>],
) {
    let (lanes, steps, shape) = (strand.lanes, strand.steps(), score.shape);
    let (vectors, width) = (dictionary.vectors.now(strand.len), dictionary.vectors.width());
    for (alternative, encoding) in
        alternatives.iter_mut().zip([None].into_iter().chain(dictionary.encodings().map(Some)))
    {
        kernel!(lanes, {
            let (zero, one, nowhere) = (lanes.single(0.0), lanes.single(1.0), lanes.single(NOWHERE));
            let (low, high) = shape.limits(zero + if score.steps.is_delayed() { 0.5 } else { MOST_RISK });
            for (index, (&step, row)) in steps.iter().zip(score.steps.now(steps.len())).enumerate() {
                let (place, size) = match encoding {
                    None => (zero, one),
                    Some(Encoding::Category(levels)) => (levels.places.now(steps.len())[index], one),
                    Some(Encoding::Number(position)) => {
                        let value = vectors[index * width + position];
                        (one.where_else(zero.lt(value), zero.where_else(value.lt(zero), nowhere)), value.abs())
                    }
                };
                let mut payoffs = [one; EXPERTS];
                for (payoff, share) in payoffs.iter_mut().zip(SIZES) {
                    // An expert on a side that is not bet on fades away.
                    let is_allowed = shape.allows(if share > 0.0 { Side::TooHigh } else { Side::TooLow });
                    let gain = row.gain((size * (share / shape.variance.sqrt())).clip(low, high));
                    *payoff = if is_allowed { one + gain } else { one * 0.5 };
                }
                alternative.turns[step] = Turn { place: place.where_else(zero.lt(row.live), nowhere), payoffs };
            }
        })
    }
}
