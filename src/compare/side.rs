//! The bets on one of the two forecasters. With `scale.rs`, this is what a comparison's validity rests on.
//!
//! A row has a share `w` of the tracks, risked `b` and kept `p`. An account of size `c` bets `λ = c / w` on it, and
//! is multiplied by `(e^(-g) (1 + g + λ (p - b)))^w`, where `g = max(0, λb - risk)`. The proof is in
//! `docs/guarantees.md`.

use super::Options;
use super::scale::Round;
use super::stream::Stream;
use crate::engine::{Persist, Tile, Visitor};
use crate::ledger::{Evidence, LogAccount, Watch, log_mean};
use crate::simd::{Lanes, MAX_STEPS, Mask, Packed, Real, clear, kernel, math};

/// The weights of the accounts, in percent. Their sizes double from one to the next.
const WEIGHTS: [f64; 16] = [1.0, 1.0, 1.0, 1.0, 1.0, 2.0, 3.0, 5.0, 7.0, 10.0, 15.0, 18.0, 17.0, 10.0, 5.0, 3.0];
const SMALLEST_SIZE: f64 = 1.0 / 4096.0;
/// The share of a row that gets no bet. It is charged what it risked.
const NO_SHARE: f64 = 1e-18;

/// A stream's rows over a tile, in full vectors: `w`, `b / w` and `p / w`, in units of the round.
type Stakes<L> = [Vec<Packed<L>>; 3];

/// Working space for one tile, which both sides use in turn.
pub(super) struct Scratch<L: Lanes> {
    stakes: Vec<Stakes<L>>,
    packed: Vec<Packed<L>>,
    total: Vec<Packed<L>>,
    steps: Vec<L::Double>,
    changes: Vec<L::Double>,
    /// The log of the wealth that a round starting at each step is given.
    log_grants: Vec<L::Double>,
}

impl<L: Lanes> Scratch<L> {
    pub fn new(lanes: L, streams: usize) -> Self {
        let packed = || vec![lanes.full().double(0.0); MAX_STEPS.div_ceil(L::PACKED)];
        let [steps, changes, log_grants] = [(); 3].map(|()| vec![lanes.double(0.0); MAX_STEPS]);
        let stakes = vec![[(); 3].map(|()| packed()); streams];
        Self { stakes, packed: packed(), total: packed(), steps, changes, log_grants }
    }
}

pub(super) struct Side<L: Lanes> {
    /// 0 for the challenger and 1 for the champion.
    number: usize,
    /// The log of each account's wealth.
    accounts: [L::Double; WEIGHTS.len()],
    watch: Watch<L>,
}

impl<L: Lanes> Side<L> {
    pub fn new(lanes: L, number: usize, alpha: f64) -> Self {
        Self { number, accounts: [lanes.double(0.0); WEIGHTS.len()], watch: Watch::new(lanes, alpha) }
    }

    pub fn advance(
        &mut self,
        options: &Options,
        tile: &Tile<L>,
        streams: &[Stream<L>],
        rounds: &[Round<L::Double>],
        scratch: &mut Scratch<L>,
    ) {
        let (lanes, full, steps, side) = (tile.lanes, tile.lanes.full(), tile.steps, self.number);
        let (rounds, vectors) = (&rounds[..steps], steps.div_ceil(L::PACKED));
        self.stake(lanes, streams, rounds, scratch);
        let restarts = log_grants(lanes, rounds, &mut scratch.log_grants);
        // Midway between the shares of rows that overlap fully and of rows that never do.
        let tracks: usize = options.horizons.iter().map(|horizon| horizon.0).sum();
        let mut size = SMALLEST_SIZE / ((tracks * streams.len()) as f64).sqrt();
        clear(full, &mut scratch.total[..vectors]);
        for (account, weight) in self.accounts.iter_mut().zip(WEIGHTS) {
            let Scratch { stakes, packed, total, steps: unpacked, changes, log_grants } = scratch;
            let changes = &mut changes[..steps];
            clear(lanes, changes);
            for (stream, stakes) in streams.iter().zip(&*stakes) {
                let (len, changes) = (stream.steps.len(), &mut *changes);
                log_payoffs(full, size, options.caution().0, stakes, &mut packed[..len.div_ceil(L::PACKED)]);
                let payoffs = lanes.unpack(packed, &mut unpacked[..len]);
                kernel!(lanes, {
                    for (&step, payoff) in stream.steps.iter().zip(payoffs) {
                        changes[step] = changes[step] + *payoff;
                    }
                })
            }
            lanes.pack(&mut unpacked[..steps], packed, |path| {
                kernel!(lanes, {
                    let mut log = *account;
                    for (step, (change, out)) in changes.iter().zip(path).enumerate() {
                        if restarts {
                            // The rows before a round are charged what they risked.
                            let round = &rounds[step];
                            let start = log_grants[step] - round.risked[side] * round.per_unit * size;
                            log = start.where_else(lanes.double(0.0).lt(round.grant), log);
                        }
                        log = log + *change;
                        *out = log;
                    }
                    *account = log;
                })
            });
            let wealth = &mut packed[..vectors];
            LogAccount::to_totals(full, weight / 100.0 * options.caution().1, wealth);
            kernel!(full, {
                for (total, wealth) in total.iter_mut().zip(wealth) {
                    *total = *total + *wealth;
                }
            });
            size *= 2.0;
        }
        let total = lanes.unpack(&scratch.total, &mut scratch.steps[..steps]);
        self.watch.observe(lanes, total, |lane, step| tile.time(lane, step));
    }

