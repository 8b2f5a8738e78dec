//! Audits two simulated stores with no Python, in two updates that share a state, and as a fleet.
//!
//! Run it with `cargo run --example audit`.

use sidebet::audit::{Audit, Feature, Fleet, Options, Quantile};
use sidebet::{Engine, Error, Panel, Procedure, Times};

const DAYS: usize = 200;
const STORES: [&str; 2] = ["knows about promotions", "blind to promotions"];

/// A number between 0 and 1 that looks random.
fn noise(seed: usize) -> f64 {
    ((seed as f64 * 12.9898).sin() * 43_758.545_3).rem_euclid(1.0)
}

fn main() -> Result<(), Error> {
    let options = Options::new(0, vec![Quantile { level: 0.9, column: 1 }]);
    let audit = Audit::new(Options { features: vec![Feature::Number { column: 2 }], ..options })?;
    let (engine, mut state) = (Engine::default(), vec![0; STORES.len() * audit.state_words()]);

    for first in [0, DAYS] {
        // Rows are grouped by store. A promotion adds a half to sales.
        let days: Vec<i64> = STORES.iter().flat_map(|_| first..first + DAYS).map(|day| day as i64).collect();
        let promotions: Vec<f64> = days.iter().map(|day| f64::from(day % 4 == 0)).collect();
        let rows = || promotions.iter().enumerate();
        let sales: Vec<f64> = rows().map(|(row, on)| noise(2 * first + row) + 0.5 * on).collect();
        let forecasts: Vec<f64> = rows().map(|(row, on)| if row < DAYS { 0.9 + 0.5 * on } else { 1.1 }).collect();

        let columns = vec![sales[..].into(), forecasts[..].into(), promotions[..].into()];
        let panel = Panel { time: Times::I64(&days), ..Panel::new(&[0, DAYS, 2 * DAYS], columns) };
        let reports = audit.update(&engine, &panel, Some(&mut state))?;

        for ((store, report), flagged) in STORES.iter().zip(reports.iter()).zip(reports.flagged()) {
            let log_e = report.series.evidence.log_e;
            println!("after {} days, {store}: log e-value {log_e:.1}, flagged {flagged}", first + DAYS);
        }
        assert_eq!(reports.flagged(), [false, true]);

        let fleet = Fleet::of_panel(&audit, &engine, &panel)?.evidence();
        println!(
            "  both together, on these days alone: log e-value {:.1}, rejected on day {:?}",
            fleet.log_e,
            fleet.crossed_at()
        );
    }

    // The state alone is enough to report again.
    assert_eq!(audit.recall(&engine, &mut state)?.flagged(), [false, true]);
    Ok(())
}
