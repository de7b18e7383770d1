//! The description of a distribution's parameter: its name, its domain and its core axes.

use crate::Number;

/// How a parameter's shape relates to the output's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A number, or a tensor that is broadcast to the output.
    Broadcast,
    /// The last axis lists classes or components, as do both of a covariance's last two. The
    /// others are broadcast to the output's rows.
    Classes,
    /// A tensor of the output's shape and type.
    Data,
    /// A yes or a no.
    Flag,
    /// An axis of the output, counted from the end if negative.
    Axis,
    /// A number, or a tensor with a value for each row: of the logits if there are any, and else of
    /// the output.
    PerRow,
}

/// The description of one parameter.
#[derive(Debug)]
pub struct ParameterInfo {
    pub(crate) name: &'static str,
    pub(crate) role: Role,
    pub(crate) domain: Domain,
    /// The names of its core axes. See [`core_axes`](Self::core_axes).
    pub(crate) core: &'static [&'static str],
    pub(crate) default: Option<Number>,
}

/// The closed range that a parameter's elements must lie in. NaN lies in none.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Domain {
    pub(crate) min: f64,
    pub(crate) max: f64,
    pub(crate) whole: bool,
    /// Whether a finite value must also lie within the output type's range.
    pub(crate) within_type: bool,
    pub(crate) text: &'static str,
}

impl Domain {
    pub(crate) const LOCATION: Domain = Domain { within_type: true, ..Domain::FINITE };
    pub(crate) const BOUND: Domain = Domain { within_type: true, ..Domain::EXTENDED };
    pub(crate) const FINITE: Domain = Domain::real(f64::MIN, f64::MAX, "finite");
    pub(crate) const EXTENDED: Domain =
        Domain::real(f64::NEG_INFINITY, f64::INFINITY, "a number or an infinity");
    pub(crate) const NON_NEGATIVE: Domain = Domain::real(0.0, f64::MAX, "finite and at least 0");
    pub(crate) const POSITIVE: Domain =
        Domain::real(f64::from_bits(1), f64::MAX, "finite and above 0");
    pub(crate) const POSITIVE_OR_INFINITE: Domain =
        Domain::real(f64::from_bits(1), f64::INFINITY, "above 0");
    pub(crate) const DEGREES: Domain = Domain::real(1e-300, f64::MAX, "finite and at least 1e-300");
    pub(crate) const DEGREES_OR_INFINITE: Domain =
        Domain::real(1e-300, f64::INFINITY, "at least 1e-300");
    pub(crate) const TRIALS: Domain = Domain::whole(0.0, 9e18, "a whole number from 0 to 9e18");
    pub(crate) const ITEMS: Domain = Domain::whole(0.0, 1e15, "a whole number from 0 to 1e15");
    pub(crate) const PROBABILITY: Domain = Domain::real(0.0, 1.0, "from 0 to 1");

    pub(crate) const fn real(min: f64, max: f64, text: &'static str) -> Domain {
        Domain { min, max, whole: false, within_type: false, text }
    }

    pub(crate) const fn whole(min: f64, max: f64, text: &'static str) -> Domain {
        Domain { whole: true, ..Domain::real(min, max, text) }
    }
}

impl ParameterInfo {
    pub(crate) const fn new(name: &'static str, domain: Domain) -> Self {
        ParameterInfo { name, role: Role::Broadcast, domain, core: &[], default: None }
    }

    pub(crate) const fn with_default(self, default: f64) -> Self {
        let default =
            if self.domain.whole { Number::Whole(default as i128) } else { Number::Real(default) };
        ParameterInfo { default: Some(default), ..self }
    }

    pub(crate) const fn with_role(self, role: Role) -> Self {
        ParameterInfo { role, ..self }
    }

    pub(crate) const fn with_core(self, core: &'static [&'static str]) -> Self {
        ParameterInfo { core, ..self }
    }

    /// The name, as in NNEF, ONNX and the command.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// How its shape relates to the output's.
    pub fn role(&self) -> Role {
        self.role
    }

    /// How many of its last axes are read as a whole, such as the classes of logits. These are the
    /// core dimensions of a NumPy gufunc. Only the axes before them are broadcast.
    pub fn core_axes(&self) -> usize {
        self.core.len()
    }

    /// Its value when it is left out, if it may be.
    pub fn default(&self) -> Option<Number> {
        self.default
    }

    /// Whether it takes whole numbers only.
    pub fn is_whole(&self) -> bool {
        self.domain.whole
    }

    /// Its domain in words, such as "finite and above 0".
    pub fn requirement(&self) -> &'static str {
        self.domain.text
    }
}
