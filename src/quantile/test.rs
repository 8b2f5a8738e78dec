//! One test: a quantile at a horizon, with its bettors and their accounts.

use std::slice::IterMut;

use super::Options;
use super::desk::Desk;
use super::dictionary::{Dictionary, Encoding};
use super::report::{Blanks, ConditionReport, FeatureReport, Tally, TestReport};
use super::score::{Score, Shape};
use super::single::{Category, Constant, Number, Reserve};
use super::skeptic::Shares;
use super::tally::Counter;
use super::tally::Hits;
use crate::engine::{Persist, Place, Strand, Visitor};
use crate::ledger::{Account, Book, Horizon, Watch, Wealth};
use crate::simd::{Lanes, kernel};

/// The share of a test that follows its fleet, if asked to.
const POOLED_SHARE: f64 = 0.6;

/// The constant's share of what is bet on one direction at a time: a fifth, unless an equal split gives it more.
pub(super) fn constant_share(features: usize) -> f64 {
    (1.0 / (1 + features) as f64).max(0.2)
}

enum Single<L: Lanes> {
    Number(Box<Number<L>>),
    Category(Category<L>),
}

impl<L: Lanes> Single<L> {
    fn accounts(&self) -> usize {
        if let Self::Number(_) = self { 1 } else { 2 }
    }
}

/// What the quantiles of a group have in common over a strand.
pub(super) struct Common<'a, L: Lanes> {
    pub dictionary: &'a Dictionary<L>,
    pub bettors: &'a mut Shares<L>,
    /// 1 where any quantile of the stream has a bet.
    pub live: &'a [L::Single],
    pub allowance: &'a [L::Single],
    /// Each test's weight in its series.
    pub weight: f64,
}

pub(super) struct Test<L: Lanes> {
    level: f64,
    safe_share: f64,
    pub score: Score<L>,
    counter: Counter<L>,
    reserve: Reserve<L>,
    constant: Constant<L>,
    singles: Vec<Single<L>>,
    /// With their weights, which sum to the safe share: the constant's, each feature's, the skeptic's, the pooled.
    accounts: Vec<(f64, Account<L>)>,
    book: Book<L>,
    watch: Watch<L>,
}

impl<L: Lanes> Test<L> {
    pub fn new(
        lanes: L,
        options: &Options,
        level: f64,
        horizon: Horizon,
        dictionary: &Dictionary<L>,
        bettors: &Shares<L>,
    ) -> Self {
        let single = |encoding: &Encoding<L>| match encoding {
            Encoding::Number(position, _) => Single::Number(Box::new(Number::new(lanes, *position))),
            Encoding::Category(levels) => Single::Category(Category::new(lanes, levels)),
        };
        let singles: Vec<_> = dictionary.encodings().map(single).collect();
        let rest = bettors.iter().fold(1.0, |rest, (share, _)| rest - share);
        let constant = rest * constant_share(singles.len());
        let mut shares = vec![constant];
        for accounts in singles.iter().map(Single::accounts) {
            shares.extend(vec![(rest - constant) / (singles.len() * accounts) as f64; accounts]);
        }
        shares.extend(bettors.iter().map(|(share, _)| share));
        if options.pool {
            shares.iter_mut().for_each(|share| *share *= 1.0 - POOLED_SHARE);
            shares.push(POOLED_SHARE);
        }
        let safe_share = horizon.safe_share();
        Self {
            level,
            safe_share,
            score: Score::new(lanes, Shape::of_quantile(level, options.tolerance), horizon),
            counter: Counter::new(lanes),
            reserve: Reserve::new(lanes),
            constant: Constant::new(lanes),
            singles,
            accounts: shares.iter().map(|share| (share * safe_share, Account::new(lanes, horizon))).collect(),
            book: Book::new(lanes, horizon),
            watch: Watch::new(lanes, options.alpha),
        }
    }

