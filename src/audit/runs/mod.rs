//! Bets on whole runs. A *run* is all the forecasts issued at one origin.
//!
//! A constant share of an account is staked on the mean payoff of a run's rows. A run is followed only until the next
//! is due, so these bets never overlap. A series and a fleet bet alike. The proof is in `docs/guarantees.md`.

mod accounts;
mod detector;
mod schedule;
mod series;
mod suspicions;

pub(super) use accounts::{RunAccounts, STAKES};
pub(super) use detector::RunDetector;
pub(super) use schedule::Schedule;
pub(super) use series::SeriesRuns;
pub(super) use suspicions::{Event, Suspicion, gains, suspicions};

/// The share of a series' or a fleet's wealth that is bet on runs.
pub(super) const RUN_SHARE: f64 = 0.7;