    /// Fills the scratch space's stakes. A row whose origin may precede the choice of its round's unit gets no bet.
    fn stake(&self, lanes: L, streams: &[Stream<L>], rounds: &[Round<L::Double>], scratch: &mut Scratch<L>) {
        let (shortest, count) =
            (streams.iter().map(|stream| stream.horizon.0).min().unwrap_or(1), streams.len() as f64);
        for (stream, stakes) in streams.iter().zip(&mut scratch.stakes) {
            let (margins, wait) = (&stream.margins[self.number], (stream.horizon.0 - shortest) as f64);
            for (part, out) in stakes.iter_mut().enumerate() {
                lanes.pack(&mut scratch.steps[..stream.steps.len()], out, |out| {
                    kernel!(lanes, {
                        let zero = lanes.double(0.0);
                        for (index, (&step, out)) in stream.steps.iter().zip(out).enumerate() {
                            let (round, share) = (&rounds[step], stream.share(lanes, index) / count);
                            let has_bet = zero.lt(share) & (zero + wait).le(round.age);
                            let share = share.where_else(has_bet, zero + NO_SHARE);
                            *out = match part {
                                0 => share,
                                1 => margins.risked[index] * round.per_unit / share,
                                _ => (margins.kept[index] * round.per_unit / share).where_else(has_bet, zero),
                            };
                        }
                    })
                });
            }
        }
    }

    pub fn evidence(&self, lane: usize, options: &Options) -> Evidence {
        let accounts = WEIGHTS.iter().zip(&self.accounts).map(|(weight, log)| (weight / 100.0, log.lane(lane)));
        self.watch.evidence(lane, log_mean(accounts) + options.caution().1.ln())
    }
}

fn log_payoffs<F: Lanes>(
    full: F,
    size: f64,
    risk: f64,
    [shares, risked, kept]: &[Vec<F::Double>; 3],
    out: &mut [F::Double],
) {
    kernel!(full, {
        let (risk, one) = (full.double(risk), full.double(1.0));
        for (((out, share), risked), kept) in out.iter_mut().zip(shares).zip(risked).zip(kept) {
            let (stake, within) = (*risked * size, (*risked * size).min(risk));
            *out = *share * (math::ln(full, one - within + *kept * size) - (stake - within));
        }
    })
}

/// Whether any lane starts a round in these steps. Only if so is `out` filled.
fn log_grants<L: Lanes>(lanes: L, rounds: &[Round<L::Double>], out: &mut [L::Double]) -> bool {
    kernel!(lanes, {
        let mut restarts = false;
        for (round, out) in rounds.iter().zip(out) {
            if lanes.double(0.0).lt(round.grant).any() {
                (*out, restarts) = (math::ln(lanes, round.grant), true);
            }
        }
        restarts
    })
}

impl<L: Lanes> Persist<L> for Side<L> {
    fn visit(&mut self, visitor: &mut dyn Visitor<L>) {
        visitor.doubles(&mut self.accounts);
        self.watch.visit(visitor);
    }
}
