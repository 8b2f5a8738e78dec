//! Outcomes that no predictive in the test could have given, such as a -999 that stands for "no reading".
//!
//! They are faults of the data, so they get no bet. Together they have a chance of about 1e-50 or less under the source
//! and under every correction, so leaving them out cannot raise the mean of any payoff by more than that.

use super::family::{remoteness, with_family};
use super::sheet::Sheet;
use super::{Correction, Options, Source, Step, Value};
use crate::simd::{Lanes, Mask, Real};

/// Minus the log of 1e-50.
const REMOTE: f64 = 115.13;
/// Outcomes are looked at one by one only if some is impossible, or is further out than this many standard deviations.
const NEAR: f64 = 10.0;

/// What tells an outlier from a real outcome.
#[derive(Clone, Debug)]
pub(super) struct Outliers {
    /// Every fixed predictive in the test besides the source. A learned one is never refuted, so it needs no place.
    rivals: Vec<Correction>,
}

impl Outliers {
    /// None unless outcomes are numbers that are bet on as they are, and whose chance is known under every predictive.
    pub fn of(options: &Options) -> Option<Self> {
        let is_event = matches!(options.source, Source::Binomial { n: Value::Constant(1.0), .. });
        if !options.source.is_numeric() || is_event || options.reference.is_some() {
            return None;
        }
        let alone = |steps: &Vec<Step>| Correction::Fixed { steps: steps.clone(), against: Vec::new() };
        let mut rivals = Vec::new();
        for component in &options.components {
            match &component.correction {
                Correction::Fixed { steps, against } => {
                    rivals.extend([steps, against].into_iter().filter(|steps| !steps.is_empty()).map(alone));
                }
                Correction::Learned { .. } => {}
                Correction::Given { .. } | Correction::Densities { .. } => return None,
            }
        }
        Some(Self { rivals })
    }

    /// The step and lane of each outlier in a sheet. `log_ratios` is working space.
    pub fn find<L: Lanes>(&self, sheet: &Sheet<L>, source: &Source, log_ratios: &mut [L::Double]) -> Vec<[usize; 2]> {
        let far = far_outcomes(sheet, source);
        let mut found = Vec::new();
        for (step, is_far) in far {
            for lane in (0..L::WIDTH).filter(|&lane| is_far.lane(lane) > 0.0) {
                let outcome = sheet.outcome(step).lane(lane);
                let distance = remoteness(source, |value| sheet.get(value, step).lane(lane), outcome);
                if distance > REMOTE {
                    found.push(([step, lane], distance));
                }
            }
        }
        for rival in &self.rivals {
            // A correction that cannot be normalised is refused when its turn comes to bet.
            if found.is_empty() || sheet.log_ratios(source, rival, &[], log_ratios).is_err() {
                return Vec::new();
            }
            // A rival makes an outcome likelier by its ratio. What the source rules out, every tilt of it does too.
            found.retain(|&([step, lane], distance)| {
                distance.is_infinite() || distance - log_ratios[step].lane(lane) > REMOTE
            });
        }
        found.into_iter().map(|(place, _)| place).collect()
    }
}

/// The steps at which some live row is worth a closer look, each with 1 in the lanes that are.
fn far_outcomes<L: Lanes>(sheet: &Sheet<L>, source: &Source) -> Vec<(usize, L::Single)> {
    let mut far = Vec::new();
    let listed = &mut far;
    with_family!(sheet, source, family => {
        for step in 0..sheet.len {
            let outcome = sheet.outcome(step);
            let [mean, variance] = family.at(sheet, step).moments();
            let is_far = (variance * (NEAR * NEAR)).lt((outcome - mean) * (outcome - mean)) | family.rules_out(outcome);
            if is_far.any() {
                listed.push((step, sheet.lanes.indicator(is_far & sheet.is_live(step))));
            }
        }
    });
    far
}
