//! Moving state between lanes and flat records of 32-bit words, one record per series.

use crate::simd::{Lanes, MAX_WIDTH, Real};

/// A series in a block.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub lane: usize,
    /// The steps that the block has played, which says how far its rings have turned.
    pub elapsed: usize,
}

/// Is shown every field of a block's state, always in the same order.
pub(crate) trait Visitor<L: Lanes> {
    /// See [`Place::elapsed`].
    fn elapsed(&self) -> usize;
    fn single(&mut self, field: &mut L::Single);
    fn double(&mut self, field: &mut L::Double);
    /// A whole number below 2³², which a record holds in one word.
    fn count(&mut self, field: &mut L::Double);
    fn time(&mut self, field: &mut [i64; MAX_WIDTH]);

    fn singles(&mut self, fields: &mut [L::Single]) {
        fields.iter_mut().for_each(|field| self.single(field));
    }

    fn doubles(&mut self, fields: &mut [L::Double]) {
        fields.iter_mut().for_each(|field| self.double(field));
    }
}

/// Something that remembers from one update to the next.
pub(crate) trait Persist<L: Lanes> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>);
}

impl<L: Lanes, T: Persist<L>> Persist<L> for [T] {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.iter_mut().for_each(|item| item.visit(visitor));
    }
}

pub(super) fn join(words: &[u32]) -> u64 {
    u64::from(words[0]) | u64::from(words[1]) << 32
}

pub(super) fn split(bits: u64) -> [u32; 2] {
    [bits as u32, (bits >> 32) as u32]
}

/// Appends one lane to a record.
pub(super) struct Save<'a> {
    pub place: Place,
    pub record: &'a mut Vec<u32>,
}

impl<L: Lanes> Visitor<L> for Save<'_> {
    fn elapsed(&self) -> usize {
        self.place.elapsed
    }
    fn single(&mut self, field: &mut L::Single) {
        self.record.push(field.lane(self.place.lane).to_bits());
    }
    fn double(&mut self, field: &mut L::Double) {
        self.record.extend(split(field.lane(self.place.lane).to_bits()));
    }
    fn count(&mut self, field: &mut L::Double) {
        self.record.push(field.lane(self.place.lane) as u32);
    }
    fn time(&mut self, field: &mut [i64; MAX_WIDTH]) {
        self.record.extend(split(field[self.place.lane] as u64));
    }
}

/// Sets every lane from the `fresh` record, then some lanes from their own.
pub(super) struct Load<'a> {
    pub fresh: &'a [u32],
    pub own: &'a [(usize, &'a [u32])],
    pub at: usize,
}

impl Load<'_> {
    fn field<E, R: Real<E>>(&mut self, field: &mut R, words: usize, decode: impl Fn(&[u32]) -> E) {
        *field = field.splat(decode(&self.fresh[self.at..]));
        for &(lane, record) in self.own {
            field.set_lane(lane, decode(&record[self.at..]));
        }
        self.at += words;
    }
}

impl<L: Lanes> Visitor<L> for Load<'_> {
    fn elapsed(&self) -> usize {
        0
    }
    fn single(&mut self, field: &mut L::Single) {
        self.field(field, 1, |words| f32::from_bits(words[0]));
    }
    fn double(&mut self, field: &mut L::Double) {
        self.field(field, 2, |words| f64::from_bits(join(words)));
    }
    fn count(&mut self, field: &mut L::Double) {
        self.field(field, 1, |words| f64::from(words[0]));
    }
    fn time(&mut self, field: &mut [i64; MAX_WIDTH]) {
        field.fill(join(&self.fresh[self.at..]) as i64);
        for &(lane, record) in self.own {
            field[lane] = join(&record[self.at..]) as i64;
        }
        self.at += 2;
    }
}
