//! The unit in which bets are sized.
//!
//! The null is about a plain sum of losses, so an account can never change its bet. Instead all accounts start again,
//! from a reserve, when the gap between the forecasts dwarfs all the gaps before it. The first gap always does.

use super::report::Stakes;
use super::stream::Stream;
use crate::MAX_HORIZON;
use crate::engine::{Persist, Tile, Visitor};
use crate::simd::{Lanes, MAX_STEPS, MAX_WIDTH, Mask, Real, clear, kernel};

/// A gap starts a new round if it is this many times the sum of those before.
const DWARFS: f64 = 100.0;
/// The wealth of the first round. Each later one gets half of what is left.
const FIRST_ROUND: f64 = 0.8;

/// What holds at one step.
#[derive(Clone, Copy)]
pub(super) struct Round<D> {
    /// One over the gap that began the round, or 0 before any has.
    pub per_unit: D,
    /// Steps since then.
    pub age: D,
    /// If it begins at this step, the wealth that it is given. Otherwise 0.
    pub grant: D,
    /// What each side risked before this step.
    pub risked: [D; 2],
}

pub(super) struct Scale<L: Lanes> {
    /// What holds after the last step, with the `grant` that the next round will get.
    next: Round<L::Double>,
    /// By step of the tile.
    pub rounds: Vec<Round<L::Double>>,
    risked: [Vec<L::Double>; 2],
    /// The widest gap of any step, and its time.
    widest: L::Double,
    widest_at: [i64; MAX_WIDTH],
}

impl<L: Lanes> Scale<L> {
    pub fn new(lanes: L) -> Self {
        let zero = lanes.double(0.0);
        let next = Round { per_unit: zero, age: zero, grant: zero + FIRST_ROUND, risked: [zero; 2] };
        Self {
            next,
            rounds: vec![next; MAX_STEPS],
            risked: [(); 2].map(|()| vec![zero; MAX_STEPS]),
            widest: zero,
            widest_at: [i64::MIN; MAX_WIDTH],
        }
    }

    /// Goes through a tile whose streams have been read. It looks at forecasts only.
    pub fn advance(&mut self, tile: &Tile<L>, streams: &[Stream<L>]) {
        self.plan_rounds(tile.lanes, tile.steps, streams);
        self.note_widest(tile);
    }

    fn note_widest(&mut self, tile: &Tile<L>) {
        let ([first, second], before) = (&self.risked, self.widest);
        let (widest, steps, has_grown) = kernel!(tile.lanes, {
            let (mut widest, mut steps) = (before, before.splat(0.0));
            for step in 0..tile.steps {
                let gap = first[step] + second[step];
                steps = gap.splat(step as i32 as f64).where_else(widest.lt(gap), steps);
                widest = widest.max(gap);
            }
            (widest, steps, before.lt(widest).any())
        });
        for lane in (0..tile.active).filter(|&lane| has_grown && before.lane(lane) < widest.lane(lane)) {
            self.widest_at[lane] = tile.time(lane, steps.lane(lane) as usize).unwrap_or(i64::MIN);
        }
        self.widest = widest;
    }

    pub fn stakes(&self, lane: usize) -> Stakes {
        Stakes {
            risked_by_challenger: self.next.risked[0].lane(lane),
            risked_by_champion: self.next.risked[1].lane(lane),
            widest: self.widest.lane(lane),
            widest_at: self.widest_at[lane],
        }
    }

    fn plan_rounds(&mut self, lanes: L, steps: usize, streams: &[Stream<L>]) {
        self.risked.iter_mut().for_each(|risked| clear(lanes, &mut risked[..steps]));
        kernel!(lanes, {
            for stream in streams {
                for (total, margins) in self.risked.iter_mut().zip(&stream.margins) {
                    for (&step, risked) in stream.steps.iter().zip(&margins.risked) {
                        total[step] = total[step] + *risked;
                    }
                }
            }
            let (zero, one, mut next) = (lanes.double(0.0), lanes.double(1.0), self.next);
            for (step, round) in self.rounds[..steps].iter_mut().enumerate() {
                let (first, second) = (self.risked[0][step], self.risked[1][step]);
                let is_new = ((next.risked[0] + next.risked[1]) * DWARFS).lt(first + second);
                next.per_unit = (one / (first + second)).where_else(is_new, next.per_unit);
                next.age = zero.where_else(is_new, (next.age + 1.0).min(zero + MAX_HORIZON as f64));
                *round = Round { grant: next.grant.where_else(is_new, zero), ..next };
                next.grant = (next.grant.min(one - FIRST_ROUND) * 0.5).where_else(is_new, next.grant);
                next.risked = [next.risked[0] + first, next.risked[1] + second];
            }
            self.next = next;
        })
    }
}

impl<L: Lanes> Persist<L> for Scale<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        let Round { per_unit, age, grant, risked } = &mut self.next;
        [per_unit, grant].into_iter().chain(risked).for_each(|field| visitor.double(field));
        visitor.count(age);
        if visitor.format() >= 3 {
            visitor.double(&mut self.widest);
            visitor.time(&mut self.widest_at);
        }
    }
}
