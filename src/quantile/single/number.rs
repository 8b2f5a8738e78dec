//! The bettor on a numeric feature. It learns each side of the mean apart, which finds faults among ties.

use super::experts::{Blend, Edge, Experts, Reserve};
use crate::engine::{Persist, Track, Visitor};
use crate::quantile::report::Tally;
use crate::quantile::score::Score;
use crate::quantile::tally::Counter;
use crate::quantile::tally::Hits;
use crate::simd::{Lanes, Real, kernel};

pub(in crate::quantile) struct Number<L: Lanes> {
    /// Where the standardised feature is in the dictionary's vectors.
    position: usize,
    /// Below the mean, and above.
    edges: [Edge<L::Single>; 2],
    counters: [Counter<L>; 2],
    blend: Blend<L::Single, 3>,
}

impl<L: Lanes> Number<L> {
    pub fn new(lanes: L, position: usize) -> Self {
        let zero = lanes.single(0.0);
        Self { position, edges: [Edge::new(zero); 2], counters: [Counter::new(lanes); 2], blend: Blend::new(zero) }
    }

    /// `estimates` is working space.
    pub fn bet(
        &mut self,
        lanes: L,
        vectors: &Track<L::Single>,
        score: &Score<L>,
        reserve: &Reserve<L>,
        [bets, estimates]: [&mut [L::Single]; 2],
    ) {
        let (steps, width, position) = (bets.len(), vectors.width(), self.position);
        let Self { edges, blend, .. } = self;
        // Two short loops overlap far better in the processor than one long one.
        kernel!(lanes, {
            let ([mut low, mut high], zero, delayed) = (*edges, lanes.single(0.0), vectors.is_delayed());
            let (now, due, rows) = (vectors.now(steps), vectors.due(steps), score.steps.due(steps));
            let estimates = &mut estimates[..steps];
            for step in 0..steps {
                let value = due[step * width + position];
                let side = zero.lt(value);
                let mut edge = high.where_else(side, low);
                estimates[step] = edge.estimate();
                if delayed {
                    bets[step] = high.where_else(zero.lt(now[step * width + position]), low).estimate();
                }
                edge.learn(value.abs(), rows[step]);
                (low, high) = (low.where_else(side, edge), edge.where_else(side, high));
            }
            *edges = [low, high];

            let (experts, mut odds) = (Experts::new(zero, score.shape), *blend);
            let (left, released) = (&reserve.left[..steps], &reserve.released[..steps]);
            for step in 0..steps {
                let advice = experts.bets(due[step * width + position], estimates[step]);
                let current = if delayed { experts.bets(now[step * width + position], bets[step]) } else { advice };
                bets[step] = odds.bet(current, left[step]);
                odds.learn(advice, rows[step], released[step]);
            }
            *blend = odds;
        })
    }

    pub fn count(&mut self, lanes: L, vectors: &Track<L::Single>, hits: &[Hits<L::Single>]) {
        kernel!(lanes, {
            let zero = lanes.single(0.0);
            let (mut low, mut high) = (Hits::none(zero), Hits::none(zero));
            for (vector, hits) in vectors.now(hits.len()).chunks_exact(vectors.width()).zip(hits) {
                low.add_where(vector[self.position].lt(zero), *hits);
                high.add_where(zero.lt(vector[self.position]), *hits);
            }
            self.counters[0].add(lanes, low);
            self.counters[1].add(lanes, high);
        })
    }

    /// The rows of each side, labelled as in a report.
    pub fn conditions(&self, lane: usize) -> [(f32, Tally); 2] {
        [(0.0, self.counters[0].tally(lane)), (1.0, self.counters[1].tally(lane))]
    }
}

impl<L: Lanes> Persist<L> for Number<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.edges.visit(visitor);
        self.counters.visit(visitor);
        self.blend.visit(visitor);
    }
}
