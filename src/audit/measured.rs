//! What a measured claim, such as a mean, needs besides its score: a stand-in for hits, and sums for the reports.

use super::Options;
use super::bands::{BANDS, bands_of};
use super::dictionary::{Dictionary, Encoding};
use super::tally::Hits;
use crate::engine::{Persist, Visitor};
use crate::simd::{Bits, Lanes, Real, Truth, kernel};

/// Runs and fleets count a score in parts of a hit, so that sums are exact. A hit has this many.
pub(super) const PARTS: f32 = 1024.0;
/// A row counts for at most this many hits, so that the parts of [`Hits::MOST`] rows fit single precision.
const MOST_HITS: f32 = 62.0;

/// What must be added to a row's hits `below` and `at_most` for them to pay what its score does, in [`PARTS`].
pub(super) type Excess<F> = [F; 2];

/// Fills `hits` with where the realised values fell, and turns a claim's payoffs into their `excess`, rounded down.
///
/// `chance` is that of the event on either side, as runs and fleets take it.
pub(super) fn as_hits<L: Lanes>(
    lanes: L,
    chance: f32,
    [forecasts, realised]: [&[L::Double]; 2],
    hits: &mut [Hits<L::Single>],
    excess: &mut [Excess<L::Single>],
) {
    kernel!(lanes, {
        let (zero, most) = (lanes.single(0.0), lanes.single(MOST_HITS));
        for step in 0..forecasts.len() {
            let live = lanes.indicator(forecasts[step].known());
            let below = lanes.indicator(realised[step].lt(forecasts[step]));
            let above = lanes.indicator(forecasts[step].lt(realised[step]));
            hits[step] = Hits::new(live, below, live - above);
            let paid_below = (excess[step][0] * chance).clip(zero, most);
            let paid_above = (excess[step][1] * chance).clip(zero, most);
            excess[step] = [(paid_below * PARTS).floor() - below * PARTS, above * PARTS - (paid_above * PARTS).floor()];
        }
    })
}

/// The sums of the forecasts and of the realised values: over all rows, and then under each condition that is reported.
pub(super) struct Totals<L: Lanes>(Vec<[L::Double; 2]>);

impl<L: Lanes> Totals<L> {
    pub fn new(lanes: L, options: &Options) -> Self {
        Self(vec![[lanes.double(0.0); 2]; options.summed_conditions()])
    }

    /// Adds the rows that have a bet and an outcome. They are added one by one, so batches make no difference.
    pub fn add(&mut self, lanes: L, dictionary: &Dictionary<L>, rows: [&[L::Double]; 2]) {
        let (steps, width) = (rows[0].len(), dictionary.vectors.width());
        let (all, mut rest) = self.0.split_at_mut(1);
        kernel!(lanes, {
            let zero = lanes.double(0.0);
            add_where::<L, 1>(
                all,
                rows,
                #[inline(always)]
                |_| [zero.eq(zero)],
            );
            for encoding in dictionary.encodings() {
                let own;
                match encoding {
                    Encoding::Number(position) => {
                        (own, rest) = rest.split_at_mut(3 + BANDS);
                        let values = &dictionary.vectors.now(steps)[*position..];
                        add_where::<L, 2>(
                            own,
                            rows,
                            #[inline(always)]
                            |step| {
                                let value = lanes.widen(values[step * width]);
                                [value.lt(zero), zero.lt(value)]
                            },
                        );
                        own[2] = [0, 1].map(|which| all[0][which] - own[0][which] - own[1][which]);
                        add_where::<L, BANDS>(
                            &mut own[3..],
                            rows,
                            #[inline(always)]
                            |step| {
                                let mut truths = [zero.lt(zero); BANDS];
                                for (truth, is_inside) in truths.iter_mut().zip(bands_of(values[step * width])) {
                                    let flag = lanes.single(1.0).where_else(is_inside, lanes.single(0.0));
                                    *truth = zero.lt(lanes.widen(flag));
                                }
                                truths
                            },
                        );
                    }
                    Encoding::Category(levels) => {
                        (own, rest) = rest.split_at_mut(levels.len());
                        for (step, places) in levels.places.now(steps).iter().enumerate() {
                            for place in Bits(levels.present[step][0]) {
                                add_where::<L, 1>(
                                    &mut own[place..],
                                    [&rows[0][step..=step], &rows[1][step..=step]],
                                    #[inline(always)]
                                    |_| [lanes.widen(*places).eq(zero + place as f64)],
                                );
                            }
                        }
                    }
                }
            }
        })
    }

    pub fn sums(&self, condition: usize, lane: usize) -> [f64; 2] {
        self.0[condition].map(|sum| sum.lane(lane))
    }
}

/// Adds each row to those of the first few `sums` that it is `inside` of.
#[inline(always)]
fn add_where<L: Lanes, const N: usize>(
    sums: &mut [[L::Double; 2]],
    [forecasts, realised]: [&[L::Double]; 2],
    inside: impl Fn(usize) -> [Truth<L>; N],
) {
    let mut held = [sums[0]; N];
    held.copy_from_slice(&sums[..N]);
    for (step, (&forecast, &realised)) in forecasts.iter().zip(realised).enumerate() {
        let is_seen = (forecast - realised).known();
        for ([forecasts, outcomes], is_inside) in held.iter_mut().zip(inside(step)) {
            *forecasts = (*forecasts + forecast).where_else(is_seen & is_inside, *forecasts);
            *outcomes = (*outcomes + realised).where_else(is_seen & is_inside, *outcomes);
        }
    }
    sums[..N].copy_from_slice(&held);
}

impl<L: Lanes> Persist<L> for Totals<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.doubles(self.0.as_flattened_mut());
    }
}
