//! Intervals for a fleet's hit rates, which narrow when its periods agree. The proof is in `docs/guarantees.md`.

use serde::{Deserialize, Serialize};

/// The stakes that are tried.
const STAKES: [f64; 7] = [0.012, 0.04, 0.12, 0.3, 0.55, 0.8, 0.95];
/// The centres that are tried have log odds of this step, out to this many steps on either side of a half.
const CENTRE_STEP: f64 = 0.7;
const CENTRE_STEPS: i32 = 7;
/// Under overlap, the calibrator `POWER × p^(POWER − 1)` turns each track's p-value into an e-value.
const POWER: f64 = 0.1;

/// Sums over periods of a weight `w` and of a share `a` of it that had some event, each times the period's power.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Moments {
    weight: f64,
    weight_squared: f64,
    share: f64,
    share_by_weight: f64,
    share_squared: f64,
}

impl Moments {
    fn add(&mut self, weight: f64, share: f64, power: f64) {
        self.weight += power * weight;
        self.weight_squared += power * weight * weight;
        self.share += power * share;
        self.share_by_weight += power * share * weight;
        self.share_squared += power * share * share;
    }

    /// The sum of `(a − centre × w)²`.
    fn spread(&self, centre: f64) -> f64 {
        (self.share_squared - 2.0 * centre * self.share_by_weight + centre * centre * self.weight_squared).max(0.0)
    }
}

/// For the outcomes below a forecast, and for those above it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct RateSums([Moments; 2]);

impl RateSums {
    /// Adds a period, which weighs less if it has fewer rows than `most_rows`.
    pub fn add(&mut self, [rows, below, at_most]: [f64; 3], most_rows: f64, power: f64) {
        let divisor = rows.max(most_rows).max(1.0);
        for (moments, count) in self.0.iter_mut().zip([below, rows - at_most]) {
            moments.add(rows / divisor, count / divisor, power);
        }
    }

    /// For periods of full weight, of which only the total shares are known. No share's square exceeds the share.
    pub fn of_totals(periods: f64, shares: [f64; 2], power: f64) -> Self {
        let weight = power * periods;
        Self(shares.map(|share| power * share).map(|share| Moments {
            weight,
            weight_squared: weight,
            share,
            share_by_weight: share,
            share_squared: share,
        }))
    }
}

/// The ends of the interval for the rows of some bets, given each one's sums and whether its periods overlap.
///
/// It misses with a chance of at most `alpha` for each of those, at all times together.
pub(super) fn interval(parts: &[(RateSums, bool)], alpha: f64) -> (f64, f64) {
    let tries = (2 * STAKES.len() * (2 * CENTRE_STEPS as usize + 1)) as f64;
    let plain = (tries / alpha).ln();
    let cost_of = |overlaps: bool| if overlaps { (plain - POWER.ln()) / (1.0 - POWER) } else { plain };
    let cost: f64 = parts.iter().map(|&(_, overlaps)| cost_of(overlaps)).sum();
    let penalties = STAKES.map(|stake| -(-stake).ln_1p() - stake);

    let least_rate = |side: usize| {
        let total = |term: &dyn Fn(&Moments) -> f64| parts.iter().map(|(sums, _)| term(&sums.0[side])).sum::<f64>();
        let mut margin = f64::INFINITY;
        for step in -CENTRE_STEPS..=CENTRE_STEPS {
            let centre = 1.0 / (1.0 + (-CENTRE_STEP * f64::from(step)).exp());
            let spread = total(&|moments| moments.spread(centre));
            for (stake, penalty) in STAKES.into_iter().zip(penalties) {
                margin = margin.min((centre * cost + penalty * spread / centre) / stake);
            }
        }
        ((total(&|moments| moments.share) - margin) / total(&|moments| moments.weight)).max(0.0)
    };
    (least_rate(0), 1.0 - least_rate(1))
}
