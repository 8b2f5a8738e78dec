//! The two bettors on a category. Both bet only on the row's own level, so a row costs the same however
//! many levels there are.

use super::experts::{Blend, Edge, Experts, Reserve};
use crate::audit::levels::{Bits, Levels};
use crate::audit::report::Tally;
use crate::audit::score::Score;
use crate::audit::tally::Counter;
use crate::audit::tally::Hits;
use crate::engine::{Persist, Visitor};
use crate::simd::{Lanes, Real, kernel};

/// The odds against a fault at each of the first places. Later places get longer odds in proportion.
const DOUBT: f32 = 20.0;
const FIRST_PLACES: usize = 8;

#[derive(Clone, Copy)]
struct Level<L: Lanes> {
    edge: Edge<L::Single>,
    blend: Blend<L::Single, 3>,
    counter: Counter<L>,
}

pub(in crate::audit) struct Category<L: Lanes>(Vec<Level<L>>);

impl<L: Lanes> Category<L> {
    pub fn new(lanes: L, levels: &Levels<L>) -> Self {
        let zero = lanes.single(0.0);
        let level = Level { edge: Edge::new(zero), blend: Blend::new(zero), counter: Counter::new(lanes) };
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
            let experts = Experts::new(zero, score.shape);
            for (index, row) in score.steps.due(steps).iter().enumerate() {
                let (left, released) = (reserve.left[index], reserve.released[index]);
                let [now, due] = levels.present[index];
                (wary[index], eager[index]) = (zero, zero);
                for place in Bits(now) {
                    let (level, here) = (&self.0[place], levels.places.now(steps)[index].eq(zero + place as f32));
                    let advice = experts.bets(one, level.edge.estimate());
                    let doubt = DOUBT * (place + 1).max(FIRST_PLACES) as f32 / FIRST_PLACES as f32;
                    wary[index] = level.blend.bet(advice, left + doubt).where_else(here, wary[index]);
                    eager[index] = level.blend.bet(advice, left).where_else(here, eager[index]);
                }
                for place in Bits(due) {
                    let here = one.where_else(levels.places.due(steps)[index].eq(zero + place as f32), zero);
                    let level = &mut self.0[place];
                    level.blend.learn(experts.bets(here, level.edge.estimate()), *row, released * here);
                    level.edge.learn(here, *row, true);
                }
            }
        })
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
            level.edge.visit(visitor);
            level.blend.visit(visitor);
            level.counter.visit(visitor);
        }
    }
}
