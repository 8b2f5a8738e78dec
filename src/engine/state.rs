//! Moving state between lanes and flat records of 32-bit words, one record per series.
//!
//! A record is a [`Span`], the other fields in the order they are visited, and then the small whole numbers in
//! that order, so that a file can keep those in fewer bytes. Saved state depends on this layout. A field that an older
//! format lacks is visited only if [`Visitor::format`] has it, so an older record loads with that field fresh.

use super::Span;
use crate::simd::{Bundle, Lanes, MAX_WIDTH, Packed, Real, Singles};

/// The version of the layout of records.
pub const STATE_FORMAT: u32 = 3;
/// The oldest version that can be upgraded.
pub(super) const OLDEST_FORMAT: u32 = 2;

/// Words of a record that are moved into lanes together.
const RUN: usize = 16;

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
    /// The version of the record that is being read or written.
    fn format(&self) -> u32;
    /// Whether every lane is being made fresh. A field that can see to that itself may then do so, and stay unvisited.
    fn is_reset(&self) -> bool;
    fn single(&mut self, field: &mut L::Single);
    fn double(&mut self, field: &mut L::Double);
    /// A whole number below 2³².
    fn count(&mut self, field: &mut L::Double);
    /// A whole number of either sign.
    fn integer(&mut self, field: &mut L::Single);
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

/// Visits a bundle feature by feature, which is how wide lanes hold them.
pub(crate) fn visit_bundle<L: Lanes>(bundle: Bundle, state: &mut impl Persist<L::Full>, visitor: &mut dyn Visitor<L>) {
    (0..bundle.len).for_each(|index| state.visit(&mut OneOf { visitor, index }));
}

struct OneOf<'v, L> {
    visitor: &'v mut dyn Visitor<L>,
    index: usize,
}

impl<L: Lanes> Visitor<L::Full> for OneOf<'_, L> {
    fn elapsed(&self) -> usize {
        self.visitor.elapsed()
    }

    fn format(&self) -> u32 {
        self.visitor.format()
    }

    fn is_reset(&self) -> bool {
        self.visitor.is_reset()
    }

    fn single(&mut self, field: &mut Singles<L>) {
        self.visitor.single(L::single_of(field, self.index));
    }

    fn double(&mut self, field: &mut Packed<L>) {
        self.visitor.double(L::double_of(field, self.index));
    }

    fn count(&mut self, field: &mut Packed<L>) {
        self.visitor.count(L::double_of(field, self.index));
    }

    fn integer(&mut self, field: &mut Singles<L>) {
        self.visitor.integer(L::single_of(field, self.index));
    }

    fn time(&mut self, field: &mut [i64; MAX_WIDTH]) {
        self.visitor.time(field);
    }
}

pub(super) fn join(words: &[u32]) -> u64 {
    u64::from(words[0]) | u64::from(words[1]) << 32
}

pub(super) fn split(bits: u64) -> [u32; 2] {
    [bits as u32, (bits >> 32) as u32]
}

/// The state of a block with each word's lanes side by side, which is how fields hold them.
#[derive(Default)]
pub(super) struct Image {
    /// The other fields, and the small whole numbers.
    parts: [Vec<u32>; 2],
    /// The same for one series that has seen nothing.
    fresh: [Vec<u32>; 2],
    /// How far a visit has got in each part.
    at: [usize; 2],
    elapsed: usize,
    format: u32,
    is_for_resets: bool,
}

impl Image {
    pub fn of<L: Lanes>(fresh: &mut impl Persist<L>, format: u32) -> Self {
        let mut image = Self { format, ..Self::default() };
        image.take(fresh, 0);
        image.fresh = image.parts.each_ref().map(|part| part.iter().step_by(L::WIDTH).copied().collect());
        image
    }

    /// One that can only `reset`, which is much quicker than loading no records.
    pub fn for_resets<L: Lanes>(fresh: &mut impl Persist<L>) -> Self {
        let mut image = Self { format: STATE_FORMAT, is_for_resets: true, ..Self::default() };
        image.take(fresh, 0);
        image
    }

    /// Makes every lane of a block fresh.
    pub fn reset<L: Lanes>(&mut self, block: &mut impl Persist<L>) {
        self.set(block);
    }

    /// The size of a record, and how many of its last words are small whole numbers.
    pub fn words(&self) -> (usize, usize) {
        (Span::WORDS + self.fresh[0].len() + self.fresh[1].len(), self.fresh[1].len())
    }

    /// Sets some lanes of a block from their records, and the others afresh.
    pub fn load<L: Lanes>(&mut self, block: &mut impl Persist<L>, records: &[(usize, &[u32])]) {
        let mut start = Span::WORDS;
        for (part, fresh) in self.parts.iter_mut().zip(&self.fresh) {
            let mut sources = [&fresh[..]; MAX_WIDTH];
            records.iter().for_each(|&(lane, record)| sources[lane] = &record[start..][..fresh.len()]);
            // A few words at a time, in a square of fixed size, which needs no check of each index.
            let (mut square, whole) = ([[0; RUN]; MAX_WIDTH], fresh.len() / RUN);
            for (index, words) in part.chunks_exact_mut(RUN * L::WIDTH).enumerate() {
                (0..L::WIDTH).for_each(|lane| square[lane] = sources[lane].as_chunks().0[index]);
                for (word, lanes) in (0..RUN).zip(words.chunks_exact_mut(L::WIDTH)) {
                    (0..L::WIDTH).for_each(|lane| lanes[lane] = square[lane][word]);
                }
            }
            for (word, lanes) in part.chunks_exact_mut(L::WIDTH).enumerate().skip(whole * RUN) {
                (0..L::WIDTH).for_each(|lane| lanes[lane] = sources[lane][word]);
            }
            start += fresh.len();
        }
        self.set(block);
    }

