//! The contest of a whole fleet. It is played as one series, whose steps are the fleet's dates.

use bytemuck::Zeroable;
use serde::{Deserialize, Serialize};

use super::contest::{Contest, Question, Terms};
use super::report::{ModelReport, PairReport};
use super::{Options, survey};
use crate::error::require;
use crate::{DateSums, Error, Evidence, saved};

/// One fleet's bets and evidence. Each method must be given the options that it was made with.
///
/// Saved states hold its fields in order, and those of its parts, so a change to any needs a new state format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FleetContest {
    question: Question,
    contest: Contest,
    /// The rows that two models or more have had.
    rows: u64,
}

impl FleetContest {
    /// A fleet with no evidence, which notes when any model is first shown to be beaten.
    pub fn new(options: &Options) -> Self {
        Self::asking(options, Question::AnyBeaten)
    }

    pub(crate) fn asking(options: &Options, question: Question) -> Self {
        Self { question, contest: Contest::new(options), rows: 0 }
    }

    /// Takes the sums of fleet `number` out of a survey, and plays its next `dates`.
    pub fn update(&mut self, options: &Options, (sums, number): (&mut DateSums, usize), dates: &[i64]) {
        let terms = Terms::new(options, self.question);
        let mut cohorts = sums.take_with_origin(number, survey::ORIGIN).into_iter().peekable();
        self.contest.standings.admit(options.models.len());
        for &date in dates {
            let up_to_date = std::iter::from_fn(|| cohorts.next_if(|(cohort, _)| cohort.time <= date));
            let of_date = up_to_date.filter(|(cohort, _)| cohort.time == date);
            let streams: Vec<_> = of_date.map(|(cohort, sums)| (cohort.stream, sums)).collect();
            let step = survey::step_of(options, &streams);
            self.rows += step.rows as u64;
            self.contest.advance(
                &terms,
                step,
                || date,
                |standings| {
                    streams.iter().for_each(|(_, sums)| survey::enter(sums, standings));
                },
            );
        }
    }

    /// The evidence that some model is beaten. For a comparison it is that for the challenger, and then the champion.
    pub fn evidence(&self, options: &Options) -> [Evidence; 2] {
        self.contest.evidence(&Terms::new(options, self.question))
    }

    /// How many rows have taken part.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// How many periods have ended.
    pub fn periods(&self) -> u64 {
        self.contest.periods.count as u64
    }

    /// In how many of those one model surely had a lower loss than its rival, if there are two such models.
    pub fn wins(&self, own: usize, rival: usize) -> Option<u64> {
        let standings = &self.contest.standings;
        (own != rival && own.max(rival) < standings.models.len()).then(|| standings.side(own, rival).wins as u64)
    }

    /// A report on each model, and on each model and rival in turn.
    pub fn reports(&self, options: &Options) -> (Vec<ModelReport>, Vec<PairReport>) {
        let (terms, count) = (Terms::new(options, self.question), options.models.len());
        let (mut models, mut pairs) = (vec![ModelReport::zeroed(); count], vec![PairReport::zeroed(); count * count]);
        let bets = self.contest.bets(&terms);
        bets.report_models(&self.contest.standings, options.alpha, &mut models);
        bets.report_pairs(&self.contest.standings, &mut pairs);
        (models, pairs)
    }

    /// Its state, to be saved.
    pub fn to_bytes(&self) -> Vec<u8> {
        saved::to_bytes(self)
    }

    /// The fleet that [`to_bytes`](Self::to_bytes) saved. Models may since have been added at the end of the options.
    pub fn from_bytes(options: &Options, bytes: &[u8]) -> Result<Self, Error> {
        let mut fleet: Self = saved::from_bytes("fleet", bytes)?;
        let models = options.models.len();
        require!(fleet.contest.standings.models.len() <= models, "the saved fleet has more models than the options");
        fleet.contest.standings.admit(models);
        Ok(fleet)
    }
}
