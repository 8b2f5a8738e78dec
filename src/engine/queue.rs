//! A bounded stand-in for the rings of a long horizon, so that state grows no faster than the number of horizons.
//!
//! A ring has a slot for each step that a row waits. A queue has a few slots, and admits only rows that are far enough
//! apart to fit. The others are counted, but they get no bet at their own horizon and teach its learners nothing.
//! Which rows are admitted depends on the schedule alone.

use super::{Persist, Strand, Visitor};
use crate::Horizon;
use crate::simd::{Lanes, Mask, Real, kernel};

/// The slots of a queue.
const SLOTS: usize = 8;
/// Rings are used while a series needs at most about this many slots over all its horizons.
const MOST_RING_SLOTS: usize = 2048;
/// The slot of a lane that has nothing to do.
const NO_SLOT: f32 = -1.0;

/// How long the rows of a stream wait for their outcomes, and where.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Delay {
    pub horizon: Horizon,
    pub is_queued: bool,
}

impl Delay {
    /// For one of this many horizons.
    pub fn among(horizon: Horizon, horizons: usize) -> Self {
        let steps = horizon.0 - 1;
        Self { horizon, is_queued: steps > SLOTS && steps * horizons > MOST_RING_SLOTS }
    }

    /// The steps between a row's own and the one at which it is learned from.
    pub fn steps(self) -> usize {
        self.horizon.0 - 1
    }

    pub fn slots(self) -> usize {
        if self.is_queued { SLOTS } else { self.steps() }
    }
}

impl From<Horizon> for Delay {
    fn from(horizon: Horizon) -> Self {
        Self { horizon, is_queued: false }
    }
}

/// Which slot each lane empties at a step, and which it then fills.
#[derive(Clone, Copy)]
pub(crate) struct Exchange<F> {
    pub emptied: F,
    pub filled: F,
    /// For each slot: whether any lane does either.
    pub is_used: [bool; SLOTS],
}

impl<F: Real<f32>> Exchange<F> {
    /// 1 in the lanes whose row is admitted, and 0 in the others.
    #[inline(always)]
    pub fn admitted(self) -> F {
        self.filled.splat(1.0).where_else(self.filled.splat(NO_SLOT).lt(self.filled), self.filled.splat(0.0))
    }
}

pub(crate) struct Queue<L: Lanes> {
    steps: f32,
    /// By slot: the step of the tile at which its row falls due, or a negative number if it is free.
    due_at: [L::Single; SLOTS],
    /// The first step of the tile at which a row may be admitted, and the slot that it will take.
    opens_at: L::Single,
    next: L::Single,
    /// By step of the strand.
    exchanges: Vec<Exchange<L::Single>>,
}

impl<L: Lanes> Queue<L> {
    pub fn if_needed(lanes: L, delay: Delay) -> Option<Self> {
        let (zero, none) = (lanes.single(0.0), lanes.single(NO_SLOT));
        delay.is_queued.then(|| Self {
            steps: delay.steps() as f32,
            due_at: [none; SLOTS],
            opens_at: zero,
            next: zero,
            exchanges: Vec::new(),
        })
    }

    /// Takes the first slot to hold all that was waiting in a ring, and releases it once the last of that is due.
    pub fn follow_ring(&mut self) {
        self.due_at[0] = self.next.splat(self.steps - 1.0);
        self.next = self.next.splat(1.0);
    }

    /// A bit for each step of the tile at which some lane has a row falling due.
    pub fn steps_due(&self) -> u128 {
        let steps = self.due_at.iter().flat_map(|due_at| (0..L::WIDTH).map(|lane| due_at.lane(lane)));
        steps.fold(0, |bits, step| bits | 1u128.checked_shl(step as i32 as u32).unwrap_or(0))
    }

    /// Plans a strand of a tile of `tile_steps`.
    pub fn plan(&mut self, strand: &Strand<L>, tile_steps: usize) -> &[Exchange<L::Single>] {
        let lanes = strand.lanes;
        let spacing = (self.steps / SLOTS as f32).ceil();
        self.exchanges.clear();
        kernel!(lanes, {
            let (zero, none) = (lanes.single(0.0), lanes.single(NO_SLOT));
            for (index, &step) in strand.steps().iter().enumerate() {
                let now = lanes.single(step as f32);
                let may_enter = zero.lt(strand.rows_present(index)) & self.opens_at.le(now);
                let mut exchange = Exchange { emptied: none, filled: none, is_used: [false; SLOTS] };
                for (slot, due_at) in self.due_at.iter_mut().enumerate() {
                    let number = lanes.single(slot as f32);
                    let is_due = due_at.eq(now);
                    let enters = may_enter & self.next.eq(number) & due_at.le(now);
                    *due_at = (now + self.steps).where_else(enters, *due_at);
                    exchange.emptied = number.where_else(is_due, exchange.emptied);
                    exchange.filled = number.where_else(enters, exchange.filled);
                    exchange.is_used[slot] = (is_due | enters).any();
                }
                let next = self.next + exchange.admitted();
                self.next = next.where_else(next.lt(zero + SLOTS as f32), zero);
                self.opens_at = (now + spacing).where_else(none.lt(exchange.filled), self.opens_at);
                self.exchanges.push(exchange);
            }
            for step in self.due_at.iter_mut().chain([&mut self.opens_at]) {
                *step = (*step - tile_steps as f32).max(none);
            }
            &self.exchanges[..]
        })
    }
}

impl<L: Lanes> Persist<L> for Queue<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        let fields = self.due_at.iter_mut().chain([&mut self.opens_at, &mut self.next]);
        fields.for_each(|field| visitor.integer(field));
    }
}
