//! What a test says about itself, and about each feature.

use std::hint::select_unpredictable;

use super::Test;
use crate::audit::bands::BAND_CODES;
use crate::audit::dictionary::{Dictionary, Encoding};
use crate::audit::report::{BLANK, ConditionReport, FeatureReport, SumsReport, Tally, TestReport, Unfilled};
use crate::engine::Place;
use crate::ledger::Wealth;
use crate::simd::{Lanes, Real};

/// A band is named in place of a side only if the bettor has this much, and if the band is this many times as
/// surprising and has this many rows.
const LEAST_WEALTH_OF_A_BAND: f64 = 2.0;
const BAND_HANDICAP: f64 = 1.25;
const FEWEST_IN_A_BAND: u32 = 8;

/// Some rows of a test.
#[derive(Clone, Copy)]
struct Condition {
    code: f32,
    tally: Tally,
    /// The square of how far off they are in all, over their number.
    surprise: f64,
}

/// Where the reports on one test go.
struct Listing<'a, 'r> {
    unfilled: &'a mut Unfilled<'r>,
    lane: usize,
    /// How many conditions have been summed so far.
    summed: usize,
}

impl<L: Lanes> Test<L> {
    /// Writes the test's reports, adds each direction's wealth to `directions`, and returns the test's.
    pub fn report(
        &self,
        place: Place,
        dictionary: &Dictionary<L>,
        unfilled: &mut Unfilled,
        directions: &mut [Wealth],
    ) -> Wealth {
        let (lane, tally) = (place.lane, self.counter.tally(place.lane));
        let mut accounts = self.accounts.iter().map(|(weight, account)| (*weight, account.wealth(place)));
        let mut next_account = || accounts.next().expect("the constant has an account, and each category two");
        let mut categories = self.categories.iter();
        let mut listing = Listing { unfilled, lane, summed: 0 };
        self.report_sums(f32::NAN, tally, &mut listing);

        let mut total = Wealth::ZERO;
        for (direction, encoding) in [None].into_iter().chain(dictionary.encodings().map(Some)).enumerate() {
            let ((weight, wealth), worst) = match encoding {
                None => (next_account(), Condition { code: f32::NAN, tally, surprise: 0.0 }),
                Some(Encoding::Number(position)) => {
                    let (wealth, worst) = self.report_number(position - 1, place, (tally, dictionary), &mut listing);
                    ((self.feature_weight, wealth), worst)
                }
                Some(Encoding::Category(levels)) => {
                    let levels = categories.next().into_iter().flat_map(|category| category.conditions(levels, lane));
                    let wealth = (next_account().1 + next_account().1) * 0.5;
                    ((self.feature_weight, wealth), self.worst(levels, &mut listing))
                }
            };
            total = total + wealth * weight;
            let wealth = wealth * self.safe_share;
            let feature = listing.unfilled.features.next().expect("every direction has a report");
            *feature = FeatureReport { log_e: wealth.ln(), tally: worst.tally, condition: worst.code };
            // A condition that always holds, such as Saturday in weekly data, explains nothing.
            let credited = if worst.tally == tally { 0 } else { direction };
            directions[credited] = directions[credited] + wealth;
        }
        let total = accounts.fold(total, |total, (weight, wealth)| total + wealth * weight);
        let scored = self.losses.rows.lane(lane);
        *unfilled.tests.next().expect("every test has a report") = TestReport {
            evidence: self.watch.evidence(lane, total.ln()),
            tally,
            missing: self.missing.lane(lane) as u32,
            loss: if scored > 0.0 { self.losses.total.lane(lane) / scored } else { f64::NAN },
            episode: self.episode.as_ref().map(|episode| episode.report(lane)).unwrap_or_default(),
        };
        total
    }

    /// The wealth of the bettor on one of the numbers, and its worst side or band. A flag has only sides.
    fn report_number(
        &self,
        number: usize,
        place: Place,
        (all_rows, dictionary): (Tally, &Dictionary<L>),
        listing: &mut Listing,
    ) -> (Wealth, Condition) {
        let (bettors, lane) = (&self.numbers[number / L::PACKED], place.lane * L::PACKED + number % L::PACKED);
        let (wealth, [low, high]) = bettors.report(Place { lane, ..place });
        let side = self.worst([(0.0, low), (1.0, high), (BLANK, all_rows.without(low).without(high))], listing);
        let has_won = wealth > Wealth::new(LEAST_WEALTH_OF_A_BAND, 0);
        if !has_won && listing.unfilled.conditions.len() == 0 && self.totals.is_none() {
            return (wealth, side);
        }
        let band = self.worst(BAND_CODES.into_iter().zip(bettors.bands(lane)), listing);
        let is_clearer = band.surprise > BAND_HANDICAP * side.surprise && band.tally.rows >= FEWEST_IN_A_BAND;
        let is_named = has_won && is_clearer && !dictionary.scale(number, place.lane).is_of_a_flag();
        (wealth, if is_named { band } else { side })
    }

    /// The condition that is furthest off, given how many rows it has. All are written to the report if it has room.
    fn worst(&self, conditions: impl IntoIterator<Item = (f32, Tally)>, listing: &mut Listing) -> Condition {
        let mut worst = Condition { code: f32::NAN, tally: Tally::default(), surprise: -1.0 };
        for (code, tally) in conditions {
            match listing.unfilled.conditions.next() {
                Some(blank) => *blank = ConditionReport { tally, condition: code },
                None if code < 0.0 && self.totals.is_none() => break,
                None => {}
            }
            let excess = match self.report_sums(code, tally, listing) {
                Some(excess) => self.score.shape.fault(excess, excess),
                None => tally.excess(self.level, self.score.shape),
            };
            let surprise = if tally.rows == 0 { -1.0 } else { excess * excess / f64::from(tally.rows) };
            // Which side wins cannot be foreseen, so a branch would be slow.
            worst = select_unpredictable(surprise > worst.surprise, Condition { code, tally, surprise }, worst);
        }
        worst
    }

    /// For a measured claim: writes the sums of the next condition, and returns by how much its forecasts were too high.
    #[inline]
    fn report_sums(&self, condition: f32, tally: Tally, listing: &mut Listing) -> Option<f64> {
        let [expected, observed] = self.totals.as_ref()?.sums(listing.summed, listing.lane);
        listing.summed += 1;
        *listing.unfilled.sums.next()? = SumsReport { expected, observed, rows: tally.rows, condition };
        Some(expected - observed)
    }
}
