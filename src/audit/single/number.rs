//! The bettors on numeric features. Each learns the sides of its mean apart, which finds faults among ties.
//!
//! The rows in which a feature is blank are a third side. Their standardised value is exactly 0, which no other is.

use super::band_experts::{BandExperts, band_bets};
use super::experts::{Blend, Edge, Experts, Reserve};
use crate::audit::bands::{BANDS, bands_of};
use crate::audit::report::Tally;
use crate::audit::score::Score;
use crate::audit::tally::{Counter, Hits};
use crate::engine::{Delay, Persist, Place, Strand, Track, Visitor};
use crate::ledger::{Account, Book, Wealth};
use crate::simd::{Bundle, Lanes, Mask, Real, Singles, kernel};

/// The bettors on one bundle of features, and their accounts.
pub(in crate::audit) struct Numbers<F: Lanes> {
    pub bundle: Bundle,
    /// Below the mean, and above.
    edges: [Edge<F::Single>; 2],
    blank_edge: Edge<F::Single>,
    counters: [Counter<F>; 2],
    blend: Blend<F::Single, 3>,
    band_experts: BandExperts<F::Single>,
    band_counters: [Counter<F>; BANDS],
    account: Account<F>,
}

impl<F: Lanes> Numbers<F> {
    pub fn new(full: F, bundle: Bundle, delay: Delay) -> Self {
        let (zero, account) = (full.single(0.0), Account::new(full, delay));
        Self {
            bundle,
            edges: [Edge::new(zero); 2],
            blank_edge: Edge::new(zero),
            counters: [Counter::new(full); 2],
            blend: Blend::new(zero),
            band_experts: BandExperts::new(zero),
            band_counters: [Counter::new(full); BANDS],
            account,
        }
    }

    /// Fills `bets`, and counts the hits on each side. `work` is working space.
    pub fn bet<L: Lanes<Full = F>>(
        &mut self,
        lanes: L,
        vectors: &Track<L::Single>,
        (score, hits): (&Score<L>, &[Hits<L::Single>]),
        reserve: &Reserve<L>,
        (bets, work): (&mut [Singles<L>], &mut [[Singles<L>; 3]]),
    ) {
        self.consult_bands(lanes, vectors, (score, hits), reserve, (bets, work));
        let (steps, width, full) = (bets.len(), vectors.width(), lanes.full());
        let Self { bundle, edges, blank_edge, blend, counters, .. } = self;
        let (bundle, [now, due]) = (*bundle, vectors.whole().map(|vectors| &vectors[1 + bundle.first..]));
        kernel!(lanes, {
            let ([mut low, mut high], mut odds, zero) = (*edges, *blend, full.single(0.0));
            let (experts, rows, hits) = (Experts::new(zero, score.shape), score.steps.due(steps), &hits[..steps]);
            let (left, released, delayed) = (&reserve.left[..steps], &reserve.released[..steps], vectors.is_delayed());
            let offered_rows = score.steps.now(steps);
            let (mut below, mut above) = (Hits::none(zero), Hits::none(zero));
            // Short loops overlap far better in the processor than one long one.
            let (work, may_fill) = (&mut work[..steps], low.may_fill() || high.may_fill());
            let mut any_blank = zero.lt(zero);
            for (step, work) in work.iter_mut().enumerate() {
                let (value, row) = (lanes.gather(&due[step * width..], bundle), rows[step].every(lanes));
                let current = lanes.gather(&now[step * width..], bundle);
                work[0] = high.where_else(zero.lt(value), low).estimate();
                if delayed {
                    work[1] = high.where_else(zero.lt(current), low).estimate();
                    any_blank = any_blank | (current.eq(zero) & zero.lt(lanes.every(offered_rows[step].live)));
                }
                any_blank = any_blank | (value.eq(zero) & zero.lt(row.live));
                let over = value.max(zero);
                low.learn(over.add_product(value, zero - 1.0), row, may_fill);
                high.learn(over, row, may_fill);
                below.add_where(current.lt(zero), hits[step].every(lanes));
                above.add_where(zero.lt(current), hits[step].every(lanes));
            }
            let has_blanks = any_blank.any();
            if has_blanks {
                for (step, work) in work.iter_mut().enumerate() {
                    let is_due_blank = lanes.gather(&due[step * width..], bundle).eq(zero);
                    let is_now_blank = lanes.gather(&now[step * width..], bundle).eq(zero);
                    work[0] = blank_edge.estimate().where_else(is_due_blank, work[0]);
                    work[1] = blank_edge.estimate().where_else(is_now_blank, work[1]);
                    blank_edge.learn((zero + 1.0).where_else(is_due_blank, zero), rows[step].every(lanes), true);
                }
            }
            for (step, work) in work.iter().enumerate() {
                let value = lanes.gather(&due[step * width..], bundle);
                let advice = experts.weighted_bets(value, weight_of(value, has_blanks), work[0]);
                let offered = if delayed {
                    let current = lanes.gather(&now[step * width..], bundle);
                    experts.weighted_bets(current, weight_of(current, has_blanks), work[1])
                } else {
                    advice
                };
                bets[step] = odds.bet_beside(offered, bets[step], work[2] + lanes.every(left[step]));
                odds.learn(advice, rows[step].every(lanes), lanes.every(released[step]));
            }
            (*edges, *blend) = ([low, high], odds);
            counters[0].add(full, below);
            counters[1].add(full, above);
        })
    }

