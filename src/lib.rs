//! Watches forecasts as outcomes arrive and says where they are wrong, with an error guarantee that
//! survives looking every day.
//!
//! ```
//! use sidebet::audit::{Audit, Options, Quantile};
//! use sidebet::{Engine, Panel, Procedure};
//!
//! // Two series of 100 rows. The first one's "median" lies below nine outcomes in ten.
//! let outcomes: Vec<f64> = (0..200).map(|row| f64::from(row * 7 % 10)).collect();
//! let medians: Vec<f64> = (0..200).map(|row| if row < 100 { 0.5 } else { 4.5 }).collect();
//! let panel = Panel::new(&[0, 100, 200], vec![outcomes[..].into(), medians[..].into()]);
//!
//! let audit = Audit::new(Options::new(0, vec![Quantile { level: 0.5, column: 1 }]))?;
//! let reports = audit.update(&Engine::default(), &panel, None)?;
//! assert_eq!(reports.flagged(), [true, false]);
//! # Ok::<(), sidebet::Error>(())
//! ```

pub mod audit;
mod cap;
pub mod compare;
pub mod confirm;
mod engine;
mod error;
mod fdr;
mod ledger;
mod linear;
mod loss;
mod panel;
mod procedure;
#[cfg(feature = "python")]
mod python;
pub mod rank;
mod saved;
mod schema;
mod simd;

pub use engine::{Engine, STATE_FORMAT, Span, Stepper, settled};
pub use error::Error;
pub use fdr::{e_bh, with_peak};
pub use ledger::{Changes, Evidence, Horizon, MAX_HORIZON};
pub use panel::{
    BetweenOutcomes, Calendar, Column, DateSums, LeftOut, Panel, Purpose, StepsAhead, Times, Values, offsets_of,
};
pub use procedure::{Procedure, Reports};
pub use schema::{Field, Part};
pub use simd::InstructionSet;
