//! One horizon of a series: from its forecasts and outcomes to what each side risked and kept.

use super::report::{Losses, RowCounts};
use super::{Loss, Options, worst_case};
use crate::audit::Missing;
use crate::cap::{Caps, Centre};
use crate::engine::{Persist, Strand, Tile, Visitor};
use crate::ledger::Allowance;
use crate::loss::{Rivals, Stake};
use crate::simd::{Lanes, MAX_STEPS, Real, clear, kernel};
use crate::{Error, Horizon};

/// Stakes smaller than this count as none.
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
    /// By quantile: the champion's and the challenger's. Once they have been added, both are 0 where there is no bet.
    forecasts: Vec<[Vec<L::Double>; 2]>,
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
    pub fn new(lanes: L, options: &Options) -> Self {
        let blank = || vec![lanes.double(0.0); MAX_STEPS];
        Self {
            outcomes: blank(),
            forecasts: vec![[blank(), blank()]; options.pairs.len()],
            excluded: blank(),
            censored: blank(),
            pairs: blank(),
            live: vec![lanes.single(0.0); MAX_STEPS],
        }
    }
}

pub(super) struct Stream<L: Lanes> {
    pub horizon: Horizon,
    allowance: Allowance<L>,
    /// For each pair, in squared error.
    caps: Vec<Caps<L>>,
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
        let (zero, blank) = (lanes.double(0.0), || vec![lanes.double(0.0); MAX_STEPS]);
        let capped = if options.loss == Loss::Squared { options.pairs.len() } else { 0 };
        Self {
            horizon,
            allowance: Allowance::new(lanes, Self::window(horizon).into()),
            caps: (0..capped).map(|_| Caps::new(lanes, Centre::Zero, Self::window(horizon).into())).collect(),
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
        options.loss.load(&mut strand, (options.outcome, true), &mut scratch.outcomes)?;
        if let Some(columns) = options.margins {
            self.take(&mut strand, columns, scratch);
        } else {
            options.exclude.into_iter().for_each(|column| strand.load(column, &mut scratch.excluded));
            options.censored.into_iter().for_each(|column| strand.load(column, &mut scratch.censored));
            let margins = self.margins.iter_mut().flat_map(|margins| [&mut margins.risked, &mut margins.kept]);
            margins.chain([&mut scratch.pairs]).for_each(|values| clear(lanes, &mut values[..strand.len]));
            for (index, pair) in options.pairs.iter().enumerate() {
                for (column, out) in [pair.champion, pair.challenger].into_iter().zip(&mut scratch.forecasts[index]) {
                    options.loss.load(&mut strand, (column, false), out)?;
                }
                self.add(&strand, options, index, scratch);
            }
            if worst_case::is_sought(options) {
                worst_case::tighten(lanes, options, (&scratch.forecasts, strand.len), &mut self.margins);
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

    /// Adds one pair's margins and losses.
    ///
    /// A censored outcome may have lain far beyond both forecasts, so the side with the lower one keeps nothing.
    fn add(&mut self, strand: &Strand<L>, options: &Options, index: usize, scratch: &mut Scratch<L>) {
        let (lanes, [challenger, champion], losses) = (strand.lanes, &mut self.margins, &mut self.losses[index]);
        let (loss, level, [olds, news]) = (options.loss, options.pairs[index].level, &mut scratch.forecasts[index]);
        let caps = self.caps.get_mut(index).map(|caps| {
            caps.plan(
                strand,
                #[inline(always)]
                |step| {
                    let is_excluded = scratch.excluded[step].eq(lanes.double(1.0));
                    lanes.double(f64::NAN).where_else(is_excluded, (olds[step] + news[step]) * 0.5)
                },
                &scratch.outcomes,
            )
        });
        let (pairs, outcomes, excluded, censored) =
            (&mut scratch.pairs, &scratch.outcomes, &scratch.excluded, &scratch.censored);
        kernel!(lanes, {
            let (zero, one, [mut rows, mut old_loss, mut new_loss]) = (lanes.double(0.0), lanes.double(1.0), *losses);
            for step in 0..strand.len {
                let live = olds[step].known() & news[step].known() & !excluded[step].eq(one);
                let settled = live & outcomes[step].known();
                let (old, new) = (olds[step].where_else(live, zero), news[step].where_else(live, zero));
                (olds[step], news[step]) = (old, new);
                let outcome = outcomes[step].where_else(settled, zero);
                let cap = if let Some(caps) = caps { caps[step] } else { zero };
                let Stake { gap, risked, kept, slack } =
                    loss.stake(Rivals { low: old.min(new), high: old.max(new), level, cap }, outcome);
                let lower_kept = zero.where_else(censored[step].eq(one), (gap - kept).max(zero));
                let (has_stake, new_is_higher) = (lanes.double(SMALLEST).lt(gap), old.lt(new));
                for (side, is_higher) in [(&mut *challenger, new_is_higher), (&mut *champion, !new_is_higher)] {
                    let risked = (risked.where_else(is_higher, gap - risked) + slack).where_else(has_stake, zero);
                    let kept = kept.where_else(is_higher, lower_kept).where_else(has_stake, zero);
                    let unseen = if options.missing == Missing::Skip { risked } else { zero };
                    side.risked[step] = side.risked[step] + risked;
                    side.kept[step] = side.kept[step] + kept.where_else(settled, unseen);
                }
                pairs[step] = pairs[step] + one.where_else(live, zero);
                rows = rows + one.where_else(settled, zero);
                old_loss = old_loss + loss.of(level, (outcome - old).where_else(settled, zero));
                new_loss = new_loss + loss.of(level, (outcome - new).where_else(settled, zero));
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
            self.caps.visit(visitor);
        }
    }
}