    /// Fills `bets` with what the band experts stake and the last of `work` with their odds. Counts each band's hits.
    fn consult_bands<L: Lanes<Full = F>>(
        &mut self,
        lanes: L,
        vectors: &Track<L::Single>,
        (score, hits): (&Score<L>, &[Hits<L::Single>]),
        reserve: &Reserve<L>,
        (bets, work): (&mut [Singles<L>], &mut [[Singles<L>; 3]]),
    ) {
        let (steps, width, full) = (bets.len(), vectors.width(), lanes.full());
        let Self { bundle, band_experts, band_counters, .. } = self;
        let (bundle, [now, due]) = (*bundle, vectors.whole().map(|vectors| &vectors[1 + bundle.first..]));
        kernel!(lanes, {
            let (rows, hits, released) = (score.steps.due(steps), &hits[..steps], &reserve.released[..steps]);
            let sizes = band_bets(full.single(0.0), score.shape);
            let mut counts = [Hits::none(full.single(0.0)); BANDS];
            let mut experts = *band_experts;
            let mut total = experts.total();
            let is_delayed = vectors.is_delayed();
            for (step, work) in work[..steps].iter_mut().enumerate() {
                let bands = bands_of(lanes.gather(&now[step * width..], bundle));
                bets[step] = experts.staked(bands, sizes);
                work[2] = total;
                for (count, is_inside) in counts.iter_mut().zip(bands) {
                    count.add_where(is_inside, hits[step].every(lanes));
                }
                let due_bands = if is_delayed { bands_of(lanes.gather(&due[step * width..], bundle)) } else { bands };
                total = experts.learn(due_bands, sizes, rows[step].every(lanes), lanes.every(released[step]));
            }
            *band_experts = experts;
            for (counter, count) in band_counters.iter_mut().zip(counts) {
                counter.add(full, count);
            }
        })
    }

    /// Settles its bets, and adds `weight` times each account to the book.
    pub fn settle<L: Lanes<Full = F>>(
        &mut self,
        strand: &Strand<L>,
        (score, allowance): (&Score<L>, &[L::Single]),
        bets: &[Singles<L>],
        weight: f64,
        book: &mut Book<L>,
    ) {
        let (lanes, shape, rows) = (strand.lanes, score.shape, score.steps.now(strand.len));
        self.account.settle_bundle(
            strand,
            self.bundle,
            weight,
            book,
            #[inline(always)]
            move |step, overlaps| {
                shape.wager(bets[step], rows[step].every(lanes), overlaps.then(|| lanes.every(allowance[step])))
            },
        );
    }

    /// The wealth in a lane of the bundle, and the rows below the mean and above it.
    pub fn report(&self, place: Place) -> (Wealth, [Tally; 2]) {
        (self.account.wealth(place), self.counters.each_ref().map(|counter| counter.tally(place.lane)))
    }

    /// The rows in each band, in a lane of the bundle.
    pub fn bands(&self, lane: usize) -> [Tally; BANDS] {
        self.band_counters.each_ref().map(|counter| counter.tally(lane))
    }
}

/// How much of its side's edge a row has: its distance from the mean, or 1 if it is blank.
#[inline(always)]
fn weight_of<F: Real<f32>>(value: F, may_be_blank: bool) -> F {
    if may_be_blank { value.splat(1.0).where_else(value.eq(value.splat(0.0)), value.abs()) } else { value.abs() }
}

impl<F: Lanes> Persist<F> for Numbers<F> {
    fn visit(&mut self, visitor: &mut dyn Visitor<F>) {
        self.edges.visit(visitor);
        self.counters.visit(visitor);
        self.blend.visit(visitor);
        self.account.visit(visitor);
        if visitor.format() >= 3 {
            self.blank_edge.visit(visitor);
            self.band_experts.visit(visitor);
            self.band_counters.visit(visitor);
        }
    }
}
