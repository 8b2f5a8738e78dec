//! One bettor's wealth, and the weighted total of several.

use super::{Horizon, UNIT, Wealth, power_of_two};
use crate::engine::{Persist, Track, Visitor};
use crate::simd::{Lanes, Mask, Real, kernel};

/// Cash is rescaled this often. A step multiplies it by between 2⁻⁴ and 2²¹, so it stays in range between.
const STEPS_PER_RESCALE: usize = 16;
/// Bits per rescaling.
const SHIFT: i64 = 350;
const HIGHEST: f64 = power_of_two(650);
const LOWEST: f64 = power_of_two(-950);

/// A tile's bets and how they ended, as shares of the cash when each was placed.
pub(crate) struct Wagers<L: Lanes> {
    /// The most that the bet could lose.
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
    /// What the last `horizon - 1` bets pay back, which the next bet cannot yet stake. A ring.
    owed: Vec<L::Double>,
    oldest: usize,
}

impl<L: Lanes> Account<L> {
    pub fn new(lanes: L, horizon: Horizon) -> Self {
        let owed = vec![lanes.double(0.0); horizon.0 - 1];
        Self { cash: lanes.double(UNIT), shifts: lanes.single(0.0), owed, oldest: 0 }
    }

    /// Settles a tile's wagers, and adds `weight` times the account to the book after each step.
    pub fn settle(&mut self, lanes: L, wagers: &Wagers<L>, weight: f64, book: &mut Book<L>) {
        let steps = book.steps;
        kernel!(lanes, {
            let (total, total_owed) = (&mut book.total[..steps], book.owed.now_mut(steps));
            let (risk, gain) = (&wagers.risk[..steps], &wagers.gain[..steps]);
            for start in (0..steps).step_by(STEPS_PER_RESCALE) {
                // Shifted cash is astronomically large or small. The book understates the one and omits the other.
                let (zero, end) = (lanes.double(0.0), steps.min(start + STEPS_PER_RESCALE));
                let weight = zero.where_else(lanes.widen(self.shifts).lt(zero), lanes.double(weight));
                let (mut cash, mut oldest) = (self.cash, self.oldest);
                if self.owed.is_empty() {
                    for step in start..end {
                        cash = cash * (lanes.widen(gain[step]) + 1.0);
                        total[step] = total[step] + cash * weight;
                    }
                } else {
                    for step in start..end {
                        let paid = cash * lanes.widen(risk[step] + gain[step]);
                        let kept = cash * (lanes.double(1.0) - lanes.widen(risk[step]));
                        total[step] = total[step] + kept * weight;
                        total_owed[step] = total_owed[step] + paid * weight;
                        cash = kept + std::mem::replace(&mut self.owed[oldest], paid);
                        oldest = if oldest + 1 == self.owed.len() { 0 } else { oldest + 1 };
                    }
                }
                (self.cash, self.oldest) = (cash, oldest);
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
            let factor =
                lanes.double(shrink).where_else(high, lanes.double(grow).where_else(low, zero + 1.0));
            self.shifts = self.shifts + lanes.indicator(high) - lanes.indicator(low);
            self.cash = self.cash * factor;
            for owed in &mut self.owed {
                *owed = *owed * factor;
            }
        }
    }

    /// Settled wealth: the cash once every bet so far has paid back.
    #[inline]
    pub fn wealth(&self, lane: usize) -> Wealth {
        let (newer, older) = self.owed.split_at(self.oldest);
        let settled = older.iter().chain(newer).fold(self.cash.lane(lane), |sum, owed| sum + owed.lane(lane));
        Wealth::new(settled, SHIFT * self.shifts.lane(lane) as i64) * UNIT.recip()
    }
}

impl<L: Lanes> Persist<L> for Account<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.owed.rotate_left(std::mem::take(&mut self.oldest));
        visitor.double(&mut self.cash);
        visitor.single(&mut self.shifts);
        visitor.doubles(&mut self.owed);
    }
}

/// The weighted total of some accounts of one stream, after each step of a tile.
pub(crate) struct Book<L: Lanes> {
    horizon: Horizon,
    steps: usize,
    total: Vec<L::Double>,
    owed: Track<L::Double>,
}

impl<L: Lanes> Book<L> {
    pub fn new(lanes: L, horizon: Horizon) -> Self {
        let zero = lanes.double(0.0);
        Self { horizon, steps: 0, total: vec![zero; L::STEPS], owed: Track::new::<L>(zero, 1, horizon.0) }
    }

    pub fn open(&mut self, lanes: L, steps: usize) {
        self.steps = steps;
        kernel!(lanes, {
            self.total[..steps].fill(lanes.double(0.0));
            if self.owed.is_delayed() {
                self.owed.now_mut(steps).fill(lanes.double(0.0));
            }
        })
    }

    /// Returns the settled wealth after each step, and adds `weight` times that to `sum`.
    pub fn close(&mut self, lanes: L, weight: f64, sum: &mut [L::Double]) -> &[L::Double] {
        let (steps, horizon) = (self.steps, self.horizon.0);
        let (total, owed) = (&mut self.total[..steps], &self.owed);
        kernel!(lanes, {
            if owed.is_delayed() {
                // A sliding sum would keep the rounding errors of richer days, so each window is added afresh.
                for owed in owed.all(steps).windows(steps).take(horizon) {
                    for (total, owed) in total.iter_mut().zip(owed) {
                        *total = *total + *owed;
                    }
                }
            }
            for (sum, total) in sum.iter_mut().zip(&*total) {
                *sum = *sum + *total * weight;
            }
        });
        self.owed.roll(steps);
        &self.total[..steps]
    }
}

impl<L: Lanes> Persist<L> for Book<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.doubles(self.owed.past_mut());
    }
}
