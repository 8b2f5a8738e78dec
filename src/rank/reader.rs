//! The loss of every model on the rows of one stream.

use super::Options;
use crate::audit::Missing;
use crate::engine::Strand;
use crate::simd::{Lanes, MAX_STEPS, Mask, Real, clear, kernel};
use crate::{Error, Panel};

/// The most that one row's doubt counts for. It outweighs any loss, and fits single precision.
const MOST_DOUBT: f64 = 1e36;

/// A strand's rows. All but the losses are 1 or 0.
pub(super) struct Reader<L: Lanes> {
    outcomes: Vec<L::Double>,
    excluded: Vec<L::Double>,
    censored: Vec<L::Double>,
    forecasts: Vec<L::Double>,
    /// Working space: how many models have each row.
    having: Vec<L::Double>,
    /// By model. NaN where it has no row, and where the row has no outcome or is excluded.
    pub losses: Vec<Vec<L::Double>>,
    /// Whether two models or more have the row.
    pub is_contested: Vec<L::Single>,
    /// Whether some model lacks a row that another has, or its outcome is in doubt. See [`each_correction`].
    pub is_odd: Vec<L::Single>,
    /// The rows so far: all, those excluded, those contested, those of them with no outcome, those that every model
    /// has, and those whose outcome is censored.
    pub counts: [L::Double; 6],
}

impl<L: Lanes> Reader<L> {
    pub fn new(lanes: L, options: &Options) -> Self {
        let (doubles, singles) = (vec![lanes.double(0.0); MAX_STEPS], vec![lanes.single(0.0); MAX_STEPS]);
        Self {
            outcomes: doubles.clone(),
            excluded: doubles.clone(),
            censored: doubles.clone(),
            forecasts: doubles.clone(),
            having: doubles.clone(),
            losses: vec![doubles; options.models.len()],
            is_contested: singles.clone(),
            is_odd: singles,
            counts: [lanes.double(0.0); 6],
        }
    }

    pub fn read(&mut self, options: &Options, strand: &mut Strand<L>) -> Result<(), Error> {
        strand.count_rows(&mut self.counts[0]);
        options.loss.load(strand, (options.outcome, true), &mut self.outcomes)?;
        options.exclude.into_iter().for_each(|column| strand.load(column, &mut self.excluded));
        options.censored.into_iter().for_each(|column| strand.load(column, &mut self.censored));
        clear(strand.lanes, &mut self.having[..strand.len]);
        for model in 0..options.models.len() {
            self.read_model(options, strand, model)?;
        }
        self.classify(options, strand);
        Ok(())
    }

    fn read_model(&mut self, options: &Options, strand: &mut Strand<L>, model: usize) -> Result<(), Error> {
        let (lanes, len, loss) = (strand.lanes, strand.len, options.loss);
        let (losses, outcomes) = (&mut self.losses[model][..len], &self.outcomes[..len]);
        clear(lanes, losses);
        for (&column, &level) in options.models[model].iter().zip(&options.levels) {
            loss.load(strand, (column, false), &mut self.forecasts)?;
            let (losses, forecasts) = (&mut *losses, &self.forecasts[..len]);
            kernel!(lanes, {
                let zero = lanes.double(0.0);
                for (step, total) in losses.iter_mut().enumerate() {
                    let error = outcomes[step] - forecasts[step];
                    let own = loss.of(level, error.where_else(error.known(), zero));
                    *total = *total + own.where_else(forecasts[step].known(), zero + f64::NAN);
                }
            })
        }
        let (having, excluded) = (&mut self.having[..len], &self.excluded[..len]);
        kernel!(lanes, {
            let (one, none) = (lanes.double(1.0), lanes.double(f64::NAN));
            for (step, loss) in losses.iter_mut().enumerate() {
                let has_row = loss.known() & !excluded[step].eq(one);
                having[step] = (having[step] + one).where_else(has_row, having[step]);
                *loss = loss.where_else(has_row & outcomes[step].known(), none);
            }
        });
        Ok(())
    }

