//! A Shiryaev-Roberts e-detector: a fresh unit of wealth joins fixed bets at every step, so a long healthy history
//! does not slow it. It alarms when the total reaches the run length, and then starts again from nothing.
//!
//! The proof of the run length is in `docs/guarantees.md`.

use std::slice::ChunksMut;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::Horizon;
use crate::engine::{Persist, Tile, Visitor};
use crate::error::{Error, require};
use crate::schema::describe;
use crate::simd::{Lanes, MAX_STEPS, MAX_WIDTH, Mask, Real, kernel, math};

const NEVER: i64 = i64::MIN;
/// The place of a step with no bet.
pub(crate) const NOWHERE: f32 = -1.0;

/// What the change detector has found in a series.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Changes {
    /// The statistic now, as a share of the run length. It alarms at 1.
    pub level: f64,
    /// The time of the first alarm, or `i64::MIN`.
    pub first_alarm: i64,
    /// The time of the latest.
    pub last_alarm: i64,
    /// When the change behind the latest is estimated to have begun.
    pub began: i64,
    /// How many alarms there have been.
    pub alarms: u32,
    /// The bet that had won most at the latest. An audit numbers them like [`Report::features`](crate::audit::Report),
    /// with one more test at the end for its run bets. A confirmation numbers them by horizon and then component.
    pub cause: u32,
    /// In an audit, the side or level that it was on, as in [`FeatureReport`](crate::audit::FeatureReport).
    pub condition: f32,
    /// In an audit, the [`Fault`](crate::audit::Fault) that it bet on.
    pub expert: u32,
}

describe!(Changes { level, first_alarm, last_alarm, began, alarms, cause, condition, expert });

impl Changes {
    pub(crate) const NONE: Self = Self {
        level: 0.0,
        first_alarm: NEVER,
        last_alarm: NEVER,
        began: NEVER,
        alarms: 0,
        cause: 0,
        condition: 0.0,
        expert: 0,
    };
}

pub(crate) fn check_run_length(run_length: Option<f64>) -> Result<(), Error> {
    if let Some(steps) = run_length {
        require!((2.0..=1e12).contains(&steps), "run_length must be 2 to 1e12 steps, got {steps}");
    }
    Ok(())
}

/// A bet that may be behind an alarm.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cause {
    pub wealth: f32,
    pub alternative: usize,
    pub place: usize,
    pub expert: usize,
    /// The time of its richest start.
    pub began: i64,
}

/// One fixed bet, restarted at every step.
#[derive(Clone, Copy)]
struct Expert<L: Lanes> {
    /// The wealth of all its starts.
    sum: L::Single,
    /// That of its richest start, which is the CUSUM statistic, and the time of that start.
    best: L::Single,
    start: L::Double,
}

/// What one step of a tile pays the experts of one place.
#[derive(Clone, Copy)]
pub(crate) struct Turn<L: Lanes, const N: usize> {
    pub place: L::Single,
    /// Beyond one step ahead, each must be at least ½.
    pub payoffs: [L::Single; N],
}

/// `N` experts for each of some places, of which a row has at most one.
pub(crate) struct Alternative<L: Lanes, const N: usize> {
    /// What each expert of a row's place is given.
    fresh: f32,
    horizon: Horizon,
    places: Vec<[Expert<L>; N]>,
    /// By step of the tile.
    pub turns: Vec<Turn<L, N>>,
}

impl<L: Lanes, const N: usize> Alternative<L, N> {
    /// The weights of a detector's alternatives must sum to at most 1.
    pub fn new(lanes: L, weight: f64, places: usize, horizon: Horizon) -> Self {
        let zero = lanes.single(0.0);
        // An open bet may yet lose half.
        let safe_share = if horizon.0 > 1 { 0.5 } else { 1.0 };
        Self {
            fresh: (weight * safe_share / N as f64) as f32,
            horizon,
            places: vec![[Expert { sum: zero, best: zero, start: lanes.double(0.0) }; N]; places],
            turns: vec![Turn { place: zero + NOWHERE, payoffs: [zero + 1.0; N] }; MAX_STEPS],
        }
    }

    /// Plays a step, and returns the alternative's wealth.
    #[inline(always)]
    fn turn(&mut self, lanes: L, step: usize, time: L::Double) -> L::Single {
        let Turn { place, mut payoffs } = self.turns[step];
        let (zero, fresh) = (lanes.single(0.0), lanes.single(self.fresh));
        self.turns[step].place = zero + NOWHERE;
        if self.horizon.0 > 1 && zero.le(place).any() {
            // Every h-th row is a track whose bets do not overlap. Keep the geometric mean of the h tracks.
            for payoff in &mut payoffs {
                let log = math::ln(lanes, lanes.widen(*payoff)) * (self.horizon.0 as f64).recip();
                *payoff = lanes.narrow(math::exp(lanes, log));
            }
        }
        let mut total = zero;
        for (index, experts) in self.places.iter_mut().enumerate() {
            let here = place.eq(zero + index as f32);
            if here.any() {
                for (expert, payoff) in experts.iter_mut().zip(payoffs) {
                    let is_new = lanes.widen((zero + 1.0).where_else(here & expert.best.le(fresh), zero));
                    expert.start = time.where_else(lanes.double(0.0).lt(is_new), expert.start);
                    expert.best = (expert.best.max(fresh) * payoff).where_else(here, expert.best);
                    expert.sum = ((expert.sum + fresh) * payoff).where_else(here, expert.sum);
                }
            }
            for expert in experts {
                total = total + expert.sum;
            }
        }
        total
    }
}

