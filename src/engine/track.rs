//! Values over a strand, and the same values delayed until their outcomes are known.

use crate::simd::Lanes;

/// What each of the last `horizon - 1` steps left behind, `width` values apiece.
///
/// Step `s` of a block uses slot `s % (horizon - 1)`, so a step at which nothing happens can be skipped.
pub(crate) struct Ring<V> {
    pub slots: Vec<V>,
    width: usize,
}

impl<V: Copy> Ring<V> {
    pub fn new(blank: V, width: usize, horizon: usize) -> Self {
        Self { slots: vec![blank; (horizon - 1) * width], width }
    }

    /// Where the oldest value is after this many steps of the block.
    fn oldest(&self, elapsed: usize) -> usize {
        (elapsed * self.width).checked_rem(self.slots.len()).unwrap_or(0)
    }

    /// Oldest first, an order that does not depend on when the block began.
    pub fn in_order(&self, elapsed: usize) -> impl Iterator<Item = &V> {
        let (newer, older) = self.slots.split_at(self.oldest(elapsed));
        older.iter().chain(newer)
    }

    pub fn in_order_mut(&mut self, elapsed: usize) -> impl Iterator<Item = &mut V> {
        let oldest = self.oldest(elapsed);
        let (newer, older) = self.slots.split_at_mut(oldest);
        older.iter_mut().chain(newer)
    }
}

/// `width` values per step.
///
/// At a horizon of `h` steps, the bet for step `t` is placed before the outcomes of the `h - 1` steps
/// before it. A learner therefore bets on [`now`](Self::now)`[t]` and then learns from
/// [`due`](Self::due)`[t]`, which is `h - 1` steps older. This is what prevents look-ahead.
pub(crate) struct Track<V> {
    now: Vec<V>,
    due: Vec<V>,
    pub past: Ring<V>,
}

impl<V: Copy> Track<V> {
    pub fn new<L: Lanes>(blank: V, width: usize, horizon: usize) -> Self {
        let now = vec![blank; L::STEPS * width + L::PACKED];
        Self { due: if horizon > 1 { now.clone() } else { Vec::new() }, now, past: Ring::new(blank, width, horizon) }
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.past.width
    }

    /// Whether `due` lags `now`.
    #[inline(always)]
    pub fn is_delayed(&self) -> bool {
        !self.due.is_empty()
    }

    #[inline(always)]
    pub fn now(&self, steps: usize) -> &[V] {
        &self.now[..steps * self.width()]
    }

    #[inline(always)]
    pub fn now_mut(&mut self, steps: usize) -> &mut [V] {
        &mut self.now[..steps * self.past.width]
    }

    #[inline(always)]
    pub fn due(&self, steps: usize) -> &[V] {
        if self.is_delayed() { &self.due[..steps * self.width()] } else { self.now(steps) }
    }

    /// `now` and `due`, with room to read a full vector at any place of any step.
    #[inline(always)]
    pub fn whole(&self) -> [&[V]; 2] {
        [&self.now, if self.is_delayed() { &self.due } else { &self.now }]
    }

    /// Works out `due` once `now` is filled, given the strand's slots.
    #[inline(always)]
    pub fn delay(&mut self, slots: &[usize]) {
        let width = self.width();
        for ((now, due), slot) in self.now.chunks(width).zip(self.due.chunks_mut(width)).zip(slots) {
            for ((now, due), past) in now.iter().zip(due).zip(&mut self.past.slots[slot * width..]) {
                *due = std::mem::replace(past, *now);
            }
        }
    }
}
