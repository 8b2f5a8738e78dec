//! The marginal bettor, which sees no feature.

use super::experts::{Blend, Edge, Experts, Reserve};
use crate::audit::score::Score;
use crate::engine::{Persist, Visitor};
use crate::simd::{Lanes, kernel};

#[derive(Clone, Copy)]
pub(in crate::audit) struct Constant<L: Lanes> {
    edge: Edge<L::Single>,
    blend: Blend<L::Single, 5>,
}

impl<L: Lanes> Constant<L> {
    pub fn new(lanes: L) -> Self {
        Self { edge: Edge::new(lanes.single(0.0)), blend: Blend::new(lanes.single(0.0)) }
    }

    pub fn bet(&mut self, lanes: L, score: &Score<L>, reserve: &Reserve<L>, bets: &mut [L::Single]) {
        kernel!(lanes, {
            let Self { mut edge, mut blend } = *self;
            let (experts, one) = (Experts::new(lanes.single(0.0), score.shape), lanes.single(1.0));
            let (rows, steps, may_fill) = (score.steps.due(bets.len()), bets.len(), edge.may_fill());
            for (estimate, row) in bets.iter_mut().zip(rows) {
                *estimate = edge.estimate();
                edge.learn(one, *row, may_fill);
            }
            let (left, released) = (&reserve.left[..steps], &reserve.released[..steps]);
            for step in 0..steps {
                let advice = experts.bets(one, bets[step]);
                bets[step] = blend.bet(advice, left[step]);
                blend.learn(advice, rows[step], released[step]);
            }
            *self = Self { edge, blend };
        })
    }
}

impl<L: Lanes> Persist<L> for Constant<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.edge.visit(visitor);
        self.blend.visit(visitor);
    }
}
