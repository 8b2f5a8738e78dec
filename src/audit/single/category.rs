//! The two bettors on a category. Both bet only on the row's own level, so a row costs the same however
//! many levels there are.

use super::experts::{Blend, Edge, Experts, Reserve};
use crate::audit::levels::Levels;
use crate::audit::report::Tally;
use crate::audit::score::Score;
use crate::audit::tally::Counter;
use crate::audit::tally::Hits;
use crate::engine::{Persist, Visitor};
use crate::simd::{Bits, Lanes, Real, kernel};

/// The odds against a fault at each of the first places. Later places get longer odds in proportion.
const DOUBT: f32 = 20.0;
const FIRST_PLACES: f32 = 8.0;

#[derive(Clone, Copy)]
struct LevelBettor<F> {
    edge: Edge<F>,
    blend: Blend<F, 3>,
}

impl<F: Real<f32>> LevelBettor<F> {
    #[inline(always)]
    fn where_else(self, mask: F::Mask, other: Self) -> Self {
        Self { edge: self.edge.where_else(mask, other.edge), blend: self.blend.where_else(mask, other.blend) }
    }
}

#[derive(Clone, Copy)]
struct Level<L: Lanes> {
    bettor: LevelBettor<L::Single>,
    counter: Counter<L>,
}

pub(in crate::audit) struct Category<L: Lanes>(Vec<Level<L>>);

impl<L: Lanes> Category<L> {
    pub fn new(lanes: L, levels: &Levels<L>) -> Self {
        let zero = lanes.single(0.0);
        let bettor = LevelBettor { edge: Edge::new(zero), blend: Blend::new(zero) };
        let level = Level { bettor, counter: Counter::new(lanes) };
        Self(vec![level; levels.len()])
    }

    /// `wary` waits until a level has proved itself, and wins when few levels are at fault. `eager` follows
    /// every level's experts at once, and wins when many are.
    pub fn bet(
        &mut self,
        lanes: L,
        levels: &Levels<L>,
        score: &Score<L>,
        reserve: &Reserve<L>,
        [wary, eager]: [&mut [L::Single]; 2],
    ) {
        let steps = wary.len();
        kernel!(lanes, {
            let (zero, one) = (lanes.single(0.0), lanes.single(1.0));
            let (experts, is_delayed) = (Experts::new(zero, score.shape), levels.places.is_delayed());
            let (places_now, places_due) = (levels.places.now(steps), levels.places.due(steps));
            for (index, row) in score.steps.due(steps).iter().enumerate() {
                let (place, [now, due]) = (places_now[index], levels.present[index]);
                let has_level = zero.le(place);
                let mut bettor = self.gather(place, now);
                let mut advice = experts.bets(one, bettor.edge.estimate());
                let doubt = (place + 1.0).max(zero + FIRST_PLACES) * (DOUBT / FIRST_PLACES);
                wary[index] = bettor.blend.bet(advice, reserve.left[index] + doubt).where_else(has_level, zero);
                eager[index] = bettor.blend.bet(advice, reserve.left[index]).where_else(has_level, zero);

                if is_delayed {
                    bettor = self.gather(places_due[index], due);
                    advice = experts.bets(one, bettor.edge.estimate());
                }
                bettor.blend.learn(advice, *row, reserve.released[index]);
                bettor.edge.learn(one, *row, true);
                for place in Bits(due) {
                    let own = &mut self.0[place].bettor;
                    *own = bettor.where_else(places_due[index].eq(zero + place as f32), *own);
                }
            }
        })
    }

    /// Each lane's bettor for its own place. `present` has a bit for each place that some lane has.
    #[inline(always)]
    fn gather(&self, places: L::Single, present: u64) -> LevelBettor<L::Single> {
        let mut found = self.0[0].bettor;
        for place in Bits(present & !1) {
            found = self.0[place].bettor.where_else(places.eq(places.splat(place as f32)), found);
        }
        found
    }

    pub fn count(&mut self, lanes: L, levels: &Levels<L>, hits: &[Hits<L::Single>]) {
        kernel!(lanes, {
            let (places, present) = (levels.places.now(hits.len()), &levels.present[..hits.len()]);
            for place in Bits(present.iter().fold(0, |any, [now, _]| any | now)) {
                let mut here = Hits::none(lanes.single(0.0));
                for (places, hits) in places.iter().zip(hits) {
                    here.add_where(places.eq(lanes.single(place as f32)), *hits);
                }
                self.0[place].counter.add(lanes, here);
            }
        })
    }

    /// The rows of each level, labelled as in a report. Free places come last, with a negative label.
    pub fn conditions(&self, levels: &Levels<L>, lane: usize) -> impl Iterator<Item = (f32, Tally)> {
        let all = self.0.iter().enumerate();
        all.map(move |(place, level)| (levels.code(place, lane), level.counter.tally(lane)))
    }
}

impl<L: Lanes> Persist<L> for Category<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        for level in &mut self.0 {
            level.bettor.edge.visit(visitor);
            level.bettor.blend.visit(visitor);
            level.counter.visit(visitor);
        }
    }
}
