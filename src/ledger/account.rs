//! One bettor's wealth.

use super::{Book, UNIT, UNIT_EXPONENT, Wealth, power_of_two};
use crate::engine::{Choose, Delay, Persist, Place, Ring, Strand, Visitor, choose_double};
use crate::simd::{Bundle, Lanes, Mask, Real, kernel};

/// Cash is rescaled this often. A step multiplies it by between 2⁻⁴ and 2²¹, so it stays in range between.
const STEPS_PER_RESCALE: usize = 16;
/// Bits per rescaling.
const SHIFT: i64 = 350;
const HIGHEST: f64 = power_of_two(650);
const LOWEST: f64 = power_of_two(-950);

/// Given a step and whether bets overlap: the most that its bet could lose, and what it won or lost, as shares of the
/// cash when it was placed. The first is needed only under overlap. It must be `#[inline(always)]`.
pub(crate) trait Wager<F>: Fn(usize, bool) -> (F, F) {}

impl<F, W: Fn(usize, bool) -> (F, F)> Wager<F> for W {}

pub(crate) struct Account<L: Lanes> {
    /// What may be staked: `cash × 2^(SHIFT × shifts)` in [`UNIT`]s.
    cash: L::Double,
    shifts: L::Single,
    /// What the last `horizon - 1` bets pay back, which the next bet cannot yet stake.
    owed: Ring<L::Double>,
}

impl<L: Lanes> Account<L> {
    pub fn new(lanes: L, delay: Delay) -> Self {
        let owed = Ring::new(lanes.double(0.0), 1, delay);
        Self { cash: lanes.double(UNIT), shifts: lanes.single(0.0), owed }
    }

    /// Settles a strand's bets, and adds `weight` times the account to the book after each step.
    #[inline(always)]
    pub fn settle(&mut self, strand: &Strand<L>, weight: f64, book: &mut Book<L>, wager: impl Wager<L::Single>) {
        self.run(
            (strand.lanes, strand),
            weight,
            book,
            wager,
            choose_double(strand.lanes),
            #[inline(always)]
            |total, amount, weight| total.add_product(amount, weight),
        );
    }

    /// The same for the accounts of a bundle, which are added in turn.
    #[inline(always)]
    pub fn settle_bundle<B: Lanes<Full = L>>(
        &mut self,
        strand: &Strand<B>,
        bundle: Bundle,
        weight: f64,
        book: &mut Book<B>,
        wager: impl Wager<L::Single>,
    ) {
        let lanes = strand.lanes;
        self.run(
            (lanes.full(), strand),
            weight,
            book,
            wager,
            #[inline(always)]
            move |first, flag, other| choose_double(lanes.full())(first, lanes.every(flag), other),
            #[inline(always)]
            move |mut total: B::Double, mut amounts, mut weights| {
                for index in 0..if B::PACKED > 1 { bundle.len } else { 1 } {
                    total = total.add_product(*B::double_of(&mut amounts, index), *B::double_of(&mut weights, index));
                }
                total
            },
        );
    }

    /// `enter` adds an amount times a weight to a total.
    #[inline(always)]
    fn run<B: Lanes>(
        &mut self,
        (lanes, strand): (L, &Strand<B>),
        weight: f64,
        book: &mut Book<B>,
        wager: impl Wager<L::Single>,
        choose: impl Choose<L::Double, B::Single>,
        enter: impl Fn(B::Double, L::Double, L::Double) -> B::Double,
    ) {
        let (steps, slots, exchanges) = (strand.len, strand.slots(), strand.exchanges);
        kernel!(lanes, {
            let (total, total_paid) = (&mut book.cash[..steps], &mut book.paid[..steps]);
            for start in (0..steps).step_by(STEPS_PER_RESCALE) {
                // Shifted cash is astronomically large or small. The book understates the one and omits the other.
                let (zero, end) = (lanes.double(0.0), steps.min(start + STEPS_PER_RESCALE));
                let weight = zero.where_else(lanes.widen(self.shifts).lt(zero), lanes.double(weight));
                let mut cash = self.cash;
                if slots.is_empty() {
                    for (step, total) in (start..end).zip(&mut total[start..end]) {
                        cash = cash.add_product(cash, lanes.widen(wager(step, false).1));
                        *total = enter(*total, cash, weight);
                    }
                } else {
                    for step in start..end {
                        let (risk, gain) = wager(step, true);
                        let (paid, kept) =
                            (cash * lanes.widen(risk + gain), cash * (lanes.double(1.0) - lanes.widen(risk)));
                        (total[step], total_paid[step]) =
                            (enter(total[step], kept, weight), enter(total_paid[step], paid, weight));
                        let released = match exchanges.get(step) {
                            Some(exchange) => self.owed.exchange(exchange, 0, paid, &choose),
                            None => std::mem::replace(&mut self.owed.slots[slots[step]], paid),
                        };
                        cash = kept + released;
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
        Wealth::new(settled, SHIFT * self.shifts.lane(lane) as i64 - UNIT_EXPONENT)
    }
}

impl<L: Lanes> Persist<L> for Account<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.double(&mut self.cash);
        visitor.integer(&mut self.shifts);
        self.owed.visit(visitor, |visitor, owed| visitor.double(owed), |total, owed| total + owed);
    }
}
