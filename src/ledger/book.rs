//! Totals of several accounts after each step, for the boundary to be checked against.

use super::UNIT;
use crate::engine::{Delay, Persist, Ring, Strand, Visitor, choose_double};
use crate::simd::{Lanes, MAX_STEPS, Real, clear, kernel};

/// The weighted total of some accounts of one stream, over a strand.
pub(crate) struct Book<L: Lanes> {
    /// Cash once the step's bets are placed.
    pub(super) cash: Vec<L::Double>,
    /// What the step's bets pay back.
    pub(super) paid: Vec<L::Double>,
    owed: Ring<L::Double>,
}

impl<L: Lanes> Book<L> {
    pub fn new(lanes: L, delay: Delay) -> Self {
        let blank = vec![lanes.double(0.0); MAX_STEPS];
        Self { cash: blank.clone(), paid: blank, owed: Ring::new(lanes.double(0.0), 1, delay) }
    }

    pub fn open(&mut self, strand: &Strand<L>) {
        clear(strand.lanes, &mut self.cash[..strand.len]);
        clear(strand.lanes, &mut self.paid[..strand.slots().len()]);
    }

    /// Returns the settled wealth after each step, and adds `weight` times that to `sum`.
    ///
    /// With overlap it is 0 where a lane is not `live`. Its wealth has not moved there, but adding it up anew
    /// could round differently, and whether such a step is played at all depends on the other lanes.
    pub fn close(
        &mut self,
        strand: &Strand<L>,
        live: &[L::Single],
        weight: f64,
        sum: &mut [L::Double],
    ) -> &[L::Double] {
        let (lanes, slots, exchanges) = (strand.lanes, strand.slots(), strand.exchanges);
        let (total, paid, owed) = (&mut self.cash[..strand.len], &self.paid, &mut self.owed);
        kernel!(lanes, {
            for (step, &slot) in slots.iter().enumerate() {
                // A sliding sum would keep the rounding errors of richer days.
                let mut settled = total[step] + paid[step];
                let oldest = if exchanges.is_empty() { slot } else { 0 };
                for part in [&owed.slots[oldest..], &owed.slots[..oldest]] {
                    for owed in part {
                        settled = settled + *owed;
                    }
                }
                total[step] = settled * lanes.widen(live[step]);
                match exchanges.get(step) {
                    Some(exchange) => _ = owed.exchange(exchange, 0, paid[step], &choose_double(lanes)),
                    None => owed.slots[slot] = paid[step],
                }
            }
            for (sum, total) in sum.iter_mut().zip(&*total) {
                *sum = *sum + *total * weight;
            }
        });
        &self.cash[..strand.len]
    }
}

impl<L: Lanes> Persist<L> for Book<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.owed.visit(visitor, |visitor, owed| visitor.double(owed), |total, owed| total + owed);
    }
}

/// A stream's part of its series' wealth, as of its last row.
pub(crate) struct Standing<L: Lanes>(L::Double);

impl<L: Lanes> Standing<L> {
    pub fn new(lanes: L, wealth: f64) -> Self {
        Self(lanes.double(wealth * UNIT))
    }

    /// Adds the stream's part to `total` at every step of the tile, given its `wealth` at those of the strand.
    pub fn spread(&mut self, strand: &Strand<L>, live: &[L::Single], wealth: &[L::Double], total: &mut [L::Double]) {
        let (lanes, steps) = (strand.lanes, strand.steps());
        kernel!(lanes, {
            let (mut latest, mut next) = (self.0, 0);
            for (step, total) in total.iter_mut().enumerate() {
                if steps.get(next) == Some(&step) {
                    latest = wealth[next].where_else(lanes.double(0.0).lt(lanes.widen(live[next])), latest);
                    next += 1;
                }
                *total = *total + latest;
            }
            self.0 = latest;
        })
    }
}

impl<L: Lanes> Persist<L> for Standing<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.double(&mut self.0);
    }
}
