//! The negative binomial family at a fixed size: `ψ(η) = -size ln(1 - mean (e^η - 1) / size)`.

use super::Natural;
use super::natural::{divergence, no_count};
use crate::simd::{Lanes, Real, math};

pub(in crate::confirm) struct NegativeBinomial;

impl Natural for NegativeBinomial {
    #[inline(always)]
    fn cumulant<L: Lanes>(lanes: L, [mean, size]: [L::Double; 2], eta: L::Double) -> L::Double {
        size * math::ln_1p(lanes, math::exp_and_m1(lanes, eta).1 * mean / size * -1.0) * -1.0
    }

    #[inline(always)]
    fn mean<D: Real<f64>>([mean, _]: [D; 2]) -> D {
        mean
    }

    #[inline(always)]
    fn tilted_mean<L: Lanes>(lanes: L, [mean, size]: [L::Double; 2], eta: L::Double) -> L::Double {
        let (factor, change) = math::exp_and_m1(lanes, eta);
        mean * factor * size / (size - mean * change)
    }

    #[inline(always)]
    fn variance<D: Real<f64>>([_, size]: [D; 2], m: D) -> D {
        m + m * m / size
    }

    #[inline(always)]
    fn tilt_for<L: Lanes>(lanes: L, [_, size]: [L::Double; 2], m: L::Double, amount: L::Double) -> L::Double {
        math::ln_1p(lanes, amount / m) - math::ln_1p(lanes, amount / (size + m))
    }

    #[inline(always)]
    fn most<D: Real<f64>>([mean, size]: [D; 2]) -> D {
        // The normaliser is finite below ln(1 + size / mean), which is at least size / (size + mean).
        size / (size + mean) * 0.75
    }

    #[inline(always)]
    fn rules_out<D: Real<f64>>([mean, _]: [D; 2], outcome: D) -> D::Mask {
        no_count(mean, outcome)
    }

    fn remoteness([mean, size]: [f64; 2], outcome: f64) -> f64 {
        divergence(outcome, mean) - (outcome + size) * ((outcome - mean) / (mean + size)).ln_1p()
    }
}
