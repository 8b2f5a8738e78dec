//! False discovery control across series.

/// Flags series by e-BH (Wang and Ramdas, 2022), given the natural logs of their current e-values.
///
/// Of `n` e-values it flags the `k` largest, for the largest `k` such that the `k`-th largest is at
/// least `n / (alpha k)`. The false discovery rate is at most `alpha` under any dependence.
pub fn e_bh(log_e: &[f64], alpha: f64) -> Vec<bool> {
    let needed = |rank: usize| (log_e.len() as f64 / rank as f64 / alpha).ln();
    let least = needed(log_e.len());
    let mut candidates: Vec<f64> = log_e.iter().copied().filter(|&value| value >= least).collect();
    candidates.sort_unstable_by(|a, b| b.total_cmp(a));
    let last = (0..candidates.len()).rfind(|&index| candidates[index] >= needed(index + 1));
    log_e.iter().map(|&value| last.is_some_and(|index| value >= candidates[index])).collect()
}

/// Evidence is locked in at `4^k / alpha`, for this many `k` from 0.
const LOCKS: i32 = 6;

/// The log of an e-value that keeps part of the evidence that a process once had, given its anytime p-value.
///
/// Half of it is the process now. The rest is a mean of copies, each stopped when it first reached a fixed height.
pub fn with_peak(log_e: f64, p_value: f64, alpha: f64) -> f64 {
    let heights = (0..LOCKS).map(|lock| 4f64.powi(lock) / alpha).take_while(|height| height * p_value <= 1.0);
    let (count, total) = heights.fold((0.0, 0.0), |(count, total), height| (count + 1.0, total + height));
    if count == 0.0 {
        return log_e;
    }
    let each = 0.5 / f64::from(LOCKS);
    let (moving, locked) = (log_e + (1.0 - each * count).ln(), (each * total).ln());
    moving.max(locked) + (-(moving - locked).abs()).exp().ln_1p()
}

#[cfg(test)]
mod tests {
    use super::{e_bh, with_peak};

    #[test]
    fn only_heights_that_were_reached_are_locked_in() {
        let value = |now: f64, peak: f64| with_peak(now.ln(), peak.recip(), 0.05).exp();
        assert!((value(0.5, 19.0) - 0.5).abs() < 1e-12);
        assert!((value(6.0, 100.0) - (3.0 + (20.0 + 80.0 + 4.0 * 6.0) / 12.0)).abs() < 1e-12);
    }

    #[test]
    fn a_series_too_weak_alone_is_flagged_in_company() {
        let flags = |values: [f64; 4]| e_bh(&values.map(f64::ln), 0.05);
        assert_eq!(flags([41.0, 1.0, 1.0, 1.0]), [false; 4]);
        assert_eq!(flags([41.0, 1.0, 45.0, 21.0]), [true, false, true, false]);
        assert_eq!(flags([81.0, 39.0, 1.0, 1.0]), [true, false, false, false]);
    }
}
