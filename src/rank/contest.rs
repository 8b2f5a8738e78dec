//! The bets on the periods of one series, or of one fleet.

use serde::{Deserialize, Serialize};

use super::Options;
use super::periods::{Pace, Periods, Step};
use super::standings::Standings;
use super::verdict::Bets;
use crate::Evidence;

/// Which evidence is watched for the time at which it first decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Question {
    /// None, which saves much time among many models.
    Unwatched,
    /// Whether the second model beats the first, and whether the first beats the second.
    WhichOfTwo,
    /// Whether any model is beaten.
    AnyBeaten,
}

/// What all contests under the same options share.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    question: Question,
    pace: Pace,
    alpha: f64,
    /// For when no bet is open, and for when one may be.
    bets: [Bets; 2],
}

impl Terms {
    pub fn new(options: &Options, question: Question) -> Self {
        Self { question, pace: Pace::of(options), alpha: options.alpha, bets: [false, true].map(Bets::new) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Contest {
    pub periods: Periods,
    pub standings: Standings,
    /// For each answer to the question: the most evidence that it has had, and when that first decided.
    pub peaks: [f64; 2],
    pub crossed_at: [i64; 2],
}

impl Contest {
    pub fn new(options: &Options) -> Self {
        Self {
            periods: Periods::new(options),
            standings: Standings::new(options.models.len()),
            peaks: [1.0; 2],
            crossed_at: [i64::MIN; 2],
        }
    }

    /// Plays one step, whose losses `add` puts in the standings.
    #[inline]
    pub fn advance(&mut self, terms: &Terms, step: Step, time: impl Fn() -> i64, add: impl FnOnce(&mut Standings)) {
        if self.periods.ends_before(terms.pace, step) {
            self.end_period(terms, time());
        }
        self.periods.add(step);
        add(&mut self.standings);
        if self.periods.ends_now(terms.pace) {
            self.end_period(terms, time());
        }
    }

    fn end_period(&mut self, terms: &Terms, time: i64) {
        self.standings.settle(self.periods.close(terms.pace));
        for (answer, evidence) in self.answers(terms, terms.question).into_iter().enumerate() {
            self.peaks[answer] = self.peaks[answer].max(evidence);
            if self.crossed_at[answer] == i64::MIN && evidence >= terms.alpha.recip() {
                self.crossed_at[answer] = time;
            }
        }
    }

    pub fn bets<'t>(&self, terms: &'t Terms) -> &'t Bets {
        &terms.bets[usize::from(self.periods.may_be_open())]
    }

    /// The evidence now for each answer to a question.
    fn answers(&self, terms: &Terms, question: Question) -> [f64; 2] {
        let (bets, standings) = (self.bets(terms), &self.standings);
        match question {
            Question::Unwatched => [0.0; 2],
            Question::WhichOfTwo => [bets.evidence(standings, 1, 0), bets.evidence(standings, 0, 1)],
            Question::AnyBeaten => [bets.against_each(standings).into_iter().fold(0.0, f64::max), 0.0],
        }
    }

    /// Where each answer to its question stands.
    pub fn evidence(&self, terms: &Terms) -> [Evidence; 2] {
        let now = self.answers(terms, terms.question);
        [0, 1].map(|answer| {
            let [log_e, log_peak] = [now[answer], self.peaks[answer].max(now[answer])].map(libm::log);
            Evidence::new(log_e, log_peak, self.crossed_at[answer])
        })
    }

    /// All but the peaks and their times.
    pub fn words(&mut self) -> impl Iterator<Item = &mut f64> {
        self.periods.words().chain(self.standings.words())
    }
}
