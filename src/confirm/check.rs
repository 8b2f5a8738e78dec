//! Checks the options, and lists the values that each row's numbers must have.

use super::{Change, Correction, Method, Options, Source, Statistic, Step, Value};
use crate::Horizon;
use crate::engine::check_footprint;
use crate::error::{Error, require};
use crate::ledger::{check_alpha, check_run_length};
use crate::simd::{Mask, Real};

/// The most corrections in a mixture.
pub const MAX_COMPONENTS: usize = 1000;
/// The most directions that a correction may learn.
pub const MAX_DIRECTIONS: usize = 256;
/// The most classes of a categorical source.
pub const MAX_CLASSES: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Domain {
    Finite,
    Positive,
    NotNegative,
    OverTwo,
    Probability,
    Count,
    Flag,
    /// Finite, or minus infinity for a density of zero.
    Log,
    /// A position among this many classes.
    Class(usize),
}

impl Domain {
    /// Set where a value is in the domain, which NaN never is.
    #[inline(always)]
    pub fn holds<D: Real<f64>>(self, value: D) -> D::Mask {
        let (zero, one, infinity) = (value.splat(0.0), value.splat(1.0), value.splat(f64::INFINITY));
        match self {
            Self::Finite => value.abs().lt(infinity),
            Self::Positive => zero.lt(value) & value.lt(infinity),
            Self::NotNegative => zero.le(value) & value.lt(infinity),
            Self::OverTwo => (one + one).lt(value) & value.lt(infinity),
            Self::Probability => zero.le(value) & value.le(one),
            Self::Count => zero.le(value) & value.lt(infinity) & value.floor().eq(value),
            Self::Flag => value.eq(zero) | value.eq(one),
            Self::Log => value.lt(infinity),
            Self::Class(count) => zero.le(value) & value.lt(zero + count as f64) & value.floor().eq(value),
        }
    }

    /// A quick look that goes by the extremes alone. If it says no, the values need a closer one.
    #[inline(always)]
    pub fn surely_holds<D: Real<f64>>(self, values: &[D], zero: D) -> bool {
        // A NaN or an infinity anywhere makes this NaN.
        let mut poison = zero;
        for value in values {
            poison = poison + *value * 0.0;
        }
        let Some(&first) = values.first().filter(|_| !(!poison.known()).any()) else { return values.is_empty() };
        let (mut least, mut most, mut fraction) = (first, first, zero);
        if !matches!(self, Self::Finite | Self::Log) {
            for value in values {
                (least, most) = (least.min(*value), most.max(*value));
            }
        }
        if matches!(self, Self::Count | Self::Flag | Self::Class(_)) {
            for value in values {
                fraction = fraction.max(*value - value.floor());
            }
        }
        !(!(self.holds(least) & self.holds(most) & fraction.eq(zero))).any()
    }

    pub fn rule(self) -> &'static str {
        match self {
            Self::Finite => "must be finite",
            Self::Positive => "must be positive and finite",
            Self::NotNegative => "must be finite and not negative",
            Self::OverTwo => "must be over 2 and finite",
            Self::Probability => "must be between 0 and 1",
            Self::Count => "must be a whole number, not negative",
            Self::Flag => "must be 0 or 1",
            Self::Log => "must be less than infinity",
            Self::Class(_) => "must be one of the source's labels",
        }
    }
}

/// The columns in use, each with a domain that it must keep to.
#[derive(Clone, Debug, Default)]
pub(super) struct Inputs(pub Vec<(usize, Domain)>);

impl Inputs {
    pub fn of(options: &Options) -> Result<Self, Error> {
        check_alpha(options.alpha)?;
        check_run_length(options.run_length)?;
        Horizon::check_all(&options.horizons)?;
        let count = options.components.len();
        require!((1..=MAX_COMPONENTS).contains(&count), "a mixture has 1 to {MAX_COMPONENTS} corrections, got {count}");
        let mut inputs = Self::default();
        inputs.source(options)?;
        for component in &options.components {
            inputs.add("a weight", Value::Constant(component.weight), Domain::Positive)?;
            inputs.correction(&component.correction, &options.source)?;
        }
        if let Some(reference) = options.reference {
            require!(options.source.is_numeric(), "a reference needs a numeric source of a known family");
            let is_own = |correction: &Correction| match correction {
                Correction::Fixed { against, .. } => against.is_empty(),
                other => other.learns() > 0,
            };
            require!(
                options.components.iter().all(|component| is_own(&component.correction)),
                "a reference takes the source's place, so it cannot go with a tolerance or with payoffs worked out elsewhere"
            );
            require!(
                options.horizons == [Horizon(1)],
                "a reference needs horizon 1, since the residuals of forecasts that overlap are not exchangeable"
            );
            inputs.0.extend(reference.columns().map(|column| (column, Domain::NotNegative)));
        }
        check_footprint(inputs.footprint(options))?;
        Ok(inputs)
    }

    pub fn columns(&self) -> usize {
        self.0.iter().map(|(column, _)| column.saturating_add(1)).max().unwrap_or(0)
    }

    /// A rough upper bound on the bytes per lane.
    pub fn footprint(&self, options: &Options) -> usize {
        let steps: usize = options.horizons.iter().map(|horizon| horizon.0 + 256).sum();
        let learned = options.components.iter().map(|component| component.correction.learns());
        let per_component = |width: usize| steps * (48 + 8 * width) + options.horizons.len() * 2 * width * width;
        learned.map(per_component).sum::<usize>().saturating_add(self.columns().saturating_mul(1024))
    }

