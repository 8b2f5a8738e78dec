//! Divides steps into the periods that are bet on. That depends only on which rows there are, and on no outcome.
//!
//! A period ends where a new run shows itself or is due to, once it has enough rows. So each has the same mix of horizons.

use serde::{Deserialize, Serialize};

use super::Options;

/// A period is to expect this many rows in the tails, and half as many distinct outcomes.
const IN_THE_TAILS: f64 = 2.0;
/// What keeps rounding from asking for one row more.
const SLACK: f64 = 1e-9;

/// The rows at one time that two models or more have.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Step {
    pub rows: f64,
    /// How many distinct outcomes they have.
    pub outcomes: f64,
    /// Their longest horizon.
    pub longest: f64,
    /// Whether the table has any row at the shortest horizon.
    pub shows_run: bool,
}

/// What the options say of periods.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pace {
    /// The rows that one needs.
    rows: f64,
    longest: f64,
    /// The steps from a run's first row to its last, counting both.
    span: f64,
}

impl Pace {
    pub fn of(options: &Options) -> Self {
        Self {
            rows: IN_THE_TAILS / options.tail_chance() - SLACK,
            longest: options.longest() as f64,
            span: (options.longest() + 1 - options.shortest()) as f64,
        }
    }
}

/// It begins as all zeros.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Periods {
    /// How many have ended.
    pub count: f64,
    /// The steps since the latest run showed itself, that one included, and those between it and the run before.
    since_run: f64,
    gap: f64,
    /// The steps, rows and distinct outcomes of the open period.
    length: f64,
    rows: f64,
    outcomes: f64,
    /// How many steps before it were still to come at its earliest origin.
    reach: f64,
    /// The length and share of each period that a later one may overlap, the newest first.
    recent: Vec<[f64; 2]>,
}

impl Periods {
    pub fn new(options: &Options) -> Self {
        Self { recent: vec![[0.0; 2]; options.longest() - 1], ..Self::default() }
    }

    fn has_enough(&self, pace: Pace) -> bool {
        self.rows >= pace.rows && self.outcomes >= pace.rows / 2.0
    }

    /// Whether the open period ends before this step: if that shows a run, or would have if none had been skipped.
    pub fn ends_before(&self, pace: Pace, step: Step) -> bool {
        self.has_enough(pace) && (step.shows_run || (self.gap > 0.0 && self.since_run % self.gap == 0.0))
    }

    pub fn add(&mut self, step: Step) {
        if step.shows_run {
            self.gap = std::mem::take(&mut self.since_run);
        }
        self.since_run += 1.0;
        self.length += 1.0;
        self.rows += step.rows;
        self.outcomes += step.outcomes;
        self.reach = self.reach.max(step.longest - self.length);
    }

    /// Whether it ends with the step last added: if the next run is due, or if no run has shown itself for long.
    pub fn ends_now(&self, pace: Pace) -> bool {
        let usual = if self.gap > 0.0 { self.gap.min(pace.span) } else { pace.span };
        (self.since_run == usual || self.since_run > pace.span) && self.has_enough(pace)
    }

    /// Ends the open period, and returns its share. Those of periods that are open at once sum to at most 1.
    pub fn close(&mut self, pace: Pace) -> f64 {
        let (mut steps_back, mut open, mut taken) = (0.0, 1.0, 0.0);
        for &[length, share] in &self.recent {
            if length == 0.0 || steps_back >= self.reach {
                break;
            }
            steps_back += length;
            open += 1.0;
            taken += share;
        }
        let asked = f64::max(open, (pace.longest / self.length).ceil()).recip();
        let share = asked.min(1.0 - taken).max(0.0);
        if !self.recent.is_empty() {
            self.recent.rotate_right(1);
            self.recent[0] = [self.length, share];
        }
        self.count += 1.0;
        [self.length, self.rows, self.outcomes, self.reach] = [0.0; 4];
        share
    }

    /// Beyond one step ahead, forecasts may have been issued that have yet to show themselves.
    pub fn may_be_open(&self) -> bool {
        self.length > 0.0 || !self.recent.is_empty()
    }

    pub fn words(&mut self) -> impl Iterator<Item = &mut f64> {
        let Self { count, since_run, gap, length, rows, outcomes, reach, recent } = self;
        [count, since_run, gap, length, rows, outcomes, reach].into_iter().chain(recent.as_flattened_mut())
    }
}
