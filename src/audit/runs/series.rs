//! The run bets of a series. For each tile they are planned, then take their rows from the streams, and then settle.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{RUN_SHARE, RunAccounts, RunDetector, Schedule, Suspicion, gains};
use crate::Horizon;
use crate::audit::Audit;
use crate::audit::cells::{Grid, RowCells};
use crate::audit::levels::{NONE, place_of};
use crate::audit::measured::{Excess, PARTS};
use crate::audit::scratch::Sheet;
use crate::audit::tally::Hits;
use crate::engine::{Persist, Strand, Tile, Visitor};
use crate::ledger::{Cause, UNIT, Wealth};
use crate::simd::{Lanes, MAX_STEPS, Mask, Real, kernel};

/// What the schedule says of one step. The last two are 1 or 0.
#[derive(Clone, Copy)]
struct Step<F> {
    horizon: F,
    ends: F,
    may_be_open: F,
}

pub(in crate::audit) struct SeriesRuns<L: Lanes> {
    lanes: L,
    schedule: Schedule<L::Single>,
    /// The distinct horizons. A run has a place for each that it reaches.
    horizons: Vec<f32>,
    accounts: RunAccounts<L::Double>,
    detector: Option<RunDetector<L::Double>>,
    /// Working space: what each suspicion gains in a run.
    gains: Vec<L::Double>,
    /// By tally: the present run's rows so far, those below, and those at most equal.
    tallies: Vec<[L::Single; 3]>,
    /// For each category: its direction, and the code that holds each of its cells.
    categories: Vec<(usize, Vec<L::Single>)>,
    // The rest is by step of the tile.
    sees_run: Vec<L::Single>,
    steps: Vec<Step<L::Single>>,
    /// How the run's row ended, by claim and then for the interval.
    hits: Vec<Vec<Hits<L::Single>>>,
    /// By claim, and empty for one that is counted.
    excess: Vec<Vec<Excess<L::Single>>>,
    /// Its cells, by dictionary.
    cells: Vec<RowCells<L>>,
}

impl<L: Lanes> SeriesRuns<L> {
    pub fn new(lanes: L, audit: &Audit) -> Self {
        let Audit { options, grid, suspicions, .. } = audit;
        let zero = lanes.single(0.0);
        let levels =
            (1..).zip(&options.features).filter_map(|(direction, feature)| Some((direction, feature.levels()?)));
        let horizons: BTreeSet<usize> = options.horizons.iter().map(|horizon| horizon.0).collect();
        Self {
            lanes,
            horizons: horizons.into_iter().map(|horizon| horizon as f32).collect(),
            schedule: Schedule::new(zero, &options.horizons),
            accounts: RunAccounts::new(lanes.double(0.0), suspicions, 0.0),
            detector: options.run_length.map(|_| RunDetector::new(lanes.double(0.0), suspicions)),
            gains: vec![lanes.double(0.0); suspicions.len()],
            tallies: vec![[zero; 3]; grid.interval_tally() + 1],
            categories: levels.map(|(direction, count)| (direction, vec![zero.splat(NONE); count])).collect(),
            sees_run: vec![zero; MAX_STEPS],
            steps: vec![Step { horizon: zero, ends: zero, may_be_open: zero }; MAX_STEPS],
            hits: vec![vec![Hits::none(zero); MAX_STEPS]; grid.levels.len() + 1],
            excess: grid
                .specs
                .iter()
                .map(|spec| vec![[zero; 2]; if spec.is_counted { 0 } else { MAX_STEPS }])
                .collect(),
            cells: vec![RowCells::new(lanes, grid); options.dictionaries()],
        }
    }

    /// Begins with the evidence that a series has gathered without run bets.
    pub fn carry_on_from(&mut self, suspicions: &[Suspicion], wealth: Wealth) {
        self.accounts = RunAccounts::new(self.lanes.double(0.0), suspicions, wealth.ln());
        self.schedule.begin_now();
    }

    /// Works out which horizon each step of a tile gives to the run.
    pub fn plan(&mut self, horizons: &[Horizon], tile: &Tile<L>) {
        let (lanes, steps) = (self.lanes, tile.steps);
        let (zero, one) = (lanes.single(0.0), lanes.single(1.0));
        self.sees_run[..steps].fill(zero);
        self.hits.iter_mut().for_each(|hits| hits[..steps].fill(Hits::none(zero)));
        for stream in (0..horizons.len()).filter(|&stream| horizons[stream].0 == self.schedule.shortest()) {
            tile.rows_of(stream).for_each(|(step, lane)| self.sees_run[step].set_lane(lane, 1.0));
        }
        kernel!(lanes, {
            for (step, sees_run) in self.steps[..steps].iter_mut().zip(&self.sees_run) {
                let (horizon, ends) = self.schedule.step(zero.lt(*sees_run));
                let may_be_open = one.where_else(self.schedule.may_be_open(), zero);
                *step = Step { horizon, ends: one.where_else(ends, zero), may_be_open };
            }
        })
    }