    fn add(&mut self, name: &str, value: Value, domain: Domain) -> Result<(), Error> {
        match value {
            Value::Constant(value) => {
                require!(domain.holds(value), "{name} {}, got {value:?}", domain.rule());
            }
            Value::Column(column) if !self.0.contains(&(column, domain)) => self.0.push((column, domain)),
            Value::Column(_) => {}
        }
        Ok(())
    }

    fn source(&mut self, options: &Options) -> Result<(), Error> {
        use Domain::{Count, Finite, NotNegative, Positive, Probability};
        let (outcome, parameters) = match options.source {
            Source::Normal { mean, sd } => (Finite, vec![("mean", mean, Finite), ("sd", sd, Positive)]),
            Source::StudentT { mean, sd, df } => {
                (Finite, vec![("mean", mean, Finite), ("sd", sd, Positive), ("df", df, Domain::OverTwo)])
            }
            Source::Binomial { n: Value::Constant(1.0), p } => (Domain::Flag, vec![("p", p, Probability)]),
            Source::Binomial { n, p } => (Finite, vec![("n", n, Count), ("p", p, Probability)]),
            Source::Poisson { mean } => (Finite, vec![("mean", mean, NotNegative)]),
            Source::NegativeBinomial { mean, size } => {
                (Finite, vec![("mean", mean, NotNegative), ("size", size, Positive)])
            }
            Source::Gamma { shape, scale } => (Finite, vec![("shape", shape, Positive), ("scale", scale, Positive)]),
            Source::Categorical { ref probabilities } => {
                let count = probabilities.len();
                require!((2..=MAX_CLASSES).contains(&count), "there must be 2 to {MAX_CLASSES} classes, got {count}");
                (Domain::Class(count), probabilities.iter().map(|&p| ("a probability", p, Probability)).collect())
            }
            Source::Other => (Domain::Log, Vec::new()),
        };
        self.0.push((options.outcome, outcome));
        parameters.into_iter().try_for_each(|(name, value, domain)| self.add(name, value, domain))
    }

    fn correction(&mut self, correction: &Correction, source: &Source) -> Result<(), Error> {
        match *correction {
            Correction::Fixed { ref steps, ref against } => {
                require!(!matches!(source, Source::Other), "this correction needs a source of a known family");
                require!(against.iter().all(Step::is_positive), "the tolerated class weights must be positive");
                require!(
                    against.is_empty() || !matches!(source, Source::StudentT { .. }),
                    "a tolerance needs likelihood ratios that rise with the outcome, which those of Student's t do not"
                );
                steps.iter().chain(against).try_for_each(|step| self.step(step, source))
            }
            Correction::Given { log_tilt, log_normaliser, .. } => {
                self.add("log_tilt", Value::Column(log_tilt), Domain::Log)?;
                self.add("log_normaliser", log_normaliser, Domain::Finite)
            }
            Correction::Densities { corrected, source } => {
                [corrected, source].into_iter().try_for_each(|column| self.add("", Value::Column(column), Domain::Log))
            }
            Correction::Learned { ref along, prior, bound, method } => {
                require!(source.is_numeric(), "a learned correction needs a numeric source of a known family");
                let most = if method == Method::PlugIn { 1 } else { MAX_DIRECTIONS };
                require!((1..=most).contains(&along.len()), "it learns 1 to {most} directions, got {}", along.len());
                // The Newton step works in single precision.
                if let Some(prior) = prior {
                    let is_usable = (1e-30..=1e30).contains(&prior);
                    require!(is_usable, "prior must be positive, from 1e-30 to 1e30, got {prior:?}");
                }
                if let Some(bound) = bound {
                    self.add("bound", Value::Constant(bound), Domain::Positive)?;
                }
                along.iter().try_for_each(|&along| self.add("along", along, Domain::Finite))
            }
        }
    }

    fn step(&mut self, step: &Step, source: &Source) -> Result<(), Error> {
        let normal = matches!(source, Source::Normal { .. });
        let is_student = matches!(source, Source::StudentT { .. });
        let classes = if let Source::Categorical { probabilities } = source { probabilities.len() } else { 0 };
        match step.change {
            Change::Shift { amount, along } => {
                require!(source.is_numeric(), "a mean shift needs a numeric source");
                self.add("a shift", Value::Constant(amount), Domain::Finite)?;
                self.add("along", along, Domain::Finite)?;
            }
            Change::Scale { factor } => {
                require!(normal || is_student, "a variance scale needs a normal source, or Student's t");
                self.add("a variance scale", Value::Constant(factor), Domain::Positive)?;
            }
            Change::Weights { ref weights } => {
                require!(weights.len() == classes, "class weights need a categorical source, and one for each class");
                require!(weights.iter().any(|&weight| weight > 0.0), "some class weight must be positive");
                for &weight in weights {
                    self.add("a class weight", Value::Constant(weight), Domain::NotNegative)?;
                }
            }
            Change::Tilt { ref terms } => {
                require!(!is_student, "Student's t has no exponential tilt; shift or scale it instead");
                for term in terms {
                    let (fits, needs) = match term.statistic {
                        Statistic::Outcome => (source.is_numeric(), "a tilt in y needs a numeric source"),
                        Statistic::Residual | Statistic::Square => {
                            (normal, "a tilt in residuals needs a normal source")
                        }
                        Statistic::Class(class) => {
                            (class < classes, "a tilt in a class needs a source with that class")
                        }
                    };
                    require!(fits, "{needs}");
                    self.add("a coefficient", Value::Constant(term.coefficient), Domain::Finite)?;
                    self.add("along", term.along, Domain::Finite)?;
                }
            }
        }
        self.add("a subgroup", step.within, Domain::Flag)
    }
}

impl Source {
    pub(super) fn is_numeric(&self) -> bool {
        !matches!(self, Self::Categorical { .. } | Self::Other)
    }
}
