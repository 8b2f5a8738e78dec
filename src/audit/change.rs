//! What an audit's change detector bets: fixed sizes, for and against each side or level of each feature.

use super::Options;
use super::dictionary::{Dictionary, Encoding};
use super::score::{MOST_RISK, Score};
use super::test::constant_share;
use crate::engine::Strand;
use crate::ledger::{Alternative, Detector, NOWHERE, Turn};
use crate::simd::{Lanes, Real, kernel};

/// In standard deviations of the hit.
const SIZES: [f32; 4] = [0.2, -0.2, 0.5, -0.5];
pub(super) const EXPERTS: usize = SIZES.len();

/// It has an alternative for each horizon, quantile and direction, in that order.
pub(super) fn detector<L: Lanes>(lanes: L, options: &Options, run_length: f64) -> Detector<L, EXPERTS> {
    let (features, tests) = (&options.features, options.horizons.len() * options.quantiles.len());
    let constant = constant_share(features.len());
    let others = features.iter().map(|one| ((1.0 - constant) / features.len() as f64, one.conditions()));
    let directions = [(constant, 1)].into_iter().chain(others);
    let alternatives = options.horizons.iter().flat_map(|&horizon| {
        let alternative =
            move |(share, places): (f64, usize)| Alternative::new(lanes, share / tests as f64, places, horizon);
        let test = directions.clone();
        options.quantiles.iter().flat_map(move |_| test.clone().map(alternative))
    });
    Detector::new(lanes, run_length, alternatives.collect())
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
                    *payoff = one + row.gain((size * (share / shape.variance.sqrt())).clip(low, high));
                }
                alternative.turns[step] = Turn { place: place.where_else(zero.lt(row.live), nowhere), payoffs };
            }
        })
    }
}
