//! A fleet's margins by date, added up exactly so that the order of its series does not matter.
//!
//! For each date and stream the sums have the number of rows, and then the places of each of the four margins,
//! as in `panel/exact.rs`.

use super::stream::Stream;
use crate::engine::FleetDates;
use crate::panel::exact::{PLACES, in_units};
use crate::panel::{Calendar, DateSums};
use crate::simd::{Lanes, Real};

const WORDS: usize = 1 + 4 * PLACES;

/// Adds the fleet's rows of stream `number`. They are not told apart by origin.
pub(super) fn add<L: Lanes>(
    date_sums: &mut DateSums,
    (calendar, number): (&Calendar, usize),
    stream: &Stream<L>,
    fleet_dates: &FleetDates<L>,
    live: &[L::Single],
) {
    for index in 0..stream.steps.len() {
        fleet_dates.by_slot(index, |slot, here| {
            let live = live[index].where_else(here, live[index].splat(0.0));
            let mut words = [0; WORDS];
            for lane in (0..L::WIDTH).filter(|&lane| live.lane(lane) > 0.0) {
                words[0] += 1;
                let margins = stream.margins.iter().flat_map(|margins| [&margins.risked, &margins.kept]);
                for (places, values) in words[1..].as_chunks_mut::<PLACES>().0.iter_mut().zip(margins) {
                    let (place, units) = in_units(values[index].lane(lane));
                    places[place] += units;
                }
            }
            if words[0] > 0 {
                let mut sums = calendar.sums_of(date_sums, (slot, i64::MIN, number)).in_order();
                words.into_iter().enumerate().filter(|word| word.1 != 0).for_each(|(at, value)| sums.add(at, value));
            }
        });
    }
}