    /// Bets on a strand that has been settled into the score. This is number `index` in its group.
    pub fn play(
        &mut self,
        strand: &Strand<L>,
        desk: &mut Desk<L>,
        common: &mut Common<L>,
        index: usize,
        hits: &[Hits<L::Single>],
        pooled: Option<&[L::Single]>,
    ) {
        let Self { score, reserve, book, .. } = self;
        let (lanes, steps, vectors) = (strand.lanes, strand.len, &common.dictionary.vectors);
        let [bets, more_bets] = desk.bets.each_mut().map(|bets| &mut bets[..steps]);
        book.open(strand);
        let mut accounts = self.accounts.iter_mut();
        let mut settle = |bets: &[L::Single]| {
            let (weight, account) = accounts.next().expect("every bettor has an account");
            score.wager(lanes, bets, common.allowance, &mut desk.wagers);
            account.settle(strand, &desk.wagers, *weight, book);
        };

        reserve.plan(lanes, score, steps);
        self.constant.bet(lanes, score, reserve, bets);
        settle(bets);
        for (single, encoding) in self.singles.iter_mut().zip(common.dictionary.encodings()) {
            match (single, encoding) {
                (Single::Number(number), _) => {
                    number.count(lanes, vectors, hits);
                    number.bet(lanes, vectors, score, reserve, [bets, more_bets]);
                }
                (Single::Category(category), Encoding::Category(levels)) => {
                    category.count(lanes, levels, hits);
                    category.bet(lanes, levels, score, reserve, [more_bets, bets]);
                    settle(more_bets);
                }
                _ => unreachable!("bettors are made from the encodings"),
            }
            settle(bets);
        }
        for (_, bettor) in common.bettors.iter_mut() {
            bettor.bet(lanes, index, vectors, score, bets);
            settle(bets);
        }
        pooled.into_iter().for_each(settle);

        let wealth = book.close(strand, common.live, common.weight, &mut desk.total);
        self.watch.observe(lanes, wealth, |lane, step| strand.time(lane, step));
        kernel!(lanes, {
            let mut all = Hits::none(lanes.single(0.0));
            for hits in hits {
                all.add(*hits);
            }
            self.counter.add(lanes, all);
        })
    }

    /// Writes the test's reports, adds each direction's wealth to `directions`, and returns the test's.
    pub fn report(
        &self,
        place: Place,
        dictionary: &Dictionary<L>,
        Blanks { tests, features, conditions }: &mut Blanks,
        directions: &mut [Wealth],
    ) -> Wealth {
        let (lane, mut total) = (place.lane, Wealth::ZERO);
        let mut accounts = self.accounts.iter().map(|(weight, account)| {
            let wealth = account.wealth(place);
            total = total + wealth * *weight;
            wealth
        });
        let tally = self.counter.tally(lane);
        let singles = self.singles.iter().zip(dictionary.encodings()).map(|pair| match pair {
            (Single::Category(category), Encoding::Category(levels)) => {
                (2, self.worst(category.conditions(levels, lane), conditions))
            }
            (Single::Number(number), _) => (1, self.worst(number.conditions(lane), conditions)),
            _ => unreachable!("bettors are made from the encodings"),
        });
        let parts = [(1, (f32::NAN, tally))].into_iter().chain(singles);
        for (direction, ((count, (condition, rows)), feature)) in parts.zip(features).enumerate() {
            let wealth = accounts.by_ref().take(count).sum::<Wealth>() * (self.safe_share / count as f64);
            *feature = FeatureReport { log_e: wealth.ln(), tally: rows, condition };
            // A condition that always holds, such as Saturday in weekly data, explains nothing.
            let credited = if rows == tally { 0 } else { direction };
            directions[credited] = directions[credited] + wealth;
        }
        accounts.for_each(drop);
        let test = tests.next().expect("every test has a report");
        *test = TestReport { evidence: self.watch.evidence(lane, total.ln()), tally, padding: 0 };
        total
    }

    /// The condition whose hit rate is furthest off. All are written to `blanks`, if the report has room for them.
    fn worst(
        &self,
        conditions: impl IntoIterator<Item = (f32, Tally)>,
        blanks: &mut IterMut<ConditionReport>,
    ) -> (f32, Tally) {
        let (mut worst, mut most) = ((f32::NAN, Tally::default()), -1.0);
        for (condition, tally) in conditions {
            match blanks.next() {
                Some(blank) => *blank = ConditionReport { tally, condition },
                None if condition < 0.0 => break,
                None => {}
            }
            if tally.surprise(self.level) > most {
                (worst, most) = ((condition, tally), tally.surprise(self.level));
            }
        }
        worst
    }
}

impl<L: Lanes> Persist<L> for Test<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.score.visit(visitor);
        self.counter.visit(visitor);
        self.reserve.visit(visitor);
        self.constant.visit(visitor);
        for single in &mut self.singles {
            match single {
                Single::Number(number) => number.visit(visitor),
                Single::Category(category) => category.visit(visitor),
            }
        }
        self.accounts.iter_mut().for_each(|(_, account)| account.visit(visitor));
        self.book.visit(visitor);
        self.watch.visit(visitor);
    }
}
