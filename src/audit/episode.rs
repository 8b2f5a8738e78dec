//! When a test's forecasts were most clearly off. It dates a fault for the reports, and no bet rests on it.
//!
//! This is Crosier's two-sided CUSUM: a sum of scores that is drawn towards 0, so that it stays near there until a
//! fault begins. The *episode* runs from where the sum last left 0 to where it was furthest from it.

use bytemuck::{Pod, Zeroable};

use super::score::{Score, Shape};
use crate::engine::{Persist, Strand, Visitor};
use crate::schema::describe;
use crate::simd::{Lanes, MAX_WIDTH, Real, kernel};

/// How far each row draws the sum towards 0, in standard deviations of the score. A smaller fault cannot be dated.
const PULL: f32 = 0.25;
/// In place of a step: some time before this strand.
const EARLIER: f32 = -1.0;

/// The stretch of a test's rows in which its hit rate was most clearly off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct EpisodeReport {
    /// The time of its first row.
    pub began: i64,
    /// That of its last.
    pub ended: i64,
    /// How many rows it has. There are none for a probability, a mean or a shortfall.
    pub rows: u32,
    /// How many hits too many it has, or too few if this is negative.
    pub excess: f32,
}

describe!(EpisodeReport { began, ended, rows as episode_rows, excess as episode_excess });

/// The sum after some rows in which it has kept its sign.
#[derive(Clone, Copy)]
struct Stretch<L: Lanes> {
    sum: L::Single,
    rows: L::Single,
    began: [i64; MAX_WIDTH],
}

pub(super) struct Episode<L: Lanes> {
    pull: f32,
    /// The scores have had this taken off already.
    tolerance: f32,
    current: Stretch<L>,
    furthest: Stretch<L>,
    ended: [i64; MAX_WIDTH],
}

impl<L: Lanes> Episode<L> {
    pub fn new(lanes: L, shape: Shape) -> Self {
        let empty = Stretch { sum: lanes.single(0.0), rows: lanes.single(0.0), began: [0; MAX_WIDTH] };
        let pull = PULL * shape.variance.sqrt();
        Self { pull, tolerance: shape.tolerance, current: empty, furthest: empty, ended: [0; MAX_WIDTH] }
    }

    pub fn advance(&mut self, strand: &Strand<L>, score: &Score<L>) {
        let [start, first, last] = self.add_up(strand, score);
        let time = |lane: usize, step: L::Single| match step.lane(lane) {
            EARLIER => None,
            step => strand.time(lane, step as usize),
        };
        for lane in 0..L::WIDTH {
            if let Some(ended) = time(lane, last) {
                self.ended[lane] = ended;
                self.furthest.began[lane] = time(lane, first).unwrap_or(self.current.began[lane]);
            }
            self.current.began[lane] = time(lane, start).unwrap_or(self.current.began[lane]);
        }
    }

    /// Returns the steps at which the current stretch began, and at which the furthest began and ended.
    fn add_up(&mut self, strand: &Strand<L>, score: &Score<L>) -> [L::Single; 3] {
        let (lanes, rows, pull) = (strand.lanes, score.steps.now(strand.len), self.pull);
        let Self { current, furthest, .. } = self;
        kernel!(lanes, {
            let zero = lanes.single(0.0);
            let (mut sum, mut count) = (current.sum, current.rows);
            let (mut best_sum, mut best_count) = (furthest.sum, furthest.rows);
            let [mut start, mut first, mut last] = [zero + EARLIER; 3];
            let mut step = zero;
            for row in rows {
                let next = zero.clip(sum + (row.up - row.live * pull), sum + (row.down + row.live * pull));
                let starts = (sum * next).le(zero) & zero.lt(row.live);
                sum = next;
                count = row.live.where_else(starts, count + row.live);
                start = step.where_else(starts, start);

                let is_furthest = best_sum.abs().lt(sum.abs());
                best_sum = sum.where_else(is_furthest, best_sum);
                best_count = count.where_else(is_furthest, best_count);
                first = start.where_else(is_furthest, first);
                last = step.where_else(is_furthest, last);
                step = step + 1.0;
            }
            (current.sum, current.rows) = (sum, count);
            (furthest.sum, furthest.rows) = (best_sum, best_count);
            [start, first, last]
        })
    }

    pub fn report(&self, lane: usize) -> EpisodeReport {
        let (sum, rows) = (self.furthest.sum.lane(lane), self.furthest.rows.lane(lane));
        EpisodeReport {
            began: self.furthest.began[lane],
            ended: self.ended[lane],
            rows: rows as u32,
            excess: sum + ((self.pull + self.tolerance) * rows).copysign(sum),
        }
    }
}

impl<L: Lanes> Persist<L> for Episode<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        for stretch in [&mut self.current, &mut self.furthest] {
            visitor.single(&mut stretch.sum);
            visitor.integer(&mut stretch.rows);
            visitor.time(&mut stretch.began);
        }
        visitor.time(&mut self.ended);
    }
}
