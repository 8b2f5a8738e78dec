//! Telling a fault from waves of misses.
//!
//! Series that are each right can share a factor that persists. Their misses then come in waves, during which the
//! fleet's bets win, although nothing is off on average. If gains have the correlation ρ from one run to the next, their
//! sums vary about (1 + ρ) / (1 − ρ) times as much, and so the log of the evidence must be that many times as large.

use serde::{Deserialize, Serialize};

/// A fault that begins late looks like one long wave, so there is a limit to what is asked.
const MOST_INFLATION: f64 = 6.0;

/// How one suspicion's gains have varied from run to run.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Persistence {
    runs: f64,
    last: f64,
    /// The sums of the gains, of their squares, and of the squares of their changes.
    total: f64,
    squares: f64,
    changes: f64,
}

impl Persistence {
    pub fn add(&mut self, gain: f64) {
        if self.runs > 0.0 {
            self.changes += (gain - self.last).powi(2);
        }
        self.runs += 1.0;
        self.last = gain;
        self.total += gain;
        self.squares += gain * gain;
    }

    /// An estimate of (1 + ρ) / (1 − ρ), from 1 up to the limit.
    ///
    /// A few runs within one wave hide their correlation, so ρ is taken one standard error above its estimate.
    pub fn inflation(&self) -> f64 {
        if self.changes == 0.0 {
            return 1.0;
        }
        let spread = self.squares - self.total * self.total / self.runs;
        let correlation = (1.0 - self.changes / (2.0 * spread) + self.runs.sqrt().recip()).clamp(0.0, 1.0);
        ((1.0 + correlation) / (1.0 - correlation)).min(MOST_INFLATION)
    }
}