    /// Copies the hits of a strand's rows that belong to a run, and says whether there were any.
    pub fn take_hits(
        &mut self,
        strand: &Strand<L>,
        horizon: Horizon,
        Sheet { live, hits, excess, .. }: &Sheet<L>,
    ) -> bool {
        kernel!(self.lanes, {
            let mut has_any = false;
            for (index, &step) in strand.steps().iter().enumerate() {
                let belongs = self.steps[step].takes(horizon, live[index]);
                if belongs.any() {
                    has_any = true;
                    for (taken, hits) in self.hits.iter_mut().zip(hits) {
                        taken[step] = hits[index].where_else(belongs, taken[step]);
                    }
                    for (taken, excess) in self.excess.iter_mut().zip(excess).filter(|(taken, _)| !taken.is_empty()) {
                        for (taken, excess) in taken[step].iter_mut().zip(excess[index]) {
                            *taken = excess.where_else(belongs, *taken);
                        }
                    }
                }
            }
            has_any
        })
    }

    /// Copies the cells and codes that one dictionary gives to the same rows.
    pub fn take_cells(
        &mut self,
        strand: &Strand<L>,
        horizon: Horizon,
        live: &[L::Single],
        (dictionary, cells): (usize, &RowCells<L>),
    ) {
        kernel!(self.lanes, {
            for (index, &step) in strand.steps().iter().enumerate() {
                let belongs = self.steps[step].takes(horizon, live[index]);
                for (taken, cells) in self.cells[dictionary].0.iter_mut().zip(&cells.0) {
                    taken[step] = cells[index].where_else(belongs, taken[step]);
                }
            }
        })
    }

    /// Settles the runs that end at some steps of the tile.
    ///
    /// `totals` holds the streams' wealth after each step of the tile, and gets the series'.
    pub fn settle(&mut self, Audit { grid, suspicions, .. }: &Audit, steps: Range<usize>, totals: &mut [L::Double]) {
        let lanes = self.lanes;
        kernel!(lanes, {
            for step in steps {
                let Step { horizon, ends, may_be_open } = self.steps[step];
                self.place_labels(grid, step);
                self.count(grid, step);
                if lanes.single(0.0).lt(ends).any() {
                    self.end_runs(suspicions, horizon, ends);
                }
                let safe = self.accounts.safe(lanes.double(0.0).lt(lanes.widen(may_be_open)));
                totals[step] = totals[step] * (1.0 - RUN_SHARE) + safe * (RUN_SHARE * UNIT);
            }
        })
    }

    /// Settles the runs of the lanes where `ends` is 1, which have reached this horizon.
    #[inline(always)]
    fn end_runs(&mut self, suspicions: &[Suspicion], horizon: L::Single, ends: L::Single) {
        let lanes = self.lanes;
        let zero = lanes.single(0.0);
        let mut size = zero + 1.0;
        for &later in &self.horizons[1..] {
            size = (size + 1.0).where_else((zero + later).le(horizon), size);
        }
        let tallies = &self.tallies;
        gains(
            suspicions,
            lanes.widen(size),
            #[inline(always)]
            |tally| {
                let [rows, below, at_most] = tallies[tally];
                [lanes.widen(rows), lanes.widen(below), lanes.widen(at_most)]
            },
            &mut self.gains,
        );
        let has_ended = lanes.double(0.0).lt(lanes.widen(ends));
        self.accounts.settle(suspicions, has_ended, &self.gains);
        if let Some(detector) = &mut self.detector {
            detector.settle(suspicions, has_ended, lanes.widen(self.schedule.steps_up_to(horizon)), &self.gains);
        }
        for count in self.tallies.as_flattened_mut() {
            *count = zero.where_else(zero.lt(ends), *count);
        }
    }

    /// Settles one step at this time, and returns what the runs then add to the change detector's wealth.
    pub fn detect(&mut self, audit: &Audit, step: usize, time: L::Double, totals: &mut [L::Double]) -> L::Single {
        let lanes = self.lanes;
        let Step { horizon, may_be_open, .. } = self.steps[step];
        let begins = lanes.widen(horizon).eq(lanes.double(self.schedule.shortest() as f64));
        self.detector.iter_mut().for_each(|detector| detector.note(begins, time));
        self.settle(audit, step..step + 1, totals);
        self.detected(may_be_open)
    }

    /// What the runs add to the change detector's wealth now.
    pub fn detected_now(&self) -> L::Single {
        self.detected(self.may_be_open())
    }

    fn detected(&self, may_be_open: L::Single) -> L::Single {
        let lanes = self.lanes;
        let may_be_open = lanes.double(0.0).lt(lanes.widen(may_be_open));
        self.detector
            .as_ref()
            .map_or(lanes.single(0.0), |detector| lanes.narrow(detector.safe(may_be_open) * RUN_SHARE))
    }

