//! One horizon of a series: from its forecasts and outcomes to what each side risked and kept.

use super::report::{Losses, RowCounts};
use super::{Options, Pair};
use crate::audit::Missing;
use crate::engine::{Persist, Strand, Tile, Visitor};
use crate::ledger::Allowance;
use crate::simd::{Lanes, Mask, Real, clear, kernel};
use crate::{Error, Horizon};

/// Numbers stay within this, so that sums of their differences fit single precision ...
const LARGEST: f64 = 1e30;
/// ... and forecasts closer than this count as equal.
const SMALLEST: f64 = 1e-30;

/// One side's view of a strand. Its loss was `kept - risked` lower than its rival's.
pub(super) struct Margins<L: Lanes> {
    /// The most by which its loss could have been higher. It is known at the origin.
    pub risked: Vec<L::Double>,
    /// How far short of that worst case it fell.
    pub kept: Vec<L::Double>,
}

/// Working space for one tile, which all streams use in turn.
pub(super) struct Scratch<L: Lanes> {
    outcomes: Vec<L::Double>,
    forecasts: [Vec<L::Double>; 2],
    /// 1 where a row is excluded.
    excluded: Vec<L::Double>,
    /// 1 where its outcome is censored.
    censored: Vec<L::Double>,
    /// How many of a row's quantiles have both forecasts.
    pairs: Vec<L::Double>,
    /// 1 where any has.
    pub live: Vec<L::Single>,
}

impl<L: Lanes> Scratch<L> {
    pub fn new(lanes: L) -> Self {
        let blank = || vec![lanes.double(0.0); L::STEPS];
        Self {
            outcomes: blank(),
            forecasts: [blank(), blank()],
            excluded: blank(),
            censored: blank(),
            pairs: blank(),
            live: vec![lanes.single(0.0); L::STEPS],
        }
    }
}

pub(super) struct Stream<L: Lanes> {
    pub horizon: Horizon,
    allowance: Allowance<L>,
    /// For each quantile: the rows with an outcome, the champion's loss and the challenger's.
    losses: Vec<[L::Double; 3]>,
    /// All rows, those excluded, those with a pair of forecasts, those of them with no outcome, those with all
    /// their forecasts, and those whose outcome is censored.
    counts: [L::Double; 6],
    /// The steps of the tile that its strand has, and for each the challenger's margins and the champion's.
    pub steps: Vec<usize>,
    pub margins: [Margins<L>; 2],
}

impl<L: Lanes> Stream<L> {
    pub fn new(lanes: L, options: &Options, horizon: Horizon) -> Self {
        let (zero, blank) = (lanes.double(0.0), || vec![lanes.double(0.0); L::STEPS]);
        Self {
            horizon,
            allowance: Allowance::new(lanes, Self::window(horizon).into()),
            losses: vec![[zero; 3]; options.pairs.len()],
            counts: [zero; 6],
            steps: Vec::new(),
            margins: [(); 2].map(|()| Margins { risked: blank(), kept: blank() }),
        }
    }

    /// The horizon at which an allowance gives any `h` consecutive steps `h` units between them.
    fn window(horizon: Horizon) -> Horizon {
        Horizon(if horizon.0 > 1 { horizon.0 + 1 } else { 1 })
    }

    /// Each step's share of the stream. Those of the rows open at once sum to at most 1.
    #[inline(always)]
    pub fn share(&self, lanes: L, index: usize) -> L::Double {
        lanes.widen(self.allowance.given[index]) / self.horizon.0 as f64
    }

