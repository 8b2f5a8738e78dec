//! Exponentials and logarithms in double precision, to a few units in the last place.
//!
//! They are built from the lanes' own operations, so they too give the same bits everywhere.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use super::{Lanes, Mask, Real};

/// What `LN_2` lacks of the true value.
const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;

/// `e^x` and `e^x - 1`.
#[inline(always)]
pub(crate) fn exp_and_m1<L: Lanes>(lanes: L, x: L::Double) -> (L::Double, L::Double) {
    let (zero, one) = (lanes.double(0.0), lanes.double(1.0));
    let ordinary = !(!x.abs().lt(lanes.double(700.0))).any();
    let bounded =
        if ordinary { x } else { x.where_else(x.known(), zero).clip(lanes.double(-750.0), lanes.double(710.0)) };
    let twos = lanes.double(0.5).add_product(bounded, lanes.double(LOG2_E)).floor();
    let rest = bounded.add_product(twos, lanes.double(-LN_2)).add_product(twos, lanes.double(-LN_2_REST));
    // Taylor's series to the 13th power, in two halves that the processor can overlap.
    let (square, mut factorial) = (rest * rest, 6_227_020_800.0);
    let (mut odd, mut even) = (zero, zero);
    for power in [13.0, 11.0, 9.0, 7.0, 5.0, 3.0] {
        odd = lanes.double(1.0 / factorial).add_product(odd, square);
        even = lanes.double(power / factorial).add_product(even, square);
        factorial /= power * (power - 1.0);
    }
    let small = rest.add_product(square, even.add_product(odd, rest));
    if ordinary {
        let scale = lanes.power_of_two(twos);
        return (scale.add_product(scale, small), (scale - one).add_product(scale, small));
    }
    // The same bits as above wherever that applies, since another lane may have brought this one here.
    let half = (twos * 0.5).floor();
    let (scale, usual) = (lanes.power_of_two(twos), x.abs().lt(lanes.double(700.0)));
    let whole = ((small + 1.0) * lanes.power_of_two(half) * lanes.power_of_two(twos - half)).where_else(x.known(), x);
    (whole, (scale - one).add_product(scale, small).where_else(usual, whole - one))
}

#[inline(always)]
pub(crate) fn exp<L: Lanes>(lanes: L, x: L::Double) -> L::Double {
    exp_and_m1(lanes, x).0
}

#[inline(always)]
pub(crate) fn ln<L: Lanes>(lanes: L, x: L::Double) -> L::Double {
    let ordinary = lanes.double(1e-300).lt(x.where_else(x.lt(lanes.double(1e300)), lanes.double(0.0)));
    if !(!ordinary).any() {
        return ln_scaled(lanes, x, lanes.double(0.0));
    }
    let (zero, infinity) = (lanes.double(0.0), lanes.double(f64::INFINITY));
    let shift = zero.where_else(ordinary, lanes.double(100.0).where_else(x.lt(zero + 1.0), zero - 100.0));
    let result = ln_scaled(lanes, x * lanes.power_of_two(shift), shift);
    let special = (zero - infinity).where_else(x.eq(zero), x.where_else(x.eq(infinity), lanes.double(f64::NAN)));
    result.where_else(zero.lt(x) & x.lt(infinity), special)
}

/// `ln(x / 2^shift)`, for an `x` well inside the range of normal numbers.
#[inline(always)]
fn ln_scaled<L: Lanes>(lanes: L, x: L::Double, shift: L::Double) -> L::Double {
    let twos = lanes.exponent(x * SQRT_2);
    let near_one = x * lanes.power_of_two(lanes.double(0.0) - twos);
    // The series of 2 artanh(s) to the 21st power.
    let s = (near_one - 1.0) / (near_one + 1.0);
    let (square, mut odd, mut even) = (s * s, lanes.double(2.0 / 19.0), lanes.double(2.0 / 21.0));
    let fourth = square * square;
    for power in [15.0, 11.0, 7.0, 3.0] {
        odd = lanes.double(2.0 / power).add_product(odd, fourth);
        even = lanes.double(2.0 / (power + 2.0)).add_product(even, fourth);
    }
    let sum = lanes.double(2.0).add_product(square, odd.add_product(even, square));
    (s * sum).add_product(twos - shift, lanes.double(LN_2))
}

