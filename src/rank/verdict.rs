//! From periods won to evidence, and from that to the contenders. With `periods.rs`, this is what validity rests on.

use super::report::{ModelReport, PairReport};
use super::standings::Standings;

/// The share of each account that is staked on a period, and the account's weight. A backtest has few periods, in which
/// only a bold stake can win enough.
const STAKES: [(f64, f64); 4] = [(0.15, 0.1), (0.3, 0.15), (0.5, 0.3), (0.75, 0.45)];
/// Evidence is understated beyond e to this power, where sums of it might overflow.
const MOST_LOG: f64 = 600.0;
/// A loss of 0 counts as this many times less than any other, so that it has a log.
const MOST_RATIO: f64 = 1e12;

/// By stake: the logs of what a win pays, of what a loss pays, and of the share of wealth that counts as evidence.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bets([[f64; 3]; STAKES.len()]);

impl Bets {
    /// Open bets may yet be lost, but they leave at least `1 - e^(stake - 1)` of an account.
    pub fn new(may_be_open: bool) -> Self {
        Self(STAKES.map(|(stake, weight)| {
            let safe = if may_be_open { -libm::expm1(stake - 1.0) } else { 1.0 };
            [1.0 + stake, 1.0 - stake, safe * weight].map(libm::log)
        }))
    }

    /// The evidence that one model usually has a lower loss than its rival. It is 0 unless its total loss is lower too.
    pub fn evidence(&self, standings: &Standings, own: usize, rival: usize) -> f64 {
        if !standings.is_ahead(own, rival) {
            return 0.0;
        }
        let side = standings.side(own, rival);
        self.0
            .iter()
            .map(|[win, loss, weight]| libm::exp((side.won * win + side.lost * loss + weight).min(MOST_LOG)))
            .sum()
    }

    /// For each model: the evidence that it is beaten, after closed testing.
    ///
    /// That is the least mean, over any set of models that has it, of their mean evidence from all their rivals.
    pub fn against_each(&self, standings: &Standings) -> Vec<f64> {
        let count = standings.models.len();
        let against = |own: usize| {
            let rivals = (0..count).filter(|&rival| rival != own);
            rivals.map(|rival| self.evidence(standings, rival, own)).sum::<f64>() / (count - 1).max(1) as f64
        };
        let evidence: Vec<f64> = (0..count).map(against).collect();
        let mut weakest_first = evidence.clone();
        weakest_first.sort_by(f64::total_cmp);
        let closed = |&own: &f64| {
            let (mut total, mut least) = (own, own);
            for (others, weaker) in weakest_first.iter().take_while(|&&other| other < own).enumerate() {
                total += weaker;
                least = least.min(total / (others + 2) as f64);
            }
            least
        };
        evidence.iter().map(closed).collect()
    }

    pub fn report_models(&self, standings: &Standings, alpha: f64, reports: &mut [ModelReport]) {
        let scores = log_relative_losses(standings);
        for (own, (report, evidence)) in reports.iter_mut().zip(self.against_each(standings)).enumerate() {
            let model = &standings.models[own];
            *report = ModelReport {
                loss: model.past_loss + model.open_loss,
                log_relative_loss: if model.rows > 0.0 { scores[own] } else { f64::NAN },
                log_e: libm::log(evidence),
                rows: model.rows as u32,
                is_contender: u32::from(evidence < alpha.recip()),
            };
        }
    }

    /// Fills a report for each model and each rival in turn, if there is room.
    pub fn report_pairs(&self, standings: &Standings, reports: &mut [PairReport]) {
        let count = standings.models.len();
        for (index, report) in reports.iter_mut().enumerate() {
            let (own, rival) = (index / count, index % count);
            *report = if own == rival {
                PairReport { log_e: f64::NEG_INFINITY, loss: 0.0, wins: 0 }
            } else {
                PairReport {
                    log_e: libm::log(self.evidence(standings, own, rival)),
                    loss: standings.loss_beside(own, rival),
                    wins: standings.side(own, rival).wins as u64,
                }
            };
        }
    }
}

/// For each model: the mean log ratio of its loss to that of each model, itself included, on the rows that both have.
fn log_relative_losses(standings: &Standings) -> Vec<f64> {
    let count = standings.models.len();
    let mut sums = vec![(0.0, 1.0); count];
    for later in 0..count {
        for earlier in 0..later {
            let ratio = standings.loss_beside(earlier, later) / standings.loss_beside(later, earlier);
            if !ratio.is_nan() {
                let log_ratio = libm::log(ratio.clamp(MOST_RATIO.recip(), MOST_RATIO));
                sums[earlier] = (sums[earlier].0 + log_ratio, sums[earlier].1 + 1.0);
                sums[later] = (sums[later].0 - log_ratio, sums[later].1 + 1.0);
            }
        }
    }
    sums.into_iter().map(|(total, models)| total / models).collect()
}