pub(crate) struct Detector<L: Lanes, const N: usize> {
    run_length: f32,
    alternatives: Vec<Alternative<L, N>>,
    alarms: L::Double,
    /// The alternative, place and expert behind the latest alarm.
    cause: [L::Double; 3],
    /// The first alarm, the latest, and the start of its change.
    times: [[i64; MAX_WIDTH]; 3],
}

impl<L: Lanes, const N: usize> Detector<L, N> {
    pub fn new(lanes: L, run_length: f64, alternatives: Vec<Alternative<L, N>>) -> Self {
        let zero = lanes.double(0.0);
        Self {
            run_length: run_length as f32,
            alternatives,
            alarms: zero,
            cause: [zero; 3],
            times: [[NEVER; MAX_WIDTH]; 3],
        }
    }

    /// The alternatives of each stream in turn, and none if there is no detector.
    pub fn shares(detector: &mut Option<Self>, streams: usize) -> ChunksMut<'_, Alternative<L, N>> {
        let alternatives = detector.as_mut().map_or(&mut [][..], |detector| &mut detector.alternatives);
        alternatives.chunks_mut((alternatives.len() / streams).max(1))
    }

    /// Plays the turns that the alternatives were given. An alarm resets them all, so this goes step by step.
    pub fn advance(&mut self, tile: &Tile<L>) {
        for step in 0..tile.steps {
            for lane in self.play(tile, step, tile.lanes.single(0.0)) {
                self.alarm(tile, step, lane, Cause::default());
            }
        }
    }

    /// Plays one step, and returns the lanes that must alarm. `others` is the wealth of any bets that are kept elsewhere.
    pub fn play(&mut self, tile: &Tile<L>, step: usize, others: L::Single) -> impl Iterator<Item = usize> + use<L, N> {
        let (lanes, time) = (tile.lanes, tile.times_at(step));
        let (alternatives, limit) = (&mut self.alternatives, self.run_length);
        let (total, any_alarm) = kernel!(lanes, {
            let mut total = others;
            for alternative in alternatives {
                total = total + alternative.turn(lanes, step, time);
            }
            (total, lanes.single(limit).le(total).any())
        });
        (0..L::WIDTH).filter(move |&lane| any_alarm && total.lane(lane) >= limit)
    }

    /// Notes an alarm, and starts the lane again. `rival` is the richest of the bets that are kept elsewhere.
    pub fn alarm(&mut self, tile: &Tile<L>, step: usize, lane: usize, rival: Cause) {
        let mut richest = rival;
        for (alternative, own) in self.alternatives.iter_mut().enumerate() {
            for (place, experts) in own.places.iter_mut().enumerate() {
                for (expert, Expert { sum, best, start }) in experts.iter_mut().enumerate() {
                    if sum.lane(lane) > richest.wealth {
                        let began = start.lane(lane) as i64;
                        richest = Cause { wealth: sum.lane(lane), alternative, place, expert, began };
                    }
                    sum.set_lane(lane, 0.0);
                    best.set_lane(lane, 0.0);
                }
            }
        }
        for (cause, value) in self.cause.iter_mut().zip([richest.alternative, richest.place, richest.expert]) {
            cause.set_lane(lane, value as f64);
        }
        let [first, last, began] = &mut self.times;
        last[lane] = tile.time(lane, step).unwrap_or(NEVER);
        if first[lane] == NEVER {
            first[lane] = last[lane];
        }
        began[lane] = richest.began;
        self.alarms.set_lane(lane, self.alarms.lane(lane) + 1.0);
    }

    /// The `condition` is the number of the place. `others` is as in [`play`](Self::play).
    pub fn report(&self, lane: usize, others: f32) -> Changes {
        let experts = self.alternatives.iter().flat_map(|alternative| alternative.places.iter().flatten());
        let [first_alarm, last_alarm, began] = self.times.map(|times| times[lane]);
        let [cause, place, expert] = self.cause.each_ref().map(|cause| cause.lane(lane) as u32);
        let total = f64::from(others) + experts.map(|expert| f64::from(expert.sum.lane(lane))).sum::<f64>();
        let (level, alarms) = (total / f64::from(self.run_length), self.alarms.lane(lane) as u32);
        Changes { level, first_alarm, last_alarm, began, alarms, cause, condition: place as f32, expert }
    }
}

impl<L: Lanes, const N: usize> Persist<L> for Detector<L, N> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        for Expert { sum, best, start } in
            self.alternatives.iter_mut().flat_map(|alternative| alternative.places.iter_mut().flatten())
        {
            visitor.single(sum);
            visitor.single(best);
            visitor.double(start);
        }
        self.cause.iter_mut().chain([&mut self.alarms]).for_each(|count| visitor.count(count));
        self.times.iter_mut().for_each(|time| visitor.time(time));
    }
}