/// `ln(1 + x)`, given `1 + x` as well. The caller may know that sum better than adding would give it.
#[inline(always)]
pub(crate) fn ln_of_sum<L: Lanes>(lanes: L, x: L::Double, sum: L::Double) -> L::Double {
    let near_one = x.abs().lt(lanes.double(0.5));
    ln(lanes, sum) + ((x - (sum - 1.0)) / sum).where_else(near_one, lanes.double(0.0))
}

#[inline(always)]
pub(crate) fn ln_1p<L: Lanes>(lanes: L, x: L::Double) -> L::Double {
    ln_of_sum(lanes, x, x + 1.0)
}

/// The standard normal quantile, by Acklam's rational approximations, whose relative error is about 1e-9.
#[inline(always)]
pub(crate) fn probit<L: Lanes>(lanes: L, p: L::Double) -> L::Double {
    const CENTRE: [[f64; 6]; 2] = [
        [
            -39.69683028665376,
            220.9460984245205,
            -275.9285104469687,
            138.357751867269,
            -30.66479806614716,
            2.506628277459239,
        ],
        [-54.47609879822406, 161.5858368580409, -155.6989798598866, 66.80131188771972, -13.28068155288572, 1.0],
    ];
    const TAIL: [[f64; 6]; 2] = [
        [
            -0.007784894002430293,
            -0.3223964580411365,
            -2.400758277161838,
            -2.549732539343734,
            4.374664141464968,
            2.938163982698783,
        ],
        [0.0, 0.007784695709041462, 0.3224671290700398, 2.445134137142996, 3.754408661907416, 1.0],
    ];
    let (half, centred) = (lanes.double(0.5), p - 0.5);
    let least = p.where_else(p.lt(half), lanes.double(1.0) - p).where_else(p.known(), half).max(lanes.double(1e-17));
    let tail = rational(TAIL, (ln(lanes, least) * -2.0).sqrt());
    let tail = tail.where_else(p.lt(half), tail * -1.0);
    tail.where_else(least.lt(lanes.double(0.02425)), centred * rational(CENTRE, centred * centred))
}

/// The ratio of two polynomials, whose highest coefficients come first.
#[inline(always)]
fn rational<D: Real<f64>>([above, below]: [[f64; 6]; 2], x: D) -> D {
    let (mut numerator, mut denominator) = (x.splat(0.0), x.splat(0.0));
    for (above, below) in above.into_iter().zip(below) {
        (numerator, denominator) =
            (x.splat(above).add_product(numerator, x), x.splat(below).add_product(denominator, x));
    }
    numerator / denominator
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;
    use crate::simd::{Scalar, Wide};

    fn agree<L: Lanes>(lanes: L) {
        let magnitudes = (-3230..3080).map(|tenth| 10f64.powf(f64::from(tenth) / 10.0));
        let ordinary = (0..7500).map(|tenth| f64::from(tenth) / 10.0).chain([f64::INFINITY, f64::NAN]);
        for x in magnitudes.chain(ordinary).flat_map(|x| [x, -x, 1.0 + x]) {
            let lane = lanes.double(x);
            let (whole, less_one) = exp_and_m1(lanes, lane);
            let pairs =
                [(whole, x.exp()), (less_one, x.exp_m1()), (ln(lanes, lane), x.ln()), (ln_1p(lanes, lane), x.ln_1p())];
            for (index, (ours, theirs)) in pairs.into_iter().enumerate() {
                let ours = ours.lane(0);
                let close = (ours - theirs).abs() <= 1e-15 * theirs.abs() + 1e-323;
                assert!(
                    close || ours == theirs || (ours.is_nan() && theirs.is_nan()),
                    "{index} at {x}: {ours}, {theirs}"
                );
            }
        }
    }

    #[test]
    fn they_agree_with_the_standard_library() {
        dispatch!(Level::new(), simd => agree(Wide(simd)));
        dispatch!(Level::baseline(), simd => agree(Scalar(simd)));
    }
}