    /// Works out the margins of its part of a tile, as stream number `stream`.
    pub fn read<'t, 'a>(
        &mut self,
        options: &Options,
        tile: &'t mut Tile<'a, L>,
        stream: usize,
        scratch: &mut Scratch<L>,
    ) -> Result<Strand<'t, 'a, L>, Error> {
        let (lanes, steps) = (tile.lanes, tile.steps);
        let mut strand =
            tile.strand(stream, Self::window(self.horizon).0, |_, slot| self.allowance.is_open(lanes, slot));
        strand.steps().clone_into(&mut self.steps);
        strand.count_rows(&mut self.counts[0]);
        load_finite(&mut strand, options.outcome, &mut scratch.outcomes)?;
        if let Some(columns) = options.margins {
            self.take(&mut strand, columns, scratch);
        } else {
            options.exclude.into_iter().for_each(|column| strand.load(column, &mut scratch.excluded));
            options.censored.into_iter().for_each(|column| strand.load(column, &mut scratch.censored));
            let margins = self.margins.iter_mut().flat_map(|margins| [&mut margins.risked, &mut margins.kept]);
            margins.chain([&mut scratch.pairs]).for_each(|values| clear(lanes, &mut values[..strand.len]));
            for (index, pair) in options.pairs.iter().enumerate() {
                for (column, out) in [pair.champion, pair.challenger].into_iter().zip(&mut scratch.forecasts) {
                    load_finite(&mut strand, column, out)?;
                }
                self.add(lanes, index, *pair, options.missing, scratch);
            }
        }
        self.count(lanes, options.pairs.len(), scratch);
        self.allowance.plan(&strand, &scratch.live, steps);
        Ok(strand)
    }

    /// Reads margins that were worked out elsewhere.
    fn take(&mut self, strand: &mut Strand<L>, columns: [[usize; 2]; 2], scratch: &mut Scratch<L>) {
        let (lanes, len) = (strand.lanes, strand.len);
        let margins = self.margins.iter_mut().flat_map(|margins| [&mut margins.risked, &mut margins.kept]);
        for (&column, values) in columns.as_flattened().iter().zip(margins) {
            strand.load(column, values);
            let pairs = &mut scratch.pairs;
            kernel!(lanes, {
                let zero = lanes.double(0.0);
                for (value, pairs) in values[..len].iter_mut().zip(pairs) {
                    (*value, *pairs) =
                        (value.where_else(value.known(), zero), (zero + 1.0).where_else(value.known(), zero));
                }
            })
        }
    }

    /// Adds one quantile's margins and losses.
    ///
    /// The difference of the two pinball losses is flat on either side of the two forecasts and has slope 1 between
    /// them, so a side keeps as much of their gap as the outcome lay towards it. A censored outcome may have lain
    /// beyond both, so the side with the lower forecast keeps nothing.
    fn add(&mut self, lanes: L, index: usize, Pair { level, .. }: Pair, missing: Missing, scratch: &mut Scratch<L>) {
        let (len, [challenger, champion], losses) = (self.steps.len(), &mut self.margins, &mut self.losses[index]);
        kernel!(lanes, {
            let (zero, one, [mut rows, mut old_loss, mut new_loss]) = (lanes.double(0.0), lanes.double(1.0), *losses);
            for step in 0..len {
                let (old, new, outcome) =
                    (scratch.forecasts[0][step], scratch.forecasts[1][step], scratch.outcomes[step]);
                let live = old.known() & new.known() & !scratch.excluded[step].eq(one);
                let (settled, higher) = (live & outcome.known(), old.lt(new));
                let gap = (new - old).abs().where_else(live & lanes.double(SMALLEST).lt((new - old).abs()), zero);
                let risked = gap * (one - level).where_else(higher, zero + level);
                let (old_error, new_error) =
                    ((outcome - old).where_else(settled, zero), (outcome - new).where_else(settled, zero));
                let kept = old_error.where_else(higher, zero - old_error).clip(zero, gap);
                let is_censored = scratch.censored[step].eq(one);
                let challenger_kept = zero.where_else(is_censored & !higher, kept);
                let champion_kept = zero.where_else(is_censored & higher, gap - kept);
                for (side, risked, kept) in
                    [(&mut *challenger, risked, challenger_kept), (&mut *champion, gap - risked, champion_kept)]
                {
                    let unseen = if missing == Missing::Skip { risked } else { zero };
                    side.risked[step] = side.risked[step] + risked;
                    side.kept[step] = side.kept[step] + kept.where_else(settled, unseen);
                }
                scratch.pairs[step] = scratch.pairs[step] + one.where_else(live, zero);
                rows = rows + one.where_else(settled, zero);
                old_loss = old_loss + (old_error * level).max(old_error * (level - 1.0));
                new_loss = new_loss + (new_error * level).max(new_error * (level - 1.0));
            }
            *losses = [rows, old_loss, new_loss];
        })
    }

