//! One test: a claim at a horizon, with its bettors and their accounts.

mod reporting;

use super::claim::{Claim, Losses, Spec};
use super::damping::Damping;
use super::dictionary::Dictionary;
use super::episode::Episode;
use super::measured::Totals;
use super::score::Score;
use super::scratch::Scratch;
use super::single::{Category, Constant, Numbers, Reserve};
use super::skeptic::Shares;
use super::tally::Counter;
use super::tally::Hits;
use super::{Forecast, Options};
use crate::engine::{Delay, Persist, Strand, Visitor, visit_bundle};
use crate::ledger::{Account, Book, Watch};
use crate::simd::{Bundle, Lanes, Real, kernel};

/// The share of a test that follows its fleet, if asked to.
const POOLED_SHARE: f64 = 0.6;
/// The share of each of a claim's standing bets, in a portfolio.
const STANDING_SHARE: f64 = 0.03;

/// The constant's share of what is bet on one direction at a time: a fifth, unless an equal split gives it more.
pub(super) fn constant_share(features: usize) -> f64 {
    (1.0 / (1 + features) as f64).max(0.2)
}

/// What the claims of a group have in common over a strand.
pub(super) struct Common<'a, L: Lanes> {
    pub dictionary: &'a Dictionary<L>,
    pub bettors: &'a mut Shares<L>,
    /// 1 where any claim of the stream has a bet.
    pub live: &'a [L::Single],
    pub allowance: &'a [L::Single],
    /// Each test's weight in its series.
    pub weight: f64,
}

pub(super) struct Test<L: Lanes> {
    level: f64,
    safe_share: f64,
    pub claim: Box<dyn Claim<L>>,
    pub score: Score<L>,
    pub losses: Losses<L>,
    /// For a measured claim.
    pub totals: Option<Totals<L>>,
    standing_bets: &'static [f32],
    counter: Counter<L>,
    /// For a counted claim.
    episode: Option<Episode<L>>,
    /// Rows whose missing outcome settled as a tie. The counter has the others.
    missing: L::Double,
    reserve: Reserve<L>,
    damping: Option<Damping<L>>,
    constant: Constant<L>,
    numbers: Vec<Numbers<L::Full>>,
    categories: Vec<Category<L>>,
    /// The weight of each feature.
    feature_weight: f64,
    /// With their weights: the constant's, two for each category, the skeptic's, the pooled and the standing
    /// bets'. With those of the numbers, the weights sum to the safe share.
    accounts: Vec<(f64, Account<L>)>,
    book: Book<L>,
    watch: Watch<L>,
}

impl<L: Lanes> Test<L> {
    pub fn new(
        lanes: L,
        options: &Options,
        (forecast, spec): (Forecast, Spec),
        delay: Delay,
        dictionary: &Dictionary<L>,
        bettors: &Shares<L>,
    ) -> Self {
        let categories: Vec<_> = dictionary.categories().map(|levels| Category::new(lanes, levels)).collect();
        let (features, rest) = (options.features.len(), bettors.iter().fold(1.0, |rest, (share, _)| rest - share));
        let constant = rest * constant_share(features);
        let mut each = (rest - constant) / features.max(1) as f64;
        let mut shares = [vec![constant], vec![each / 2.0; 2 * categories.len()]].concat();
        shares.extend(bettors.iter().map(|(share, _)| share));
        if options.pool {
            shares.iter_mut().chain([&mut each]).for_each(|share| *share *= 1.0 - POOLED_SHARE);
            shares.push(POOLED_SHARE);
        }
        let standing_bets = if options.skeptic.is_portfolio() { spec.standing_bets } else { &[] };
        let left = 1.0 - STANDING_SHARE * standing_bets.len() as f64;
        shares.iter_mut().chain([&mut each]).for_each(|share| *share *= left);
        shares.extend(standing_bets.iter().map(|_| STANDING_SHARE));
        let safe_share = delay.horizon.safe_share();
        Self {
            level: spec.level,
            safe_share,
            claim: forecast.claim(lanes, delay),
            score: Score::new(lanes, spec.shape, delay),
            losses: Losses { total: lanes.double(0.0), rows: lanes.double(0.0) },
            totals: (!spec.is_counted).then(|| Totals::new(lanes, options)),
            standing_bets,
            counter: Counter::new(lanes),
            episode: spec.is_counted.then(|| Episode::new(lanes, spec.shape)),
            missing: lanes.double(0.0),
            reserve: Reserve::new(lanes),
            damping: Damping::if_needed(lanes, options, delay.horizon),
            constant: Constant::new(lanes),
            numbers: Bundle::all::<L>(features - categories.len())
                .map(|bundle| Numbers::new(lanes.full(), bundle, delay))
                .collect(),
            categories,
            feature_weight: each * safe_share,
            accounts: shares.iter().map(|share| (share * safe_share, Account::new(lanes, delay))).collect(),
            book: Book::new(lanes, delay),
            watch: Watch::new(lanes, options.alpha),
        }
    }

