//! Values over a strand, and the same values delayed until their outcomes are known.

use super::{Delay, Exchange, Strand, Visitor};
use crate::simd::{Lanes, MAX_STEPS, Real};

/// Gives its first value in the lanes where the flag is 1, and its last in the others. It must be `#[inline(always)]`.
pub(crate) trait Choose<V, F>: Fn(V, F, V) -> V {}

impl<V, F, C: Fn(V, F, V) -> V> Choose<V, F> for C {}

#[inline(always)]
pub(crate) fn choose_single<F: Real<f32>>(first: F, flag: F, other: F) -> F {
    first.where_else(flag.splat(0.0).lt(flag), other)
}

#[inline(always)]
pub(crate) fn choose_double<L: Lanes>(lanes: L) -> impl Choose<L::Double, L::Single> {
    #[inline(always)]
    move |first: L::Double, flag, other| first.where_else(lanes.double(0.0).lt(lanes.widen(flag)), other)
}

/// What each of the last `horizon - 1` steps left behind, `width` values apiece.
///
/// Step `s` of a block uses slot `s % (horizon - 1)`, so a step at which nothing happens can be skipped. If the stream
/// has a [`Queue`](super::Queue), there are fewer slots and that says which to use.
pub(crate) struct Ring<V> {
    pub slots: Vec<V>,
    width: usize,
    blank: V,
    delay: Delay,
}

impl<V: Copy> Ring<V> {
    pub fn new(blank: V, width: usize, delay: Delay) -> Self {
        Self { slots: vec![blank; delay.slots() * width], width, blank, delay }
    }

    /// The entry of each lane's slot that falls due in a queue, or the blank.
    #[inline(always)]
    pub fn due<F: Real<f32>>(&self, exchange: &Exchange<F>, entry: usize, choose: &impl Choose<V, F>) -> V {
        let mut due = self.blank;
        for (slot, &is_used) in exchange.is_used.iter().enumerate() {
            if is_used {
                due = choose(self.slots[slot * self.width + entry], is_slot(exchange.emptied, slot), due);
            }
        }
        due
    }

    /// Returns what is `due`, and puts `now` in the queue.
    #[inline(always)]
    pub fn exchange<F: Real<f32>>(
        &mut self,
        exchange: &Exchange<F>,
        entry: usize,
        now: V,
        choose: &impl Choose<V, F>,
    ) -> V {
        let due = self.due(exchange, entry, choose);
        for (slot, &is_used) in exchange.is_used.iter().enumerate() {
            if is_used {
                let held = &mut self.slots[slot * self.width + entry];
                let emptied = choose(self.blank, is_slot(exchange.emptied, slot), *held);
                *held = choose(now, is_slot(exchange.filled, slot), emptied);
            }
        }
        due
    }

    /// Where the oldest value is after this many steps of the block.
    fn oldest(&self, elapsed: usize) -> usize {
        if self.delay.is_queued { 0 } else { (elapsed * self.width).checked_rem(self.slots.len()).unwrap_or(0) }
    }

    /// In an order that does not depend on when the block began.
    pub fn in_order(&self, elapsed: usize) -> impl Iterator<Item = &V> {
        let (newer, older) = self.slots.split_at(self.oldest(elapsed));
        older.iter().chain(newer)
    }

    /// Has `show` pass each value to the visitor.
    ///
    /// Format 2 had a full ring in place of each queue. Its values are merged into the queue's first slot.
    pub fn visit<L: Lanes>(
        &mut self,
        visitor: &mut dyn Visitor<L>,
        show: impl Fn(&mut dyn Visitor<L>, &mut V),
        merge: impl Fn(V, V) -> V,
    ) {
        if visitor.is_reset() {
            return self.slots.fill(self.blank);
        }
        if self.delay.is_queued && visitor.format() < 3 {
            self.slots.fill(self.blank);
            for _ in 0..self.delay.steps() * self.width {
                let mut value = self.blank;
                show(visitor, &mut value);
                self.slots[0] = merge(self.slots[0], value);
            }
            return;
        }
        let oldest = self.oldest(visitor.elapsed());
        let (newer, older) = self.slots.split_at_mut(oldest);
        older.iter_mut().chain(newer).for_each(|value| show(visitor, value));
    }
}

/// 1 in the lanes that name this slot, and 0 in the others.
#[inline(always)]
fn is_slot<F: Real<f32>>(slots: F, slot: usize) -> F {
    slots.splat(1.0).where_else(slots.eq(slots.splat(slot as f32)), slots.splat(0.0))
}

/// `width` values per step.
///
/// At a horizon of `h` steps, the bet for step `t` is placed before the outcomes of the `h - 1` steps
/// before it. A learner therefore bets on [`now`](Self::now)`[t]` and then learns from
/// [`due`](Self::due)`[t]`, which is `h - 1` steps older. This is what prevents look-ahead.
pub(crate) struct Track<V> {
    now: Vec<V>,
    due: Vec<V>,
    past: Ring<V>,
}

impl<V: Copy> Track<V> {
    pub fn new<L: Lanes>(blank: V, width: usize, delay: Delay) -> Self {
        let now = vec![blank; MAX_STEPS * width + L::PACKED];
        Self {
            due: if delay.steps() > 0 { now.clone() } else { Vec::new() },
            now,
            past: Ring::new(blank, width, delay),
        }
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

    /// Works out `due` once `now` is filled.
    #[inline(always)]
    pub fn delay<L: Lanes>(&mut self, strand: &Strand<L>, choose: impl Choose<V, L::Single>) {
        if !self.past.delay.is_queued {
            return self.delay_in_ring(strand.slots());
        }
        let width = self.width();
        for (step, exchange) in strand.exchanges.iter().enumerate() {
            for entry in 0..width {
                let at = step * width + entry;
                self.due[at] = self.past.exchange(exchange, entry, self.now[at], &choose);
            }
        }
    }

    /// The same for a stream that has no queue, given the strand's slots.
    #[inline(always)]
    pub fn delay_in_ring(&mut self, slots: &[usize]) {
        let width = self.width();
        for ((now, due), slot) in self.now.chunks(width).zip(self.due.chunks_mut(width)).zip(slots) {
            for ((now, due), past) in now.iter().zip(due).zip(&mut self.past.slots[slot * width..]) {
                *due = std::mem::replace(past, *now);
            }
        }
    }

    /// See [`Ring::visit`]. Lessons cannot be merged, so a queue starts with none of a ring's.
    pub fn visit<L: Lanes>(&mut self, visitor: &mut dyn Visitor<L>, show: impl Fn(&mut dyn Visitor<L>, &mut V)) {
        self.past.visit(visitor, show, |blank, _| blank);
    }
}