    fn count(&mut self, lanes: L, quantiles: usize, scratch: &mut Scratch<L>) {
        let (len, counts) = (self.steps.len(), &mut self.counts[1..]);
        kernel!(lanes, {
            let (zero, mut sums) = (lanes.double(0.0), [lanes.single(0.0); 5]);
            for (step, live) in scratch.live[..len].iter_mut().enumerate() {
                let (any, all) = (zero.lt(scratch.pairs[step]), scratch.pairs[step].eq(zero + quantiles as f64));
                let is_excluded = scratch.excluded[step].eq(zero + 1.0);
                let has_outcome = scratch.outcomes[step].known();
                let is_censored = any & has_outcome & scratch.censored[step].eq(zero + 1.0);
                let kinds = [is_excluded, any, any & !has_outcome, any & all, is_censored];
                for (sum, kind) in sums.iter_mut().zip(kinds) {
                    *sum = *sum + lanes.indicator(kind);
                }
                *live = lanes.indicator(any);
            }
            for (count, sum) in counts.iter_mut().zip(sums) {
                *count = *count + lanes.widen(sum);
            }
        })
    }

    pub fn counts(&self, lane: usize, missing: Missing) -> RowCounts {
        let [rows, excluded, live, missing_outcome, complete, censored] =
            self.counts.each_ref().map(|count| count.lane(lane) as u32);
        RowCounts {
            compared: live.saturating_sub(if missing == Missing::Skip { missing_outcome } else { 0 }),
            excluded,
            missing_outcome,
            missing_forecast: rows.saturating_sub(excluded).saturating_sub(complete),
            censored,
            padding: 0,
        }
    }

    pub fn losses(&self, lane: usize) -> impl Iterator<Item = Losses> {
        let sums = self.losses.iter().map(move |sums| sums.each_ref().map(|sum| sum.lane(lane)));
        sums.map(|[rows, champion, challenger]| Losses { rows: rows as u64, champion, challenger })
    }
}

/// An infinite loss has no place in a sum, and leaving its row out would favour the forecaster at fault.
fn load_finite<L: Lanes>(strand: &mut Strand<L>, column: usize, out: &mut [L::Double]) -> Result<(), Error> {
    strand.load(column, out);
    let (lanes, values) = (strand.lanes, &out[..strand.len]);
    let any_large = kernel!(lanes, {
        let mut large = lanes.double(0.0).lt(lanes.double(0.0));
        for value in values {
            large = large | lanes.double(LARGEST).lt(value.abs());
        }
        large.any()
    });
    let mut places = (0..values.len()).flat_map(|index| (0..L::WIDTH).map(move |lane| (lane, index)));
    match any_large.then(|| places.find(|&(lane, index)| values[index].lane(lane).abs() > LARGEST)).flatten() {
        Some((lane, index)) => {
            Err(Error::Row { row: strand.row(lane, index), column: Some(column), problem: "must be within ±1e30" })
        }
        None => Ok(()),
    }
}

impl<L: Lanes> Persist<L> for Stream<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.allowance.visit(visitor);
        for [rows, losses @ ..] in &mut self.losses {
            visitor.count(rows);
            visitor.doubles(losses);
        }
        let [others @ .., censored] = &mut self.counts;
        others.iter_mut().for_each(|count| visitor.count(count));
        if visitor.format() >= 3 {
            visitor.count(censored);
        }
    }
}
