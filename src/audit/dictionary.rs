//! Turns features into what bettors see: a vector per step, made only of what was known at the origin.

use super::Feature;
use super::lagged::Lagged;
use super::levels::Levels;
use super::report::ScaleReport;
use super::scale::{Scale, usable};
use super::tally::Hits;
use crate::engine::{Delay, Persist, Strand, Track, Visitor, choose_single, visit_bundle};
use crate::simd::{Ahead, Bundle, Lanes, Packed, Real, Singles, each_index, kernel};

/// The vector starts with a constant and each standardised number. This says what follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Terms {
    Standardised,
    /// An indicator for each place of each category.
    WithLevels,
    /// Each number again, as it came.
    WithRaw,
}

impl Terms {
    pub fn width(self, features: &[Feature]) -> usize {
        1 + numbers(features) + features.iter().map(|feature| self.extra(feature)).sum::<usize>()
    }

    fn extra(self, feature: &Feature) -> usize {
        match (self, feature.levels()) {
            (Self::WithLevels, Some(levels)) => levels,
            (Self::WithRaw, None) => 1,
            _ => 0,
        }
    }
}

/// How many features are numbers.
pub(super) fn numbers(features: &[Feature]) -> usize {
    features.iter().filter(|feature| feature.levels().is_none()).count()
}

pub(super) enum Encoding<L: Lanes> {
    /// Standardised into this position of the vector.
    Number(usize),
    Category(Levels<L>),
}

struct Entry<L: Lanes> {
    feature: Feature,
    lagged: Option<Lagged<L>>,
    encoding: Encoding<L>,
    /// Its positions in the vector besides the standardised one.
    extra: std::ops::Range<usize>,
}

/// One quantile's rows over a strand, for the features made from them.
pub(super) struct Own<'a, L: Lanes> {
    pub outcomes: &'a [L::Double],
    pub forecasts: &'a [L::Double],
    pub hits: &'a [Hits<L::Single>],
}

pub(super) struct Dictionary<L: Lanes> {
    entries: Vec<Entry<L>>,
    /// For the numbers.
    scales: Vec<(Bundle, Scale<L::Full>)>,
    /// All zeros at a step that is not live.
    pub vectors: Track<L::Single>,
}

impl<L: Lanes> Dictionary<L> {
    pub fn new(lanes: L, features: &[Feature], terms: Terms, delay: Delay) -> Self {
        let (mut position, mut end) = (0, 1 + numbers(features));
        let entry = |&feature: &Feature| {
            let encoding = match feature.levels() {
                Some(levels) => Encoding::Category(Levels::new(lanes, levels, delay)),
                None => {
                    position += 1;
                    Encoding::Number(position)
                }
            };
            let extra = end..end + terms.extra(&feature);
            end = extra.end;
            Entry { feature, lagged: feature.lag().map(|lag| Lagged::new(lanes, lag, delay)), encoding, extra }
        };
        let entries = features.iter().map(entry).collect();
        let scales = Bundle::all::<L>(numbers(features)).map(|bundle| (bundle, Scale::new(lanes.full()))).collect();
        Self { entries, scales, vectors: Track::new::<L>(lanes.single(0.0), terms.width(features), delay) }
    }

    pub fn encodings(&self) -> impl Iterator<Item = &Encoding<L>> {
        self.entries.iter().map(|entry| &entry.encoding)
    }

    pub fn categories(&self) -> impl Iterator<Item = &Levels<L>> {
        self.encodings()
            .filter_map(|encoding| if let Encoding::Category(levels) = encoding { Some(levels) } else { None })
    }

    /// The values so far of one of the numbers, in a lane.
    pub fn scale(&self, number: usize, lane: usize) -> ScaleReport {
        self.scales[number / L::PACKED].1.report(lane * L::PACKED + number % L::PACKED)
    }

    /// Reads a strand's features. `values`, one per step, and the last two are working space.
    pub fn read(
        &mut self,
        strand: &mut Strand<L>,
        own: &Own<L>,
        live: &[L::Single],
        values: &mut [L::Double],
        (bundled, work): (&mut [Packed<L>], &mut [[Singles<L>; 3]]),
    ) {
        let (lanes, width) = (strand.lanes, self.vectors.width());
        let vectors = self.vectors.now_mut(strand.len);
        let steps = vectors.chunks_exact_mut(width);
        kernel!(lanes, {
            for (vector, live) in steps.zip(live) {
                vector[0] = *live;
            }
        });
        for Entry { feature, lagged, encoding, extra } in &mut self.entries {
            let (number, is_raw) = (encoding.number(), extra.start < extra.end);
            let mut ahead = Ahead::default();
            let mut fill = |values: &mut [L::Double]| {
                match *feature {
                    Feature::Number { column } if L::PACKED == 1 => {
                        strand.load_only(column, values);
                        ahead = strand.ahead(column);
                    }
                    Feature::Number { column } | Feature::Category { column, .. } => strand.load(column, values),
                    Feature::Forecast => values.copy_from_slice(own.forecasts),
                    Feature::PreviousHit { .. } => own.hits_seen(lanes, values),
                    Feature::PreviousError { .. } => own.errors(lanes, values),
                    Feature::Pair { first, second } => pair_codes(lanes, (vectors, width), [first, second], values),
                }
                lagged.iter_mut().for_each(|lagged| lagged.delay(strand, values));
                if let Encoding::Category(levels) = encoding {
                    levels.assign(strand, values, live);
                }
                if is_raw {
                    encoding.extra_terms(
                        lanes,
                        values,
                        live,
                        vectors.chunks_exact_mut(width).map(|vector| &mut vector[extra.clone()]),
                    );
                }
            };
            let Some(number) = number else {
                fill(values);
                continue;
            };
            let (bundle, scale) = &mut self.scales[number / L::PACKED];
            lanes.bundle(values, number - bundle.first, bundled, fill);
            if number + 1 == bundle.first + bundle.len {
                standardise(lanes, scale, *bundle, (&bundled[..values.len()], work), &ahead, live, (vectors, width));
            }
        }
        kernel!(lanes, self.vectors.delay(strand, choose_single));
    }
}

