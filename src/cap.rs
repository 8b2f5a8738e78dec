//! How far to cap errors, so that a mean can be bet on. A row's cap depends only on what was known at its origin.
//!
//! No test of a mean is valid for all tails. Ours are if each row's standard deviation is at most a tenth of its cap.

use crate::engine::{Delay, Persist, Strand, Track, Visitor, choose_double};
use crate::simd::{Lanes, MAX_STEPS, Real, kernel};

/// The cap is at least this many standard deviations of the errors so far.
pub(crate) const DEVIATIONS: f64 = 10.0;
/// The most that capping moves the mean of such errors, as a share of the cap.
pub(crate) const SLACK: f64 = 0.25 / (DEVIATIONS * DEVIATIONS);
/// The cap is also at least `LARGEST_ERRORS + CAUTION / (1 + k)²` times the largest error, after k outcomes other than 0.
const LARGEST_ERRORS: f32 = 2.0;
const CAUTION: f32 = 100.0;
/// Zeros say nothing of how large an outcome can be, so there is no bet until there have been this many others.
const FEWEST: f64 = 2.0;
/// An error teaches no more than one of this many caps, so that a mistyped outcome cannot blind the test.
const WILDEST: f64 = 2.0;

/// What a standard deviation is measured from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Centre {
    MeanError,
    Zero,
}

/// What has been learned of the errors.
#[derive(Clone, Copy)]
struct Spread<L: Lanes> {
    rows: L::Single,
    /// The rows whose outcome was not 0.
    telling: L::Single,
    mean: L::Double,
    variance: L::Double,
    largest: L::Double,
    /// The mean size of the forecast or the outcome, whichever was greater.
    size: L::Double,
}

impl<L: Lanes> Spread<L> {
    #[inline(always)]
    fn cap(&self, lanes: L, centre: Centre) -> L::Double {
        let after = self.telling + 1.0;
        let factor = lanes.single(CAUTION) / (after * after) + LARGEST_ERRORS;
        let squares = if centre == Centre::Zero { self.variance + self.mean * self.mean } else { self.variance };
        let cap = (squares.sqrt() * DEVIATIONS).max(self.largest * lanes.widen(factor));
        cap.where_else(lanes.double(FEWEST).le(lanes.widen(self.telling)), lanes.double(0.0))
    }

    /// An error of NaN teaches nothing.
    #[inline(always)]
    fn learn(&mut self, lanes: L, error: L::Double, outcome: L::Double, cap: L::Double) {
        let zero = lanes.double(0.0);
        let is_seen = error.known();
        let limit = (cap * WILDEST).where_else(zero.lt(cap), zero + f64::INFINITY);
        let forecast = (outcome + error).where_else(is_seen, zero);
        let error = error.where_else(is_seen, zero).clip(zero - limit, limit);
        let seen = lanes.indicator(is_seen);
        self.rows = self.rows + seen;
        self.telling = self.telling + lanes.indicator(is_seen & !outcome.eq(zero));
        let rate = lanes.widen(seen / self.rows.max(lanes.single(1.0)));
        let surprise = error - self.mean;
        self.mean = self.mean + surprise * rate;
        self.variance = (self.variance + surprise * surprise * rate) * (zero + 1.0 - rate);
        self.largest = self.largest.max(error.abs());
        self.size = self.size + (forecast.abs().max((forecast - error).abs()) - self.size) * rate;
    }
}

pub(crate) struct Caps<L: Lanes> {
    centre: Centre,
    /// Each step's error and outcome, which wait until they are known.
    lessons: Track<L::Double>,
    spread: Spread<L>,
    caps: Vec<L::Double>,
}

impl<L: Lanes> Caps<L> {
    pub fn new(lanes: L, centre: Centre, delay: Delay) -> Self {
        let (none, zero) = (lanes.single(0.0), lanes.double(0.0));
        Self {
            centre,
            lessons: Track::new::<L>(lanes.double(f64::NAN), 2, delay),
            spread: Spread { rows: none, telling: none, mean: zero, variance: zero, largest: zero, size: zero },
            caps: vec![zero; MAX_STEPS],
        }
    }

    /// The cap of each step of a strand, or 0 where there is to be no bet. `forecast` must be `#[inline(always)]`.
    #[inline(always)]
    pub fn plan(
        &mut self,
        strand: &Strand<L>,
        forecast: impl Fn(usize) -> L::Double,
        outcomes: &[L::Double],
    ) -> &[L::Double] {
        let (lanes, steps, centre) = (strand.lanes, strand.len, self.centre);
        let Self { lessons, spread, caps, .. } = self;
        kernel!(lanes, {
            for (step, lesson) in lessons.now_mut(steps).as_chunks_mut::<2>().0.iter_mut().enumerate() {
                lesson[0] = forecast(step) - outcomes[step];
                lesson[1] = outcomes[step];
            }
            lessons.delay(strand, choose_double(lanes));
            let mut known = *spread;
            for (step, lesson) in lessons.due(steps).as_chunks::<2>().0.iter().enumerate() {
                let usual = known.cap(lanes, centre);
                // Outcomes mostly vary more where they are large, so a forecast above the usual size widens its cap.
                let is_large = known.size.lt(forecast(step).abs()) & lanes.double(0.0).lt(usual);
                caps[step] = (usual * (forecast(step).abs() / known.size)).where_else(is_large, usual);
                known.learn(lanes, lesson[0], lesson[1], usual);
            }
            *spread = known;
        });
        &self.caps[..steps]
    }
}

impl<L: Lanes> Persist<L> for Caps<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.lessons.visit(visitor, |visitor, value| visitor.double(value));
        let Spread { rows, telling, mean, variance, largest, size } = &mut self.spread;
        [rows, telling].into_iter().for_each(|field| visitor.single(field));
        [mean, variance, largest, size].into_iter().for_each(|field| visitor.double(field));
    }
}
