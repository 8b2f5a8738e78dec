//! Turns features into what bettors see: a vector per step, made only of what was known at the origin.

use super::Feature;
use super::lagged::Lagged;
use super::levels::Levels;
use super::scale::{Scale, Workspace, usable};
use super::tally::Hits;
use crate::engine::{Persist, Strand, Track, Visitor};
use crate::ledger::Horizon;
use crate::simd::{Lanes, Real, kernel};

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
    Number(usize, Scale<L>),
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
    /// All zeros at a step that is not live.
    pub vectors: Track<L::Single>,
}

impl<L: Lanes> Dictionary<L> {
    pub fn new(lanes: L, features: &[Feature], terms: Terms, horizon: Horizon) -> Self {
        let (mut position, mut end) = (0, 1 + numbers(features));
        let entry = |&feature: &Feature| {
            let encoding = match feature.levels() {
                Some(levels) => Encoding::Category(Levels::new(lanes, levels, horizon)),
                None => {
                    position += 1;
                    Encoding::Number(position, Scale::new(lanes))
                }
            };
            let extra = end..end + terms.extra(&feature);
            end = extra.end;
            Entry { feature, lagged: feature.lag().map(|lag| Lagged::new(lanes, lag, horizon)), encoding, extra }
        };
        let entries = features.iter().map(entry).collect();
        Self { entries, vectors: Track::new::<L>(lanes.single(0.0), terms.width(features), horizon.0) }
    }

    pub fn encodings(&self) -> impl Iterator<Item = &Encoding<L>> {
        self.entries.iter().map(|entry| &entry.encoding)
    }

    /// Reads a strand's features. `values`, one per step, and `work` are working space.
    pub fn read(
        &mut self,
        strand: &mut Strand<L>,
        own: &Own<L>,
        live: &[L::Single],
        values: &mut [L::Double],
        work: &mut Workspace<L>,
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
            match *feature {
                Feature::Number { column } | Feature::Category { column, .. } => strand.load(column, values),
                Feature::Forecast => values.copy_from_slice(own.forecasts),
                Feature::PreviousHit { .. } => own.hits_seen(lanes, values),
                Feature::PreviousError { .. } => own.errors(lanes, values),
            }
            if let Some(lagged) = lagged {
                lagged.delay(strand, values);
            }
            match encoding {
                Encoding::Number(position, scale) => {
                    let out = vectors.chunks_exact_mut(width).map(|vector| &mut vector[*position]);
                    scale.standardise(lanes, values, live, work, out);
                }
                Encoding::Category(levels) => levels.assign(strand, values, live),
            }
            if extra.start < extra.end {
                let (steps, values) = (vectors.chunks_exact_mut(width), &*values);
                kernel!(lanes, {
                    for (step, vector) in steps.enumerate() {
                        for (index, term) in vector[extra.clone()].iter_mut().enumerate() {
                            *term = encoding.extra_term(lanes, step, index, values[step]) * live[step];
                        }
                    }
                })
            }
        }
        let slots = strand.slots();
        kernel!(lanes, self.vectors.delay(slots));
    }
}

impl<L: Lanes> Encoding<L> {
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
            for (live, hits) in out.iter_mut().zip(self.hits) {
                *live = hits.counts()[0];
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
        self.vectors.past.in_order_mut(visitor.elapsed()).for_each(|term| visitor.single(term));
        for entry in &mut self.entries {
            entry.lagged.as_mut_slice().visit(visitor);
            match &mut entry.encoding {
                Encoding::Number(_, scale) => scale.visit(visitor),
                Encoding::Category(levels) => levels.visit(visitor),
            }
        }
    }
}