    /// Starts a lane's change detector again, and returns the run bet that had won most.
    pub fn reset_detector(&mut self, audit: &Audit, lane: usize) -> Option<Cause> {
        let richest = self.detector.as_mut()?.reset(lane);
        let suspicion = &audit.suspicions[richest.suspicion];
        let direction = audit.grid.direction_of(suspicion.cell);
        Some(Cause {
            wealth: (richest.wealth * RUN_SHARE) as f32,
            alternative: audit.layout.run_cause(direction),
            place: suspicion.cell - audit.grid.directions[direction].start,
            expert: suspicion.fault as usize,
            began: richest.began,
        })
    }

    /// The condition of a direction's place in one lane, as a report gives it.
    pub fn condition(&self, direction: usize, place: usize, lane: usize) -> f32 {
        match self.categories.iter().find(|(own, _)| *own == direction) {
            Some((_, codes)) => codes[place].lane(lane),
            None if direction == 0 => f32::NAN,
            None => place as f32,
        }
    }

    fn may_be_open(&self) -> L::Single {
        self.lanes.single(1.0).where_else(self.schedule.may_be_open(), self.lanes.single(0.0))
    }

    /// Turns the codes of a step's row into cells, in the order in which this series' runs meet them.
    #[inline(always)]
    fn place_labels(&mut self, grid: &Grid, step: usize) {
        let mut live = self.lanes.single(0.0);
        for hits in &self.hits {
            live = live.max(hits[step].counts()[0]);
        }
        for (direction, holders) in &mut self.categories {
            let place = place_of(holders, self.cells[0].0[*direction][step], live);
            let cell =
                (place + grid.directions[*direction].start as f32).where_else(place.splat(NONE).lt(place), place);
            for cells in &mut self.cells {
                cells.0[*direction][step] = cell;
            }
        }
    }

    /// Adds a step's row to the tallies of its cells.
    #[inline(always)]
    fn count(&mut self, grid: &Grid, step: usize) {
        let zero = self.lanes.single(0.0);
        let claims = grid.levels.len();
        let per_dictionary = claims / self.cells.len();
        let Self { tallies, hits, excess, cells, .. } = self;
        for (claim, hits) in hits[..claims].iter().enumerate() {
            let mut counts = hits[step].counts();
            if let Some(&[below, at_most]) = excess[claim].get(step) {
                counts = [counts[0], counts[1] + below * PARTS.recip(), counts[2] + at_most * PARTS.recip()];
            }
            cells[claim / per_dictionary].by_cell(
                grid,
                step,
                zero.lt(counts[0]),
                #[inline(always)]
                |cell, inside| {
                    for (total, count) in tallies[grid.tally(cell, claim)].iter_mut().zip(counts) {
                        *total = *total + count.where_else(inside, zero);
                    }
                },
            );
        }
        for (total, count) in tallies[grid.interval_tally()].iter_mut().zip(hits[claims][step].counts()) {
            *total = *total + count;
        }
    }

    /// A lane's evidence from its run bets.
    pub fn wealth(&self, lane: usize) -> Wealth {
        self.accounts.safe_wealth(lane, self.may_be_open().lane(lane) > 0.0)
    }

    /// Adds `weight` times the mean wealth behind the constant and each feature to `directions`.
    pub fn credit(&self, Audit { grid, suspicions, .. }: &Audit, lane: usize, weight: f64, directions: &mut [Wealth]) {
        let mut first = 0;
        for (cells, total) in grid.directions.iter().zip(directions) {
            let own = first..suspicions.partition_point(|suspicion| suspicion.cell < cells.end);
            first = own.end;
            let share: f64 = suspicions[own.clone()].iter().map(|suspicion| suspicion.share).sum();
            let wealth: Wealth =
                own.map(|suspicion| self.accounts.wealth_of(suspicion, lane) * suspicions[suspicion].share).sum();
            *total = *total + wealth * (weight / share);
        }
    }
}

impl<F: Real<f32>> Step<F> {
    #[inline(always)]
    fn takes(self, horizon: Horizon, live: F) -> F::Mask {
        self.horizon.eq(live.splat(horizon.0 as f32)) & live.splat(0.0).lt(live)
    }
}

impl<L: Lanes> Persist<L> for SeriesRuns<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.schedule.visit(visitor);
        self.accounts.visit(visitor);
        self.detector.as_mut_slice().visit(visitor);
        self.categories.iter_mut().for_each(|(_, holders)| visitor.singles(holders));
        if self.excess.iter().all(Vec::is_empty) {
            self.tallies.as_flattened_mut().iter_mut().for_each(|count| visitor.integer(count));
        } else {
            visitor.singles(self.tallies.as_flattened_mut());
        }
    }
}
