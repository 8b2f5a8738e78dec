//! The binomial family, of which Bernoulli is `n = 1`: `ψ(η) = n ln(1 - p + p e^η)`.

use super::Natural;
use super::natural::{divergence, no_count};
use crate::simd::{Lanes, Real, math};

pub(in crate::confirm) struct Binomial;

impl Natural for Binomial {
    #[inline(always)]
    fn cumulant<L: Lanes>(lanes: L, [n, p]: [L::Double; 2], eta: L::Double) -> L::Double {
        let (odds, change) = math::exp_and_m1(lanes, eta);
        n * math::ln_of_sum(lanes, p * change, (lanes.double(1.0) - p).add_product(p, odds))
    }

    #[inline(always)]
    fn mean<D: Real<f64>>([n, p]: [D; 2]) -> D {
        n * p
    }

    #[inline(always)]
    fn tilted_mean<L: Lanes>(lanes: L, [n, p]: [L::Double; 2], eta: L::Double) -> L::Double {
        let success = p * math::exp(lanes, eta);
        n * success / (lanes.double(1.0) - p + success)
    }

    #[inline(always)]
    fn variance<D: Real<f64>>([n, _]: [D; 2], m: D) -> D {
        m * (n - m) / n.max(n.splat(1.0))
    }

    #[inline(always)]
    fn tilt_for<L: Lanes>(lanes: L, [n, _]: [L::Double; 2], m: L::Double, amount: L::Double) -> L::Double {
        math::ln_1p(lanes, amount / m) - math::ln_1p(lanes, amount / (m - n))
    }

    #[inline(always)]
    fn rules_out<D: Real<f64>>([n, p]: [D; 2], outcome: D) -> D::Mask {
        no_count(p, outcome) | n.lt(outcome) | (p.eq(p.splat(1.0)) & outcome.lt(n))
    }

    fn remoteness([n, p]: [f64; 2], outcome: f64) -> f64 {
        divergence(outcome, n * p) + divergence(n - outcome, n * (1.0 - p))
    }
}