    /// Bets on a strand that has been settled into the score. This is number `index` in its group.
    pub fn play(
        &mut self,
        strand: &Strand<L>,
        scratch: &mut Scratch<L>,
        common: &mut Common<L>,
        index: usize,
        hits: &[Hits<L::Single>],
        pooled: Option<&mut [L::Single]>,
    ) {
        let Self { score, reserve, damping, book, .. } = self;
        let (lanes, steps, vectors) = (strand.lanes, strand.len, &common.dictionary.vectors);
        let [bets, more_bets] = scratch.bets.each_mut().map(|bets| &mut bets[..steps]);
        book.open(strand);
        reserve.plan(lanes, score, steps);
        damping.iter_mut().for_each(|damping| damping.plan(lanes, score, common.allowance));
        for numbers in &mut self.numbers {
            let bets = &mut scratch.bundled_bets[..steps];
            numbers.bet(lanes, vectors, (score, hits), reserve, (bets, &mut scratch.work));
            damping.iter().for_each(|damping| damping.shrink_bundle(lanes, bets));
            numbers.settle(strand, (score, common.allowance), bets, self.feature_weight, book);
        }
        let mut accounts = self.accounts.iter_mut();
        let mut settle = |bets: &mut [L::Single]| {
            damping.iter().for_each(|damping| damping.shrink(lanes, bets));
            let (weight, account) = accounts.next().expect("every bettor has an account");
            score.settle(strand, bets, common.allowance, (*weight, account), book);
        };
        self.constant.bet(lanes, score, reserve, bets);
        settle(bets);
        for (category, levels) in self.categories.iter_mut().zip(common.dictionary.categories()) {
            category.count(lanes, levels, hits);
            category.bet(lanes, levels, score, reserve, [more_bets, bets]);
            settle(more_bets);
            settle(bets);
        }
        for (_, bettor) in common.bettors.iter_mut() {
            bettor.bet(lanes, index, vectors, score, bets);
            settle(bets);
        }
        pooled.into_iter().for_each(&mut settle);
        for &bet in self.standing_bets {
            bets.fill(lanes.single(bet));
            settle(bets);
        }

        let wealth = book.close(strand, common.live, common.weight, &mut scratch.total);
        self.watch.observe(lanes, wealth, |lane, step| strand.time(lane, step));
        self.episode.iter_mut().for_each(|episode| episode.advance(strand, score));
        kernel!(lanes, {
            let mut all = Hits::none(lanes.single(0.0));
            for hits in hits {
                all.add(*hits);
            }
            self.counter.add(lanes, all);
        })
    }

    pub fn count_missing(&mut self, lanes: L, outcomes: &[L::Double], forecasts: &[L::Double]) {
        kernel!(lanes, {
            let mut count = lanes.single(0.0);
            for (outcome, forecast) in outcomes.iter().zip(forecasts) {
                count = count + lanes.indicator(forecast.known() & !outcome.known());
            }
            self.missing = self.missing + lanes.widen(count);
        })
    }
}

impl<L: Lanes> Persist<L> for Test<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        self.score.visit(visitor);
        self.counter.visit(visitor);
        self.reserve.visit(visitor);
        self.constant.visit(visitor);
        self.numbers.iter_mut().for_each(|numbers| visit_bundle(numbers.bundle, numbers, visitor));
        self.categories.visit(visitor);
        self.accounts.iter_mut().for_each(|(_, account)| account.visit(visitor));
        self.book.visit(visitor);
        self.watch.visit(visitor);
        self.damping.as_mut_slice().visit(visitor);
        if visitor.format() >= 3 {
            visitor.count(&mut self.missing);
            visitor.double(&mut self.losses.total);
            visitor.count(&mut self.losses.rows);
            self.claim.visit(visitor);
            self.episode.as_mut_slice().visit(visitor);
            self.totals.as_mut_slice().visit(visitor);
        }
    }
}
