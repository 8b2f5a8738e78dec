//! Records that an earlier release saved, in today's layout.

use fearless_simd::{Level, dispatch};

use super::state::{Image, OLDEST_FORMAT, STATE_FORMAT};
use super::{Block, Rule, Span};
use crate::error::{Error, require};
use crate::simd::{Lanes, Scalar};

/// Every field of the old records keeps its bits. The fields that they lack start as in a new series, unless the block sets them.
pub(crate) fn upgrade(rule: &impl Rule, format: u32, old_records: &[u32]) -> Result<Vec<u32>, Error> {
    let known = OLDEST_FORMAT..=STATE_FORMAT;
    require!(known.contains(&format), "state formats {known:?} can be read, got {format}");
    dispatch!(Level::baseline(), simd => upgrade_in_one_lane(Scalar(simd), rule, format, old_records))
}

fn upgrade_in_one_lane<L: Lanes>(
    lane: L,
    rule: &impl Rule,
    format: u32,
    old_records: &[u32],
) -> Result<Vec<u32>, Error> {
    let mut block = rule.block(lane);
    let mut old_image = Image::of(&mut block, format);
    let mut new_image = Image::of(&mut block, STATE_FORMAT);
    let old_words = old_image.words().0;
    let new_words = new_image.words().0;
    require!(old_records.len().is_multiple_of(old_words), "a record of format {format} has {old_words} words");

    let mut new_records = vec![0; old_records.len() / old_words * new_words];
    for (old, new) in old_records.chunks(old_words).zip(new_records.chunks_mut(new_words)) {
        let span = Span::of(old);
        if span.steps > 0 {
            old_image.load(&mut block, &[(0, old)]);
            if format < STATE_FORMAT {
                block.upgrade(rule);
            }
            new_image.take(&mut block, 0);
            new_image.write::<L>(0, span, new);
        }
    }
    Ok(new_records)
}
