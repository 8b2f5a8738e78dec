//! A fleet's losses by date, added up exactly so that the order of its series does not matter.
//!
//! For each date and stream the sums have the rows in the table and those contested. Then each model has its rows and
//! the places of its loss, as in `panel/exact.rs`. Last, each model and rival have the places of their two corrections.

use super::Options;
use super::periods::Step;
use super::reader::{Correction, Reader, each_correction};
use super::standings::Standings;
use crate::engine::{FleetDates, Strand};
use crate::panel::exact::{PLACES, in_units, worth};
use crate::panel::{Calendar, DateSums, SparseSums};
use crate::simd::{Lanes, Real};

/// Its cohorts are not told apart by origin. They all have this one, which sets them apart from a comparison's own.
pub(super) const ORIGIN: i64 = 0;
const COUNTS: usize = 2;
const OF_A_MODEL: usize = 1 + PLACES;
const CORRECTIONS: [Correction; 2] = [Correction::Apart, Correction::Doubt];

/// Adds the fleet's rows of a strand that has been read.
pub(super) fn add<L: Lanes>(
    date_sums: &mut DateSums,
    (calendar, stream): (&Calendar, usize),
    (options, strand): (&Options, &Strand<L>),
    reader: &Reader<L>,
    fleet_dates: &FleetDates<L>,
) {
    let mut lanes = Vec::with_capacity(L::WIDTH);
    for index in 0..strand.len {
        fleet_dates.by_slot(index, |slot, here| {
            let is_present = strand.rows_present(index).where_else(here, strand.lanes.single(0.0));
            lanes.clear();
            lanes.extend((0..L::WIDTH).filter(|&lane| is_present.lane(lane) > 0.0));
            if lanes.is_empty() {
                return;
            }
            let sums = calendar.sums_of(date_sums, (slot, ORIGIN, stream));
            add_losses(sums, reader, index, &lanes);
            for lane in reader.odd_lanes(index).filter(|lane| lanes.contains(lane)) {
                add_corrections(sums, options, strand, strand.row(lane, index));
            }
        });
    }
}

fn add_losses<L: Lanes>(sums: &mut SparseSums, reader: &Reader<L>, index: usize, lanes: &[usize]) {
    let mut sums = sums.in_order();
    sums.add(0, lanes.len() as i64);
    sums.add(1, lanes.iter().filter(|&&lane| reader.is_contested[index].lane(lane) > 0.0).count() as i64);
    let mut places = [0; PLACES];
    for (model, losses) in reader.losses.iter().enumerate() {
        let (mut rows, mut used) = (0, 0u32);
        for loss in lanes.iter().map(|&lane| losses[index].lane(lane)).filter(|loss| !loss.is_nan()) {
            let (place, units) = in_units(loss);
            places[place] += units;
            used |= 1 << place;
            rows += 1;
        }
        let first = COUNTS + model * OF_A_MODEL;
        sums.add(first, rows);
        while used != 0 {
            let place = used.trailing_zeros() as usize;
            sums.add(first + 1 + place, std::mem::take(&mut places[place]));
            used &= used - 1;
        }
    }
}

fn add_corrections<L: Lanes>(sums: &mut SparseSums, options: &Options, strand: &Strand<L>, row: usize) {
    let models = options.models.len();
    each_correction(options, strand.panel(), row, |own, rival, kind, amount| {
        let (place, units) = in_units(amount);
        let number = (own * models + rival) * CORRECTIONS.len() + kind as usize;
        sums.add(COUNTS + models * OF_A_MODEL + number * PLACES + place, units);
    });
}

/// A date as a step, given the sums of each of its streams.
pub(super) fn step_of(options: &Options, streams: &[(usize, SparseSums)]) -> Step {
    let mut step = Step::default();
    let shortest = options.shortest();
    for (stream, sums) in streams {
        let (horizon, [present, contested]) = (options.horizons[*stream].0, sums.get(0));
        step.rows += contested as f64;
        step.outcomes = step.outcomes.max(contested as f64);
        step.longest = step.longest.max(if contested > 0 { horizon as f64 } else { 0.0 });
        step.shows_run |= horizon == shortest && present > 0;
    }
    step
}

/// Puts the sums of one date and stream in the standings.
pub(super) fn enter(sums: &SparseSums, standings: &mut Standings) {
    let models = standings.models.len();
    for (position, units) in sums.iter().skip_while(|&(position, _)| position < COUNTS) {
        let position = position - COUNTS;
        if let Some(position) = position.checked_sub(models * OF_A_MODEL) {
            let (pair, kind) = (position / PLACES / CORRECTIONS.len(), position / PLACES % CORRECTIONS.len());
            standings.correct(pair / models, pair % models, CORRECTIONS[kind], worth(position % PLACES, units));
        } else {
            let model = &mut standings.models[position / OF_A_MODEL];
            match position % OF_A_MODEL {
                0 => model.rows += units as f64,
                word => model.open_loss += worth(word - 1, units),
            }
        }
    }
}
