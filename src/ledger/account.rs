//! One bettor's wealth.

use super::{Book, Horizon, UNIT, Wealth, power_of_two};
use crate::engine::{Persist, Place, Ring, Strand, Visitor};
use crate::simd::{Lanes, Mask, Real, kernel};

/// Cash is rescaled this often. A step multiplies it by between 2⁻⁴ and 2²¹, so it stays in range between.
const STEPS_PER_RESCALE: usize = 16;
/// Bits per rescaling.
const SHIFT: i64 = 350;
const HIGHEST: f64 = power_of_two(650);
const LOWEST: f64 = power_of_two(-950);

/// A strand's bets and how they ended, as shares of the cash when each was placed.
pub(crate) struct Wagers<L: Lanes> {
    /// The most that the bet could lose. Needed only beyond one step ahead.
    pub risk: Vec<L::Single>,
    /// What it won, or lost if negative.
    pub gain: Vec<L::Single>,
}

impl<L: Lanes> Wagers<L> {
    pub fn new(lanes: L) -> Self {
        let blank = vec![lanes.single(0.0); L::STEPS];
        Self { risk: blank.clone(), gain: blank }
    }
}

pub(crate) struct Account<L: Lanes> {
    /// What may be staked: `cash × 2^(SHIFT × shifts)` in [`UNIT`]s.
    cash: L::Double,
    shifts: L::Single,
    /// What the last `horizon - 1` bets pay back, which the next bet cannot yet stake.
    owed: Ring<L::Double>,
}

impl<L: Lanes> Account<L> {
    pub fn new(lanes: L, horizon: Horizon) -> Self {
        let owed = Ring::new(lanes.double(0.0), 1, horizon.0);
        Self { cash: lanes.double(UNIT), shifts: lanes.single(0.0), owed }
    }

    /// Settles a strand's wagers, and adds `weight` times the account to the book after each step.
    pub fn settle(&mut self, strand: &Strand<L>, wagers: &Wagers<L>, weight: f64, book: &mut Book<L>) {
        let (lanes, steps, slots) = (strand.lanes, strand.len, strand.slots());
        kernel!(lanes, {
            let (total, total_paid) = (&mut book.cash[..steps], &mut book.paid[..steps]);
            let (risk, gain) = (&wagers.risk[..steps], &wagers.gain[..steps]);
            for start in (0..steps).step_by(STEPS_PER_RESCALE) {
                // Shifted cash is astronomically large or small. The book understates the one and omits the other.
                let (zero, end) = (lanes.double(0.0), steps.min(start + STEPS_PER_RESCALE));
                let weight = zero.where_else(lanes.widen(self.shifts).lt(zero), lanes.double(weight));
                let mut cash = self.cash;
                if slots.is_empty() {
                    for step in start..end {
                        cash = cash.add_product(cash, lanes.widen(gain[step]));
                        total[step] = total[step].add_product(cash, weight);
                    }
                } else {
                    for step in start..end {
                        let paid = cash * lanes.widen(risk[step] + gain[step]);
                        let kept = cash * (lanes.double(1.0) - lanes.widen(risk[step]));
                        total[step] = total[step] + kept * weight;
                        total_paid[step] = total_paid[step] + paid * weight;
                        cash = kept + std::mem::replace(&mut self.owed.slots[slots[step]], paid);
                    }
                }
                self.cash = cash;
                self.rescale(lanes);
            }
        })
    }

    /// Scales by powers of two, which is exact, so results do not depend on when it happens.
    #[inline(always)]
    fn rescale(&mut self, lanes: L) {
        let (zero, shifts) = (lanes.double(0.0), lanes.widen(self.shifts));
        let (grow, shrink) = (power_of_two(SHIFT), power_of_two(-SHIFT));
        let top = lanes.double(LOWEST * grow).where_else(shifts.lt(zero), lanes.double(HIGHEST));
        let bottom = lanes.double(HIGHEST * shrink).where_else(zero.lt(shifts), lanes.double(LOWEST));
        let (high, low) = (top.lt(self.cash), self.cash.lt(bottom));
        if (high | low).any() {
            let factor = lanes.double(shrink).where_else(high, lanes.double(grow).where_else(low, zero + 1.0));
            self.shifts = self.shifts + lanes.indicator(high) - lanes.indicator(low);
            self.cash = self.cash * factor;
            for owed in &mut self.owed.slots {
                *owed = *owed * factor;
            }
        }
    }

    /// Settled wealth: the cash once every bet so far has paid back.
    #[inline]
    pub fn wealth(&self, Place { lane, elapsed }: Place) -> Wealth {
        let settled = self.owed.in_order(elapsed).fold(self.cash.lane(lane), |sum, owed| sum + owed.lane(lane));
        Wealth::new(settled, SHIFT * self.shifts.lane(lane) as i64) * UNIT.recip()
    }
}

impl<L: Lanes> Persist<L> for Account<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.double(&mut self.cash);
        visitor.integer(&mut self.shifts);
        self.owed.in_order_mut(visitor.elapsed()).for_each(|owed| visitor.double(owed));
    }
}