/// Fills `codes` with the level of a [`Feature::Pair`] at each step, or with -1 where it has none.
pub(super) fn pair_codes<L: Lanes>(
    lanes: L,
    (vectors, width): (&[L::Single], usize),
    [first, second]: [usize; 2],
    codes: &mut [L::Double],
) {
    kernel!(lanes, {
        let zero = lanes.single(0.0);
        for (code, vector) in codes.iter_mut().zip(vectors.chunks_exact(width)) {
            let (one, other) = (vector[1 + first], vector[1 + second]);
            let level = (zero + 2.0).where_else(zero.lt(one), zero) + (zero + 1.0).where_else(zero.lt(other), zero);
            *code = lanes.widen((zero - 1.0).where_else(one.eq(zero) | other.eq(zero), level));
        }
    })
}

/// Writes a bundle of numbers into their places in the vectors.
fn standardise<L: Lanes>(
    lanes: L,
    scale: &mut Scale<L::Full>,
    bundle: Bundle,
    (values, work): (&[Packed<L>], &mut [[Singles<L>; 3]]),
    ahead: &Ahead,
    live: &[L::Single],
    (vectors, width): (&mut [L::Single], usize),
) {
    let live = &live[..values.len()];
    scale.standardise(
        lanes.full(),
        values,
        work,
        ahead,
        #[inline(always)]
        move |step| lanes.every(live[step]),
        #[inline(always)]
        move |step, mut values| {
            let len = if L::PACKED > 1 { bundle.len } else { 1 };
            let out = &mut vectors[step * width + 1 + bundle.first..][..len];
            each_index!(index in len, { out[index] = *L::single_of(&mut values, index) });
        },
    );
}

impl<L: Lanes> Encoding<L> {
    /// Which of the numbers it is, if it is one.
    pub fn number(&self) -> Option<usize> {
        if let Self::Number(position) = self { Some(position - 1) } else { None }
    }

    fn extra_terms<'a>(
        &self,
        lanes: L,
        values: &[L::Double],
        live: &[L::Single],
        steps: impl Iterator<Item = &'a mut [L::Single]>,
    ) {
        kernel!(lanes, {
            for (step, terms) in steps.enumerate() {
                for (index, term) in terms.iter_mut().enumerate() {
                    *term = self.extra_term(lanes, step, index, values[step]) * live[step];
                }
            }
        })
    }

    #[inline(always)]
    fn extra_term(&self, lanes: L, step: usize, index: usize, value: L::Double) -> L::Single {
        match self {
            Self::Number(..) => {
                let (raw, largest) = (value.where_else(usable(value), lanes.double(0.0)), lanes.single(f32::MAX));
                lanes.narrow(raw).clip(largest * -1.0, largest)
            }
            Self::Category(levels) => {
                let here = levels.places.now(step + 1)[step].eq(lanes.single(index as f32));
                lanes.single(1.0).where_else(here, lanes.single(0.0))
            }
        }
    }
}

impl<L: Lanes> Own<'_, L> {
    /// 1 where this quantile has a bet.
    pub fn live<'o>(&self, lanes: L, out: &'o mut [L::Single]) -> &'o [L::Single] {
        kernel!(lanes, {
            for (live, forecast) in out.iter_mut().zip(self.forecasts) {
                *live = lanes.indicator(forecast.known());
            }
            out
        })
    }

    /// 1 or 0, or NaN where the outcome or the forecast is missing.
    fn hits_seen(&self, lanes: L, out: &mut [L::Double]) {
        kernel!(lanes, {
            for (step, out) in out.iter_mut().enumerate() {
                let seen = self.outcomes[step].known() & self.forecasts[step].known();
                *out = lanes.widen(self.hits[step].counts()[2]).where_else(seen, lanes.double(f64::NAN));
            }
        })
    }

    fn errors(&self, lanes: L, out: &mut [L::Double]) {
        kernel!(lanes, {
            for (step, out) in out.iter_mut().enumerate() {
                *out = self.outcomes[step] - self.forecasts[step];
            }
        })
    }
}

impl<L: Lanes> Persist<L> for Dictionary<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.vectors.visit(visitor, |visitor, term| visitor.single(term));
        for entry in &mut self.entries {
            entry.lagged.as_mut_slice().visit(visitor);
            if let Encoding::Category(levels) = &mut entry.encoding {
                levels.visit(visitor);
            }
        }
        self.scales.iter_mut().for_each(|(bundle, scale)| visit_bundle(*bundle, scale, visitor));
    }
}
