//! The worst that one outcome can do to each side, over all of a row's quantiles at once.
//!
//! No outcome is both above and below an interval, so this is less than the sum of each quantile's worst.

use super::Options;
use super::stream::Margins;
use crate::loss::Loss;
use crate::simd::{Lanes, Real, kernel};

/// With more quantiles than this the search would take too long, and each keeps its own worst case.
const MOST_QUANTILES: usize = 32;

/// Whether a comparison looks for it.
pub(super) fn is_sought(options: &Options) -> bool {
    options.loss == Loss::Pinball && (2..=MOST_QUANTILES).contains(&options.pairs.len())
}

/// Lowers what each side risked to its exact worst case, and what it kept by as much.
///
/// `forecasts` has the champion's and the challenger's for each quantile, and both are 0 where there is no bet. The
/// difference of losses is a broken line in the outcome, so it is at its worst at one of the forecasts.
pub(super) fn tighten<L: Lanes>(
    lanes: L,
    options: &Options,
    (forecasts, steps): (&[[Vec<L::Double>; 2]], usize),
    [challenger, champion]: &mut [Margins<L>; 2],
) {
    kernel!(lanes, {
        let zero = lanes.double(0.0);
        for step in 0..steps {
            // By how much the challenger's loss exceeds the champion's, at most and at least.
            let (mut most, mut least) = (zero, zero);
            for outcomes in forecasts.as_flattened() {
                let (outcome, mut excess) = (outcomes[step], zero);
                for (pair, [olds, news]) in options.pairs.iter().zip(forecasts) {
                    let (old, new) = (olds[step], news[step]);
                    excess = excess + (old - new) * pair.level + (new.max(outcome) - old.max(outcome));
                }
                (most, least) = (most.max(excess), least.min(excess));
            }
            for (side, worst) in [(&mut *challenger, most), (&mut *champion, zero - least)] {
                let spared = (side.risked[step] - worst).max(zero);
                side.risked[step] = side.risked[step] - spared;
                side.kept[step] = (side.kept[step] - spared).max(zero);
            }
        }
    })
}
