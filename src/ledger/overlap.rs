//! How much of its cash an account may risk while other bets are open.
//!
//! At horizon `h`, let `m = h - 1`. Each row is given `a` whole units, such that any `m` consecutive steps
//! have at most `m` between them, and may risk `a / (m + a)` of the cash. However the open bets end, the
//! cash is then at least `(m / h)^m` of the settled wealth. The proof is in `docs/guarantees.md`.

use super::Horizon;
use crate::engine::{Delay, Persist, Ring, Strand, Visitor, choose_single};
use crate::simd::{Lanes, MAX_STEPS, Mask, Real, kernel};

impl Horizon {
    /// The share of settled wealth that counts as evidence: 1, ½, 4/9, … and never below 1/e.
    pub(crate) fn safe_share(self) -> f64 {
        let open = self.0 - 1;
        (0..open).map(|_| open as f64 / self.0 as f64).product()
    }
}

/// The mark of a step with no row, and the gap before a stream's first row.
const NONE: f32 = -1.0;

/// Hands out units by the schedule alone: a row gets one for each step since the row before it.
pub(crate) struct Allowance<L: Lanes> {
    /// The units that may be open at once.
    budget: f32,
    units: Ring<L::Single>,
    /// The units in the ring.
    spent: L::Single,
    /// Steps from the last row to the start of the tile.
    gap: L::Single,
    /// The units of each step of the strand.
    pub given: Vec<L::Single>,
    /// The most that each step of the strand may risk, as a share of cash.
    pub risk: Vec<L::Single>,
}

impl<L: Lanes> Allowance<L> {
    pub fn new(lanes: L, delay: Delay) -> Self {
        let (none, risk) = (lanes.single(NONE), vec![lanes.single(1.0); MAX_STEPS]);
        Self {
            budget: delay.steps() as f32,
            units: Ring::new(none, 1, delay),
            spent: lanes.single(0.0),
            gap: none,
            given: risk.clone(),
            risk,
        }
    }

    /// Whether any lane has an open bet in this slot.
    pub fn is_open(&self, lanes: L, slot: usize) -> bool {
        kernel!(lanes, lanes.single(NONE).lt(self.units.slots[slot]).any())
    }

    /// Plans a strand of a tile of `tile_steps`, given 1 at each of its steps that has a row and 0 at the others.
    pub fn plan(&mut self, strand: &Strand<L>, live: &[L::Single], tile_steps: usize) {
        let (lanes, steps, slots, exchanges) = (strand.lanes, strand.steps(), strand.slots(), strand.exchanges);
        if self.units.slots.is_empty() {
            return;
        }
        kernel!(lanes, {
            let (zero, one, none) = (lanes.single(0.0), lanes.single(1.0), lanes.single(NONE));
            let budget = lanes.single(self.budget);
            let (mut gap, mut spent, mut last) = (self.gap, self.spent, 0);
            for (index, ((&step, &slot), live)) in steps.iter().zip(slots).zip(live).enumerate() {
                (gap, last) = (widened(gap, step - last, budget), step);
                let (released, live) = match exchanges.get(index) {
                    Some(exchange) => (self.units.due(exchange, 0, &choose_single), *live * exchange.admitted()),
                    None => (self.units.slots[slot], *live),
                };
                spent = spent - released.max(zero);
                let (given, has_row) = (gap.max(one).min(budget - spent) * live, zero.lt(live));
                let held = given.where_else(has_row, none);
                match exchanges.get(index) {
                    Some(exchange) => _ = self.units.exchange(exchange, 0, held, &choose_single),
                    None => self.units.slots[slot] = held,
                }
                (spent, gap) = (spent + given, zero.where_else(has_row, gap));
                (self.given[index], self.risk[index]) = (given, given / (given + budget));
            }
            (self.gap, self.spent) = (widened(gap, tile_steps - last, budget), spent);
        })
    }
}

#[inline(always)]
fn widened<F: Real<f32>>(gap: F, steps: usize, most: F) -> F {
    gap.where_else(gap.eq(gap.splat(NONE)), (gap + steps as f32).min(most))
}

impl<L: Lanes> Persist<L> for Allowance<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        let added = |total: L::Single, units: L::Single| total.max(total.splat(0.0)) + units.max(units.splat(0.0));
        self.units.visit(visitor, |visitor, units| visitor.single(units), added);
        visitor.single(&mut self.spent);
        visitor.single(&mut self.gap);
    }
}
