//! Gives each level of a category a place, in the order in which its own series meets them.
//!
//! So nothing depends on which levels other series have, or on levels yet to come.

use super::report::BLANK;
use crate::engine::{Delay, Persist, Strand, Track, Visitor, choose_single};
use crate::simd::{Lanes, MAX_STEPS, Mask, Real, kernel};

/// The code of a free place, and the place of a step with no bet.
pub(super) const NONE: f32 = -1.0;

pub(super) struct Levels<L: Lanes> {
    /// The code that holds each place. Infinity once several share the last.
    codes: Vec<L::Single>,
    /// The place of each step's level.
    pub places: Track<L::Single>,
    /// For each step, a bit for each place that some lane has now, and that some lane has due.
    pub present: Vec<[u64; 2]>,
}

impl<L: Lanes> Levels<L> {
    pub fn new(lanes: L, levels: usize, delay: Delay) -> Self {
        let none = lanes.single(NONE);
        Self { codes: vec![none; levels], places: Track::new::<L>(none, 1, delay), present: vec![[0; 2]; MAX_STEPS] }
    }

    pub fn len(&self) -> usize {
        self.codes.len()
    }

    pub fn code(&self, place: usize, lane: usize) -> f32 {
        self.codes[place].lane(lane)
    }

    pub fn assign(&mut self, strand: &Strand<L>, codes: &[L::Double], live: &[L::Single]) {
        let (lanes, steps, slots) = (strand.lanes, strand.len, strand.slots());
        kernel!(lanes, {
            for ((code, live), out) in codes.iter().zip(live).zip(self.places.now_mut(steps)) {
                *out = place_of(&mut self.codes, code_or_blank(lanes, *code), *live);
            }
            self.places.delay(strand, choose_single);
            for (step, present) in self.present[..steps].iter_mut().enumerate() {
                let now = places_in::<L>(&self.places.now(steps)[step]);
                *present = [now, if slots.is_empty() { now } else { places_in::<L>(&self.places.due(steps)[step]) }];
            }
        })
    }
}

#[inline(always)]
pub(super) fn code_or_blank<L: Lanes>(lanes: L, code: L::Double) -> L::Single {
    lanes.narrow(code.where_else(code.known(), lanes.double(BLANK.into())))
}

/// The place of a code where the row is `live`, given the code that holds each. A new code takes the first free place.
#[inline(always)]
pub(super) fn place_of<F: Real<f32>>(holders: &mut [F], code: F, live: F) -> F {
    let (zero, none, last) = (code.splat(0.0), code.splat(NONE), holders.len() - 1);
    let mut found = none;
    // Nearly every code has its place already. Free places come last.
    for (place, holder) in holders.iter().enumerate() {
        if !zero.le(*holder).any() {
            break;
        }
        found = code.splat(place as i32 as f32).where_else(holder.eq(code), found);
    }
    let has_level = zero.le(code) & zero.lt(live);
    found = found.where_else(has_level, none);
    let mut waiting = has_level & found.eq(none);
    for (place, holder) in holders.iter_mut().enumerate() {
        if !waiting.any() {
            break;
        }
        let fits = waiting & (holder.eq(code) | holder.eq(none));
        let taken = if place == last { waiting } else { fits };
        *holder = code.where_else(fits, code.splat(f32::INFINITY).where_else(taken, *holder));
        found = code.splat(place as f32).where_else(taken, found);
        waiting = waiting & !taken;
    }
    found
}

#[inline(always)]
fn places_in<L: Lanes>(places: &L::Single) -> u64 {
    // This leaves each place in the lowest bits with no conversion, and no place as 255.
    let shifted = *places + (3 << 22) as f32;
    let mut bits = 0;
    for lane in 0..L::WIDTH {
        bits |= 1u64.checked_shl(shifted.lane(lane).to_bits() & 0xff).unwrap_or(0);
    }
    bits
}

impl<L: Lanes> Persist<L> for Levels<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.singles(&mut self.codes);
        self.places.visit(visitor, |visitor, place| visitor.single(place));
    }
}
