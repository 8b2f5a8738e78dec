//! An account for each suspicion and stake.

use std::f64::consts::LN_2;

use serde::{Deserialize, Serialize};

use super::Suspicion;
use crate::engine::{Persist, Visitor};
use crate::ledger::{Wealth, power_of_two};
use crate::simd::{Lanes, Mask, Real};

/// The shares of an account that are staked on each run.
pub(in crate::audit) const STAKES: [f64; 5] = [0.1, 0.25, 0.5, 0.75, 0.95];
/// Bits per rescaling. A run multiplies wealth by less than 2²¹.
const SHIFT: i64 = 32;
/// The total is rescaled downwards above this power of two, and back again once it has fallen by more than a shift.
const HIGHEST: i64 = 950;
const LOWEST: i64 = HIGHEST - SHIFT - 3;
/// An account with less than this is closed, before its arithmetic turns slow.
const RUIN: f64 = power_of_two(-250);

/// Wealth is `cash × 2^(SHIFT × shifts)`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::audit) struct RunAccounts<D> {
    cash: Vec<[D; STAKES.len()]>,
    shifts: D,
    /// The weighted mean of the accounts.
    whole: D,
    /// What is left of that if every stake is lost.
    unstaked: D,
}

impl<D: Real<f64>> RunAccounts<D> {
    /// Each account starts with the wealth whose log is given.
    pub fn new(zero: D, suspicions: &[Suspicion], log_wealth: f64) -> Self {
        let shifts = ((log_wealth / LN_2 - HIGHEST as f64) / SHIFT as f64).ceil().max(0.0);
        let cash = zero.splat(libm::exp(log_wealth - shifts * SHIFT as f64 * LN_2));
        let mut accounts = Self {
            cash: vec![[cash; STAKES.len()]; suspicions.len()],
            shifts: zero.splat(shifts),
            whole: zero,
            unstaked: zero,
        };
        accounts.add_up(suspicions);
        accounts
    }

    /// Settles a run in the lanes where one `ends`, given the gain of each suspicion.
    #[inline(always)]
    pub fn settle(&mut self, suspicions: &[Suspicion], ends: D::Mask, gains: &[D]) {
        let zero = self.shifts.splat(0.0);
        for (&gain, accounts) in gains.iter().zip(&mut self.cash) {
            for (cash, stake) in accounts.iter_mut().zip(STAKES) {
                let after = *cash * (gain * stake + 1.0);
                *cash = zero.where_else(after.lt(zero.splat(RUIN)), after).where_else(ends, *cash);
            }
        }
        self.add_up(suspicions);
        self.rescale();
    }

    #[inline(always)]
    fn add_up(&mut self, suspicions: &[Suspicion]) {
        let zero = self.shifts.splat(0.0);
        let mut by_stake = [zero; STAKES.len()];
        for (suspicion, accounts) in suspicions.iter().zip(&self.cash) {
            for (total, cash) in by_stake.iter_mut().zip(accounts) {
                *total = *total + *cash * (suspicion.share / STAKES.len() as f64);
            }
        }
        (self.whole, self.unstaked) = (zero, zero);
        for (total, stake) in by_stake.into_iter().zip(STAKES) {
            self.whole = self.whole + total;
            self.unstaked = self.unstaked + total * (1.0 - stake);
        }
    }

    #[inline(always)]
    fn rescale(&mut self) {
        let zero = self.shifts.splat(0.0);
        let is_high = zero.splat(power_of_two(HIGHEST)).lt(self.whole);
        let is_low = zero.lt(self.shifts) & self.whole.lt(zero.splat(power_of_two(LOWEST)));
        if (is_high | is_low).any() {
            let choose = |high: f64, low: f64, neither: f64| {
                zero.splat(high).where_else(is_high, zero.splat(low).where_else(is_low, zero.splat(neither)))
            };
            self.shifts = self.shifts + choose(1.0, -1.0, 0.0);
            let factor = choose(power_of_two(-SHIFT), power_of_two(SHIFT), 1.0);
            for value in self.cash.iter_mut().flatten().chain([&mut self.whole, &mut self.unstaked]) {
                *value = *value * factor;
            }
        }
    }

    /// What counts as evidence. It is understated once it has been rescaled, beyond 2⁹⁰⁰.
    #[inline(always)]
    pub fn safe(&self, may_be_open: D::Mask) -> D {
        self.unstaked.where_else(may_be_open, self.whole)
    }

    /// The same in full, for one lane.
    pub fn safe_wealth(&self, lane: usize, may_be_open: bool) -> Wealth {
        self.scaled(lane, if may_be_open { self.unstaked } else { self.whole }.lane(lane))
    }

    /// The mean of one suspicion's accounts, as of the last run that ended.
    pub fn wealth_of(&self, suspicion: usize, lane: usize) -> Wealth {
        self.scaled(lane, self.cash[suspicion].iter().map(|cash| cash.lane(lane) / STAKES.len() as f64).sum())
    }

    fn scaled(&self, lane: usize, cash: f64) -> Wealth {
        Wealth::new(cash, SHIFT * self.shifts.lane(lane) as i64)
    }
}

impl RunAccounts<f64> {
    /// How many suspicions it has accounts for.
    pub fn len(&self) -> usize {
        self.cash.len()
    }
}

impl<L: Lanes> Persist<L> for RunAccounts<L::Double> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.doubles(self.cash.as_flattened_mut());
        [&mut self.shifts, &mut self.whole, &mut self.unstaked].into_iter().for_each(|field| visitor.double(field));
    }
}
