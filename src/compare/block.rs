//! The comparison as a rule for the engine. All horizons and quantiles of a series share its accounts.

use super::report::{self, SeriesReport, Usually};
use super::scale::Scale;
use super::side::{self, Side};
use super::stream::{self, Stream};
use super::{Comparison, survey};
use crate::engine::{Block, FleetDates, Persist, Place, Rule, Span, Tile, Visitor, add_counts};
use crate::panel::{Calendar, DateSums};
use crate::rank::{Contests, Question};
use crate::simd::Lanes;
use crate::{Error, Evidence, Panel};

pub(crate) struct Series<L: Lanes> {
    streams: Vec<Stream<L>>,
    scale: Scale<L>,
    /// The challenger's and the champion's.
    sides: [Side<L>; 2],
    /// The bets on periods.
    contests: Option<Contests<L>>,
    fleet_dates: FleetDates<L>,
    date_sums: DateSums,
    scratches: (stream::Scratch<L>, side::Scratch<L>),
}

impl Rule for Comparison {
    type Block<L: Lanes> = Series<L>;

    fn block<L: Lanes>(&self, lanes: L) -> Series<L> {
        let options = &self.options;
        Series {
            streams: options.horizons.iter().map(|&horizon| Stream::new(lanes, options, horizon)).collect(),
            scale: Scale::new(lanes),
            sides: [0, 1].map(|number| Side::new(lanes, number, options.alpha)),
            contests: self.rivals.as_ref().map(|rivals| Contests::new(lanes, rivals, Question::WhichOfTwo)),
            fleet_dates: FleetDates::new(lanes, &options.horizons),
            date_sums: DateSums::default(),
            scratches: (stream::Scratch::new(lanes, options), side::Scratch::new(lanes, options.horizons.len())),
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
        report::words(self.streams() * self.options.pairs.len())
    }
}

impl<L: Lanes> Block<Comparison, L> for Series<L> {
    fn advance(&mut self, rule: &Comparison, tile: &mut Tile<L>) -> Result<(), Error> {
        let (options, survey) = (&rule.options, tile.calendar().filter(Calendar::is_survey));
        self.fleet_dates.open(tile);
        for (number, stream) in self.streams.iter_mut().enumerate() {
            let strand = stream.read(options, tile, number, &mut self.scratches.0)?;
            if let Some(calendar) = &survey {
                self.fleet_dates.locate(calendar, &strand, stream.horizon.0);
                survey::add(&mut self.date_sums, (calendar, number), stream, &self.fleet_dates, &self.scratches.0.live);
            }
        }
        if survey.is_none() {
            self.scale.advance(tile, &self.streams);
            for side in &mut self.sides {
                side.advance(options, tile, &self.streams, &self.scale.rounds, &mut self.scratches.1);
            }
        }
        match (&mut self.contests, &rule.rivals, survey) {
            (Some(contests), Some(rivals), Some(calendar)) => {
                contests.survey(rivals, (tile, &calendar), &mut self.fleet_dates, &mut self.date_sums)
            }
            (Some(contests), Some(rivals), None) => contests.advance(rivals, tile),
            _ => Ok(()),
        }
    }

    fn finish(&mut self, panel: &Panel) {
        panel.calendar.iter().for_each(|calendar| calendar.hand_in(&mut self.date_sums));
    }

    fn report(&mut self, rule: &Comparison, Place { lane, .. }: Place, span: Span, report: &mut [u64]) {
        let (series, unfilled) = report::split(report);
        let [evidence, for_champion] = self.sides.each_ref().map(|side| side.evidence(lane, &rule.options));
        let counts = add_counts(self.streams.iter().map(|stream| stream.counts(lane, rule.options.missing)));
        *series = SeriesReport {
            evidence,
            for_champion,
            span,
            counts,
            stakes: self.scale.stakes(lane),
            usually: self.usually(lane),
        };
        let losses = self.streams.iter().flat_map(|stream| stream.losses(lane));
        unfilled.iter_mut().zip(losses).for_each(|(blank, losses)| *blank = losses);
    }
}

impl<L: Lanes> Series<L> {
    fn usually(&self, lane: usize) -> [Usually; 2] {
        let Some(contests) = &self.contests else {
            return [Usually { evidence: Evidence::new(0.0, 0.0, i64::MIN), periods: 0, wins: 0 }; 2];
        };
        let evidence = contests.evidence(lane);
        [0, 1].map(|side| Usually {
            evidence: evidence[side],
            periods: contests.periods(lane),
            wins: contests.wins(lane, 1 - side, side),
        })
    }
}

impl<L: Lanes> Persist<L> for Series<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.streams.visit(visitor);
        self.scale.visit(visitor);
        self.sides.visit(visitor);
        self.fleet_dates.visit(visitor);
        if visitor.format() >= 3 {
            self.contests.as_mut_slice().visit(visitor);
        }
    }
}
