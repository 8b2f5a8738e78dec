//! The Poisson family: `ψ(η) = mean (e^η - 1)`.

use super::Natural;
use super::natural::{divergence, no_count};
use crate::simd::{Lanes, Real, math};

pub(in crate::confirm) struct Poisson;

impl Natural for Poisson {
    #[inline(always)]
    fn cumulant<L: Lanes>(lanes: L, [mean, _]: [L::Double; 2], eta: L::Double) -> L::Double {
        mean * math::exp_and_m1(lanes, eta).1
    }

    #[inline(always)]
    fn mean<D: Real<f64>>([mean, _]: [D; 2]) -> D {
        mean
    }

    #[inline(always)]
    fn tilted_mean<L: Lanes>(lanes: L, [mean, _]: [L::Double; 2], eta: L::Double) -> L::Double {
        mean * math::exp(lanes, eta)
    }

    #[inline(always)]
    fn variance<D: Real<f64>>(_: [D; 2], m: D) -> D {
        m
    }

    #[inline(always)]
    fn tilt_for<L: Lanes>(lanes: L, _: [L::Double; 2], m: L::Double, amount: L::Double) -> L::Double {
        math::ln_1p(lanes, amount / m)
    }

    #[inline(always)]
    fn rules_out<D: Real<f64>>([mean, _]: [D; 2], outcome: D) -> D::Mask {
        no_count(mean, outcome)
    }

    fn remoteness([mean, _]: [f64; 2], outcome: f64) -> f64 {
        divergence(outcome, mean) - (outcome - mean)
    }
}
