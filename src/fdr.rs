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

#[cfg(test)]
mod tests {
    use super::e_bh;

    #[test]
    fn a_series_too_weak_alone_is_flagged_in_company() {
        let flags = |values: [f64; 4]| e_bh(&values.map(f64::ln), 0.05);
        assert_eq!(flags([41.0, 1.0, 1.0, 1.0]), [false; 4]);
        assert_eq!(flags([41.0, 1.0, 45.0, 21.0]), [true, false, true, false]);
        assert_eq!(flags([81.0, 39.0, 1.0, 1.0]), [true, false, false, false]);
    }
}