    fn classify(&mut self, options: &Options, strand: &Strand<L>) {
        let (lanes, len, models) = (strand.lanes, strand.len, options.models.len() as f64);
        let is_skipped = options.missing == Missing::Skip;
        kernel!(lanes, {
            let (zero, one) = (lanes.double(0.0), lanes.double(1.0));
            let mut sums = [lanes.single(0.0); 5];
            for (step, having) in self.having[..len].iter().enumerate() {
                let (is_shared, is_whole) = (one.lt(*having), having.eq(zero + models));
                let has_outcome = self.outcomes[step].known();
                let is_censored = is_shared & has_outcome & self.censored[step].eq(one);
                let is_contested = if is_skipped { is_shared & has_outcome } else { is_shared };
                let is_lacking = has_outcome & zero.lt(*having) & !is_whole;
                self.is_contested[step] = lanes.indicator(is_contested);
                self.is_odd[step] = lanes.indicator(is_lacking | is_censored | (is_contested & !has_outcome));
                let kinds =
                    [self.excluded[step].eq(one), is_contested, is_shared & !has_outcome, is_whole, is_censored];
                for (sum, kind) in sums.iter_mut().zip(kinds) {
                    *sum = *sum + lanes.indicator(kind);
                }
            }
            for (count, sum) in self.counts[1..].iter_mut().zip(sums) {
                *count = *count + lanes.widen(sum);
            }
        })
    }

    /// The lanes that have an odd row at a step of the strand.
    pub fn odd_lanes(&self, index: usize) -> impl Iterator<Item = usize> {
        let flags = self.is_odd[index];
        let lanes = if flags.splat(0.0).lt(flags).any() { L::WIDTH } else { 0 };
        (0..lanes).filter(move |&lane| flags.lane(lane) > 0.0)
    }
}

/// What an odd row adds to one model's side against a rival. See `Side` in `standings.rs`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Correction {
    Apart,
    Doubt,
}

/// Shows `each` the model, the rival, the kind and the amount of every correction for an odd row.
pub(super) fn each_correction(
    options: &Options,
    panel: &Panel,
    row: usize,
    mut each: impl FnMut(usize, usize, Correction, f64),
) {
    let cell = |column: usize| panel.columns[column].get(row);
    let (outcome, loss, levels) = (cell(options.outcome), options.loss, &options.levels);
    let forecasts: Vec<f64> = options.models.iter().flatten().map(|&column| cell(column)).collect();
    let of_model = |model: usize| &forecasts[model * levels.len()..][..levels.len()];
    let (having, lacking): (Vec<_>, Vec<_>) =
        (0..options.models.len()).partition(|&model| !of_model(model).iter().any(|forecast| forecast.is_nan()));
    let recorded = |model: usize| -> f64 {
        let errors = of_model(model).iter().map(|forecast| outcome - forecast);
        if outcome.is_nan() {
            0.0
        } else {
            levels.iter().zip(errors).map(|(&level, error)| loss.of(level, error)).sum()
        }
    };

    let is_in_doubt = outcome.is_nan() || options.censored.is_some_and(|column| cell(column) == 1.0);
    let least = if outcome.is_nan() { f64::NEG_INFINITY } else { outcome };
    for &own in &having {
        let own_loss = recorded(own);
        lacking.iter().for_each(|&rival| each(own, rival, Correction::Apart, own_loss));
        for &rival in having.iter().take_while(|_| is_in_doubt).filter(|&&rival| rival != own) {
            let pairs = of_model(own).iter().zip(of_model(rival));
            let worst: f64 =
                levels.iter().zip(pairs).map(|(&at, (&one, &other))| loss.worst_gain(at, one, other, least)).sum();
            each(own, rival, Correction::Doubt, (recorded(rival) - own_loss - worst).clamp(0.0, MOST_DOUBT));
        }
    }
}
