//! A fleet's margins by date, added up exactly so that the order of its series does not matter.
//!
//! For each slot and stream in turn the sums have the number of rows, and then for each of the four margins 32 whole
//! numbers. Number `i` counts units of `2^(8i - 150)`.

use super::stream::Stream;
use crate::engine::FleetDates;
use crate::panel::DateSums;
use crate::simd::{Lanes, Real};

const PLACES: usize = 32;
const WORDS: usize = 1 + 4 * PLACES;

/// Adds the fleet's rows of stream `number` of `streams`.
pub(super) fn add<L: Lanes>(
    date_sums: &mut DateSums,
    (number, streams): (usize, usize),
    stream: &Stream<L>,
    fleet_dates: &FleetDates<L>,
    live: &[L::Single],
) {
    for (index, lane, slot) in
        fleet_dates.taken(stream.steps.len()).filter(|&(index, lane, _)| live[index].lane(lane) > 0.0)
    {
        let sums =
            &mut date_sums[slot].get_or_insert_with(|| vec![0; streams * WORDS].into())[number * WORDS..][..WORDS];
        sums[0] += 1;
        let margins = stream.margins.iter().flat_map(|margins| [&margins.risked, &margins.kept]);
        for (places, values) in sums[1..].chunks_exact_mut(PLACES).zip(margins) {
            let bits = (values[index].lane(lane) as f32).to_bits();
            let exponent = (bits >> 23) as usize & 0xff;
            let mantissa = if exponent == 0 { 0 } else { i64::from(bits & 0x7f_ffff | 0x80_0000) };
            places[exponent / 8] += mantissa << (exponent % 8);
        }
    }
}
