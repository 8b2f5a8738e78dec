//! One side of a comparison in one stream: wealth for the correction, or for the source against it.

use crate::Horizon;
use crate::engine::{Persist, Place, Strand, Visitor};
use crate::ledger::{Account, Book, LogAccount, Standing};
use crate::simd::{Lanes, Real, clear, math};

/// With overlap a likelihood ratio counts for at most `e` to this power, which an [`Account`] can take.
const MOST_LOG_RATIO: f64 = 13.0;

enum Purse<L: Lanes> {
    /// One step ahead: the product of the likelihood ratios `L`.
    Exact(LogAccount<L>),
    /// With overlap: each row stakes its allowance `r` of the cash and pays back `r L`.
    Shared(Box<(Account<L>, Book<L>)>),
}

/// What the sides of a stream have in common over a strand.
pub(super) struct Round<'a, L: Lanes> {
    pub live: &'a [L::Single],
    pub allowance: &'a [L::Single],
    /// Working space.
    pub wealth: &'a mut [L::Double],
}

pub(super) struct Side<L: Lanes> {
    /// 1 to confirm and -1 to refute.
    sign: f64,
    weight: f64,
    safe_share: f64,
    purse: Purse<L>,
    standing: Standing<L>,
}

impl<L: Lanes> Side<L> {
    pub fn new(lanes: L, sign: f64, weight: f64, horizon: Horizon) -> Self {
        let purse = match horizon {
            Horizon(1) => Purse::Exact(LogAccount::new(lanes)),
            _ => Purse::Shared(Box::new((Account::new(lanes, horizon.into()), Book::new(lanes, horizon.into())))),
        };
        let safe_share = horizon.safe_share();
        Self { sign, weight, safe_share, purse, standing: Standing::new(lanes, weight * safe_share) }
    }

    /// Settles a strand as the only side there is to total, and writes the log of wealth after each step.
    pub fn settle_in_logs(&mut self, lanes: L, log_ratios: &[L::Double], out: &mut [L::Double]) {
        let Purse::Exact(account) = &mut self.purse else { unreachable!("logs are watched only one step ahead") };
        account.settle(lanes, log_ratios, self.sign, out);
    }

    /// Settles a strand, and adds its weighted wealth to `total` at every step of the tile.
    pub fn settle(
        &mut self,
        strand: &Strand<L>,
        log_ratios: &[L::Double],
        round: &mut Round<L>,
        total: &mut [L::Double],
    ) {
        let (lanes, sign, wealth) = (strand.lanes, self.sign, &mut round.wealth[..strand.len]);
        match &mut self.purse {
            Purse::Exact(account) => {
                account.settle(lanes, log_ratios, sign, wealth);
                LogAccount::to_totals(lanes, self.weight, wealth);
            }
            Purse::Shared(shared) => {
                let ((account, book), allowance) = (&mut **shared, round.allowance);
                book.open(strand);
                account.settle(
                    strand,
                    self.safe_share,
                    book,
                    #[inline(always)]
                    move |step: usize, _| {
                        let log_ratio = (log_ratios[step] * sign).min(lanes.double(MOST_LOG_RATIO));
                        (allowance[step], allowance[step] * lanes.narrow(math::exp_and_m1(lanes, log_ratio).1))
                    },
                );
                clear(lanes, wealth);
                book.close(strand, round.live, self.weight, wealth);
            }
        }
        self.standing.spread(strand, round.live, wealth, total);
    }

    /// The log of its e-value, unweighted.
    pub fn log_e(&self, place: Place) -> f64 {
        match &self.purse {
            Purse::Exact(account) => account.log_wealth(place.lane),
            Purse::Shared(shared) => (shared.0.wealth(place) * self.safe_share).ln(),
        }
    }
}

impl<L: Lanes> Persist<L> for Side<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        match &mut self.purse {
            Purse::Exact(account) => account.visit(visitor),
            Purse::Shared(shared) => {
                shared.0.visit(visitor);
                shared.1.visit(visitor);
            }
        }
        self.standing.visit(visitor);
    }
}
