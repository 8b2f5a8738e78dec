//! The run bets of a change detector: those of [`RunAccounts`](super::RunAccounts), started afresh with every run.

use serde::{Deserialize, Serialize};

use super::{STAKES, Suspicion};
use crate::engine::{Persist, Visitor};
use crate::simd::{Lanes, Real};

/// All the starts of one suspicion and stake.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Starts<D> {
    sum: D,
    /// The wealth of the richest, and the time of its first row.
    best: D,
    began: D,
}

/// The bet that had won most when an alarm was raised.
#[derive(Clone, Copy)]
pub(in crate::audit) struct Richest {
    pub wealth: f64,
    pub suspicion: usize,
    pub began: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::audit) struct RunDetector<D> {
    bets: Vec<[Starts<D>; STAKES.len()]>,
    /// The time of the present run's first row.
    run_began: D,
    /// The wealth of all starts, and what is left of that if every stake is lost.
    whole: D,
    unstaked: D,
}

impl<D: Real<f64>> RunDetector<D> {
    pub fn new(zero: D, suspicions: &[Suspicion]) -> Self {
        let starts = Starts { sum: zero, best: zero, began: zero };
        Self { bets: vec![[starts; STAKES.len()]; suspicions.len()], run_began: zero, whole: zero, unstaked: zero }
    }

    /// Notes the time in the lanes where a run `begins`.
    #[inline(always)]
    pub fn note(&mut self, begins: D::Mask, time: D) {
        self.run_began = time.where_else(begins, self.run_began);
    }

    /// Settles a run in the lanes where one `ends`, given the gain of each suspicion. It brings wealth for each of its `steps`.
    #[inline(always)]
    pub fn settle(&mut self, suspicions: &[Suspicion], ends: D::Mask, steps: D, gains: &[D]) {
        let zero = steps.splat(0.0);
        self.whole = zero;
        self.unstaked = zero;
        for ((suspicion, bets), gain) in suspicions.iter().zip(&mut self.bets).zip(gains) {
            let fresh = steps * (suspicion.share / STAKES.len() as f64);
            for (starts, stake) in bets.iter_mut().zip(STAKES) {
                let payoff = *gain * stake + 1.0;
                starts.began = self.run_began.where_else(ends & starts.best.le(fresh), starts.began);
                starts.best = (starts.best.max(fresh) * payoff).where_else(ends, starts.best);
                starts.sum = ((starts.sum + fresh) * payoff).where_else(ends, starts.sum);
                self.whole = self.whole + starts.sum;
                self.unstaked = self.unstaked + starts.sum * (1.0 - stake);
            }
        }
    }

    /// What counts towards an alarm.
    #[inline(always)]
    pub fn safe(&self, may_be_open: D::Mask) -> D {
        self.unstaked.where_else(may_be_open, self.whole)
    }

    /// Starts a lane again from nothing.
    pub fn reset(&mut self, lane: usize) -> Richest {
        let mut richest = Richest { wealth: 0.0, suspicion: 0, began: i64::MIN };
        for (suspicion, bets) in self.bets.iter_mut().enumerate() {
            for starts in bets {
                if starts.sum.lane(lane) > richest.wealth {
                    richest =
                        Richest { wealth: starts.sum.lane(lane), suspicion, began: starts.began.lane(lane) as i64 };
                }
                starts.sum.set_lane(lane, 0.0);
                starts.best.set_lane(lane, 0.0);
            }
        }
        self.whole.set_lane(lane, 0.0);
        self.unstaked.set_lane(lane, 0.0);
        richest
    }
}

impl<L: Lanes> Persist<L> for RunDetector<L::Double> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        let starts = self.bets.iter_mut().flatten().flat_map(|Starts { sum, best, began }| [sum, best, began]);
        let others = [&mut self.run_began, &mut self.whole, &mut self.unstaked];
        starts.chain(others).for_each(|field| visitor.double(field));
    }
}
