//! The ranking as a rule for the engine.

use super::report::{self, SeriesReport};
use super::{Contests, Question, Ranking};
use crate::compare::RowCounts;
use crate::engine::{Block, FleetDates, Persist, Place, Rule, Span, Tile, Visitor};
use crate::panel::{Calendar, DateSums};
use crate::simd::{Lanes, Real};
use crate::{Error, Evidence, Panel};

pub(crate) struct Series<L: Lanes> {
    contests: Contests<L>,
    fleet_dates: FleetDates<L>,
    date_sums: DateSums,
}

impl Rule for Ranking {
    type Block<L: Lanes> = Series<L>;

    fn block<L: Lanes>(&self, lanes: L) -> Series<L> {
        Series {
            contests: Contests::new(lanes, &self.options, Question::Unwatched),
            fleet_dates: FleetDates::new(lanes, &self.options.horizons),
            date_sums: DateSums::default(),
        }
    }

    fn columns(&self) -> usize {
        self.options.columns()
    }

    fn outcome(&self) -> usize {
        self.options.outcome
    }

    fn streams(&self) -> usize {
        self.options.horizons.len()
    }

    fn footprint(&self) -> usize {
        self.options.footprint()
    }

    fn report_words(&self) -> usize {
        report::words(&self.options)
    }
}

impl<L: Lanes> Block<Ranking, L> for Series<L> {
    fn advance(&mut self, Ranking { options }: &Ranking, tile: &mut Tile<L>) -> Result<(), Error> {
        self.fleet_dates.open(tile);
        match tile.calendar().filter(Calendar::is_survey) {
            Some(calendar) => {
                self.contests.survey(options, (tile, &calendar), &mut self.fleet_dates, &mut self.date_sums)
            }
            None => self.contests.advance(options, tile),
        }
    }

    fn finish(&mut self, panel: &Panel) {
        panel.calendar.iter().for_each(|calendar| calendar.hand_in(&mut self.date_sums));
    }

    fn report(&mut self, Ranking { options }: &Ranking, Place { lane, .. }: Place, span: Span, report: &mut [u64]) {
        let (series, models, pairs) = report::split(report, options.models.len());
        self.contests.report(options, lane, models, pairs);
        let log_e = models.iter().map(|model| model.log_e).fold(f64::NEG_INFINITY, f64::max);
        let [rows, excluded, compared, missing_outcome, whole, censored] =
            self.contests.reader.counts.each_ref().map(|count| count.lane(lane) as u32);
        let missing_forecast = rows.saturating_sub(excluded).saturating_sub(whole);
        *series = SeriesReport {
            evidence: Evidence::new(log_e, 0.0, i64::MIN),
            span,
            counts: RowCounts { compared, excluded, missing_outcome, missing_forecast, censored, padding: 0 },
            periods: self.contests.periods(lane).into(),
        };
    }
}

impl<L: Lanes> Persist<L> for Series<L> {
    /// The models come last and nothing is a small word, so that a record can be padded for new ones.
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.fleet_dates.visit(visitor);
        visitor.doubles(&mut self.contests.reader.counts);
        self.contests.visit(visitor);
    }
}
