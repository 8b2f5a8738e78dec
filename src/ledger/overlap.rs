//! How much of its cash an account may risk while other bets are open.
//!
//! At horizon `h`, let `m = h - 1`. Each row is given `a` whole units, such that any `m` consecutive steps
//! have at most `m` between them, and may risk `a / (m + a)` of the cash. However the open bets end, the
//! cash is then at least `(m / h)^m` of the settled wealth. The proof is in `docs/guarantees.md`.

use super::Horizon;
use crate::engine::{Persist, Track, Visitor};
use crate::simd::{Lanes, Real, kernel};

impl Horizon {
    /// The share of settled wealth that counts as evidence: 1, ½, 4/9, … and never below 1/e.
    pub(crate) fn safe_share(self) -> f64 {
        let open = self.0 - 1;
        (0..open).map(|_| open as f64 / self.0 as f64).product()
    }
}

/// Hands out units by the schedule alone: a row gets one for each step since the row before it.
pub(crate) struct Allowance<L: Lanes> {
    horizon: Horizon,
    units: Track<L::Single>,
    /// Steps since the last row, and 0 before the first.
    gap: L::Single,
    /// The most that each step of the tile may risk, as a share of cash.
    pub risk: Vec<L::Single>,
}

impl<L: Lanes> Allowance<L> {
    pub fn new(lanes: L, horizon: Horizon) -> Self {
        let zero = lanes.single(0.0);
        let risk = vec![lanes.single(1.0); L::STEPS];
        Self { horizon, units: Track::new::<L>(zero, 1, horizon.0), gap: zero, risk }
    }

    /// Plans a tile, given 1 at each step that has a row and 0 at the others.
    pub fn plan(&mut self, lanes: L, live: &[L::Single]) {
        let open = self.horizon.0 - 1;
        if open == 0 {
            return;
        }
        kernel!(lanes, {
            let (zero, one, budget) = (lanes.single(0.0), lanes.single(1.0), lanes.single(open as f32));
            let (units, mut gap, mut spent) = (self.units.all_mut(live.len()), self.gap, zero);
            for earlier in &units[..open] {
                spent = spent + *earlier;
            }
            for (step, (live, risk)) in live.iter().zip(&mut self.risk).enumerate() {
                spent = spent - units[step];
                let given = gap.max(one).min(budget - spent) * *live;
                units[step + open] = given;
                spent = spent + given;
                gap = one.where_else(zero.lt(*live), (gap + gap.min(one)).min(budget));
                *risk = given / (given + budget);
            }
            self.gap = gap;
            self.units.roll(live.len());
        })
    }
}

impl<L: Lanes> Persist<L> for Allowance<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.singles(self.units.past_mut());
        visitor.single(&mut self.gap);
    }
}
