//! The gamma family at a fixed shape: `ψ(η) = -shape ln(1 - scale η)`.

use super::Natural;
use crate::simd::{Lanes, Real, math};

pub(in crate::confirm) struct Gamma;

impl Natural for Gamma {
    const COUNTS: bool = false;

    #[inline(always)]
    fn cumulant<L: Lanes>(lanes: L, [shape, scale]: [L::Double; 2], eta: L::Double) -> L::Double {
        shape * math::ln_1p(lanes, scale * eta * -1.0) * -1.0
    }

    #[inline(always)]
    fn mean<D: Real<f64>>([shape, scale]: [D; 2]) -> D {
        shape * scale
    }

    #[inline(always)]
    fn tilted_mean<L: Lanes>(lanes: L, [shape, scale]: [L::Double; 2], eta: L::Double) -> L::Double {
        shape * scale / (lanes.double(1.0) - scale * eta)
    }

    #[inline(always)]
    fn variance<D: Real<f64>>([shape, _]: [D; 2], m: D) -> D {
        m * m / shape
    }

    #[inline(always)]
    fn tilt_for<L: Lanes>(lanes: L, [shape, _]: [L::Double; 2], m: L::Double, amount: L::Double) -> L::Double {
        (shape * (amount / m) / (m + amount)).where_else(lanes.double(0.0).lt(m + amount), lanes.double(f64::NAN))
    }

    #[inline(always)]
    fn most<D: Real<f64>>([_, scale]: [D; 2]) -> D {
        scale.splat(0.75) / scale
    }

    #[inline(always)]
    fn rules_out<D: Real<f64>>(_: [D; 2], outcome: D) -> D::Mask {
        outcome.le(outcome.splat(0.0))
    }

    fn remoteness([shape, scale]: [f64; 2], outcome: f64) -> f64 {
        let ratio = outcome / (shape * scale);
        shape * (ratio - 1.0 - ratio.ln())
    }
}