    fn set<L: Lanes>(&mut self, block: &mut impl Persist<L>) {
        self.at = [0; 2];
        block.visit(&mut Load(self));
    }

    /// Copies the state of a block that has played `elapsed` steps.
    pub fn take<L: Lanes>(&mut self, block: &mut impl Persist<L>, elapsed: usize) {
        self.parts.iter_mut().for_each(Vec::clear);
        self.elapsed = elapsed;
        block.visit(&mut Save(self));
    }

    /// Writes the record of one lane of the state last taken.
    pub fn write<L: Lanes>(&self, lane: usize, span: Span, record: &mut [u32]) {
        span.write(record);
        let (first, second) = record[Span::WORDS..].split_at_mut(self.fresh[0].len());
        for (part, words) in self.parts.iter().zip([first, second]) {
            let lane = lane % L::WIDTH;
            part.chunks_exact(L::WIDTH).zip(words).for_each(|(lanes, word)| *word = lanes[lane]);
        }
    }
}

struct Save<'a>(&'a mut Image);

impl Save<'_> {
    #[inline(always)]
    fn word<L: Lanes>(&mut self, part: usize, word: impl Fn(usize) -> u32) {
        self.0.parts[part].extend((0..L::WIDTH).map(word));
    }

    #[inline(always)]
    fn pair<L: Lanes>(&mut self, bits: impl Fn(usize) -> u64) {
        self.word::<L>(0, |lane| split(bits(lane))[0]);
        self.word::<L>(0, |lane| split(bits(lane))[1]);
    }
}

impl<L: Lanes> Visitor<L> for Save<'_> {
    fn elapsed(&self) -> usize {
        self.0.elapsed
    }
    fn format(&self) -> u32 {
        self.0.format
    }
    fn is_reset(&self) -> bool {
        self.0.is_for_resets
    }
    fn single(&mut self, field: &mut L::Single) {
        self.word::<L>(0, |lane| field.lane(lane).to_bits());
    }
    fn double(&mut self, field: &mut L::Double) {
        self.pair::<L>(|lane| field.lane(lane).to_bits());
    }
    fn count(&mut self, field: &mut L::Double) {
        self.word::<L>(1, |lane| (field.lane(lane) + WHOLE).to_bits() as u32);
    }
    fn integer(&mut self, field: &mut L::Single) {
        // The sign goes in the lowest bit, so that a small number has a small word.
        let zigzag = |value: i32| (value << 1 ^ value >> 31) as u32;
        self.word::<L>(1, |lane| zigzag(field.lane(lane) as i32));
    }
    fn time(&mut self, field: &mut [i64; MAX_WIDTH]) {
        self.pair::<L>(|lane| field[lane] as u64);
    }
}

/// Adding this to a count leaves the count in the lowest bits, with no conversion.
const WHOLE: f64 = (1u64 << 52) as f64;

struct Load<'a>(&'a mut Image);

impl Load<'_> {
    /// The lanes of the next `words` words.
    #[inline(always)]
    fn next<L: Lanes>(&mut self, part: usize, words: usize) -> &[u32] {
        let Image { parts, at, .. } = self.0;
        at[part] += words * L::WIDTH;
        &parts[part][at[part] - words * L::WIDTH..][..words * L::WIDTH]
    }

    #[inline(always)]
    fn pair<L: Lanes>(&mut self) -> impl Iterator<Item = (usize, u64)> {
        let (low, high) = self.next::<L>(0, 2).split_at(L::WIDTH);
        low.iter().zip(high).map(|(&low, &high)| join(&[low, high])).enumerate()
    }
}

impl<L: Lanes> Visitor<L> for Load<'_> {
    fn elapsed(&self) -> usize {
        0
    }
    fn format(&self) -> u32 {
        self.0.format
    }
    fn is_reset(&self) -> bool {
        self.0.is_for_resets
    }
    fn single(&mut self, field: &mut L::Single) {
        let words = self.next::<L>(0, 1);
        (0..L::WIDTH).for_each(|lane| field.set_lane(lane, f32::from_bits(words[lane])));
    }
    fn double(&mut self, field: &mut L::Double) {
        self.pair::<L>().for_each(|(lane, bits)| field.set_lane(lane, f64::from_bits(bits)));
    }
    fn count(&mut self, field: &mut L::Double) {
        let words = self.next::<L>(1, 1);
        (0..L::WIDTH).for_each(|lane| field.set_lane(lane, words[lane].into()));
    }
    fn integer(&mut self, field: &mut L::Single) {
        let (words, signed) = (self.next::<L>(1, 1), |word: u32| (word >> 1) as i32 ^ -((word & 1) as i32));
        (0..L::WIDTH).for_each(|lane| field.set_lane(lane, signed(words[lane]) as f32));
    }
    fn time(&mut self, field: &mut [i64; MAX_WIDTH]) {
        self.pair::<L>().for_each(|(lane, bits)| field[lane] = bits as i64);
    }
}
