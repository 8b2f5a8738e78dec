//! Which of its fleet's dates each row of a strand is on, and which origin it has.

use super::{Persist, Strand, Tile, Visitor};
use crate::Horizon;
use crate::panel::Calendar;
use crate::simd::{Lanes, MAX_STEPS, MAX_WIDTH, Mask, Real};

pub(crate) struct FleetDates<L: Lanes> {
    /// The times of as many steps before the tile as the longest horizon.
    past: Vec<[i64; MAX_WIDTH]>,
    /// By lane: those times and then the tile's, and the slot of each.
    times: Vec<Vec<i64>>,
    slots: Vec<Vec<usize>>,
    /// For each step of the strand: the slot of a row that takes part, or a negative number.
    row_dates: Vec<L::Single>,
    /// For cohorts: a mark that lanes share only if they share their origin, and where that is among the times.
    row_origins: Vec<L::Single>,
    steps: Vec<usize>,
}

impl<L: Lanes> FleetDates<L> {
    pub fn new(lanes: L, horizons: &[Horizon]) -> Self {
        let remembered = Horizon::longest(horizons);
        Self {
            past: vec![[i64::MIN; MAX_WIDTH]; remembered],
            times: vec![Vec::new(); L::WIDTH],
            slots: vec![Vec::new(); L::WIDTH],
            row_dates: vec![lanes.single(0.0); MAX_STEPS],
            row_origins: vec![lanes.single(0.0); MAX_STEPS],
            steps: Vec::new(),
        }
    }

    /// Notes the times of a tile, and finds their slots if there is a calendar.
    pub fn open(&mut self, tile: &Tile<L>) {
        if !tile.is_kept && tile.calendar().is_none() {
            return;
        }
        self.slots.iter_mut().for_each(Vec::clear);
        if let Some(calendar) = tile.calendar() {
            for (lane, (times, slots)) in self.times.iter_mut().zip(&mut self.slots).enumerate().take(tile.active) {
                times.clear();
                times.extend(self.past.iter().map(|past| past[lane]));
                tile.times_of(lane, times);
                calendar.find(tile.series[lane], times, slots);
            }
        }
        let (kept, new) = (self.past.len().saturating_sub(tile.steps), self.past.len().min(tile.steps));
        self.past.rotate_left(new);
        for (past, step) in self.past[kept..].iter_mut().zip(tile.steps - new..) {
            past.iter_mut()
                .enumerate()
                .take(tile.active)
                .for_each(|(lane, time)| *time = tile.time(lane, step).unwrap_or(i64::MIN));
        }
    }

    /// Finds the rows of a strand whose series' previous `horizon` steps go no further back than its fleet's dates do.
    ///
    /// Nothing that the fleet knew so many dates before is later than such a row's origin.
    pub fn locate(&mut self, calendar: &Calendar, strand: &Strand<L>, horizon: usize) {
        let row_dates = &mut self.row_dates[..strand.len];
        row_dates.fill(strand.lanes.single(-1.0));
        for (lane, (times, slots)) in
            self.times.iter().zip(&self.slots).enumerate().filter(|(_, (_, slots))| !slots.is_empty())
        {
            let (origins, least) =
                (&times[self.past.len() - horizon..], calendar.slots_of(strand.series(lane)).start + horizon);
            for (date, &step) in row_dates.iter_mut().zip(strand.steps()) {
                let slot = slots[self.past.len() + step];
                if (least..calendar.times.len()).contains(&slot) && calendar.times[slot - horizon] <= origins[step] {
                    date.set_lane(lane, slot as i32 as f32);
                }
            }
        }
    }

    /// Shows `each` every slot that some lanes have at a step of the strand, and those lanes. Mostly there is one.
    #[inline(always)]
    pub fn by_slot(&self, index: usize, mut each: impl FnMut(usize, <L::Single as Real<f32>>::Mask)) {
        let (mut waiting, zero) = (self.row_dates[index], self.row_dates[index].splat(0.0));
        while zero.le(waiting).any() {
            let slot = (0..L::WIDTH).map(|lane| waiting.lane(lane)).find(|&slot| slot >= 0.0).unwrap_or(0.0);
            let here = waiting.eq(zero + slot);
            waiting = (zero - 1.0).where_else(here, waiting);
            each(slot as usize, here);
        }
    }

    /// Finds the date and origin of every row of a strand.
    pub fn locate_cohorts(&mut self, calendar: &Calendar, strand: &Strand<L>, horizon: usize) {
        let (none, first) = (strand.lanes.single(-1.0), self.past.len());
        self.row_dates[..strand.len].fill(none);
        self.steps.clear();
        self.steps.extend(strand.steps().iter().map(|step| first + step - horizon));
        for (lane, slots) in self.slots.iter().enumerate().filter(|(_, slots)| !slots.is_empty()) {
            let rows = self.row_dates.iter_mut().zip(&mut self.row_origins).zip(&self.steps).enumerate();
            for (index, ((date, origin), &origin_step)) in rows {
                let slot = slots[origin_step + horizon];
                if slot < calendar.times.len() && strand.has_row(lane, index) {
                    date.set_lane(lane, slot as i32 as f32);
                    // An origin that the calendar has forgotten gets a mark that no other lane has.
                    let mark =
                        if slots[origin_step] == usize::MAX { -1 - lane as i32 } else { slots[origin_step] as i32 };
                    origin.set_lane(lane, mark as f32);
                }
            }
        }
    }

    /// Shows `each` every slot and origin that some lanes share at a step of the strand, and those lanes.
    #[inline(always)]
    pub fn by_cohort(&self, index: usize, mut each: impl FnMut(usize, i64, <L::Single as Real<f32>>::Mask)) {
        let (mut waiting, origins) = (self.row_dates[index], self.row_origins[index]);
        let zero = waiting.splat(0.0);
        while zero.le(waiting).any() {
            let lane = (0..L::WIDTH).find(|&lane| waiting.lane(lane) >= 0.0).unwrap_or(0);
            let slot = waiting.lane(lane);
            let here = waiting.eq(zero + slot) & origins.eq(zero + origins.lane(lane));
            waiting = (zero - 1.0).where_else(here, waiting);
            each(slot as usize, self.times[lane][self.steps[index]], here);
        }
    }
}

impl<L: Lanes> Persist<L> for FleetDates<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.past.iter_mut().for_each(|time| visitor.time(time));
    }
}
