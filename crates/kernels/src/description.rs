//! The one description of a distribution, which ops, file formats and the command all read.

use std::fmt;

use crate::arguments::Arguments;
use crate::batch::{Batch, Column};
use crate::dtype::Output;
use crate::methods::table::Table;
use crate::{DType, Error, Number, Result, Stream, distributions};

/// A named family of laws: its parameters, their domains, its output types and its sampler.
pub struct Distribution {
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) parameters: &'static [ParameterInfo],
    pub(crate) support: Support,
    pub(crate) method: Method,
}

/// What kind of values a distribution gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Support {
    /// Real numbers, in a float type.
    Continuous,
    /// Whole numbers, in an integer or float type.
    Discrete,
    /// 0 and 1, in any type.
    Binary,
    /// The elements of its [`Role::Data`] parameter, in that type.
    Data,
}

/// The smallest piece of the output that has an address of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// Each element is drawn alone.
    Element,
    /// A row along the last axis is drawn together.
    Row,
    /// One draw rearranges the whole tensor.
    Tensor,
}

/// How a parameter's shape relates to the output's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A number, or a tensor that is broadcast to the output.
    Broadcast,
    /// The last axis lists classes. The others are broadcast to the output's rows.
    Classes,
    /// A tensor of the output's shape and type.
    Data,
    /// A yes or a no.
    Flag,
    /// An axis of the output, counted from the end if negative.
    Axis,
}

/// The description of one parameter.
#[derive(Debug)]
pub struct ParameterInfo {
    pub(crate) name: &'static str,
    pub(crate) role: Role,
    pub(crate) domain: Domain,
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
        ParameterInfo { name, role: Role::Broadcast, domain, default: None }
    }

    pub(crate) const fn or(self, default: f64) -> Self {
        let default =
            if self.domain.whole { Number::Whole(default as i128) } else { Number::Real(default) };
        ParameterInfo { default: Some(default), ..self }
    }

    pub(crate) const fn with_role(self, role: Role) -> Self {
        ParameterInfo { role, ..self }
    }

    /// The name, as in NNEF, ONNX and the command.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// How its shape relates to the output's.
    pub fn role(&self) -> Role {
        self.role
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

pub(crate) type DrawReals<F> = fn(&Batch, &Arguments, &mut Column<F>) -> Result<()>;
pub(crate) type DrawWholes = fn(&Batch, &Arguments, Output) -> Result<()>;

/// How a distribution is sampled. Given no elements, a method only checks its scalar parameters.
pub(crate) enum Method {
    /// Element by element, in `f32` (also for the 16-bit types) and in `f64`.
    Reals(DrawReals<f32>, DrawReals<f64>),
    /// Element by element, as whole numbers.
    Wholes(DrawWholes),
    /// The same, with a table that is prepared once from scalar parameters, where that pays.
    Tabulated(DrawWholes, fn(&[Number]) -> Option<Table>),
    /// In whole units of more than an element.
    Units(Unit, fn(Stream, &Arguments, Output) -> Result<()>),
}

impl Distribution {
    /// Every distribution.
    pub fn all() -> &'static [&'static Distribution] {
        distributions::ALL
    }

    /// The distribution with this name.
    pub fn named(name: &str) -> Result<&'static Distribution> {
        let found = Self::all().iter().find(|distribution| distribution.name == name);
        found
            .copied()
            .ok_or_else(|| Error::unknown("distribution", name, Self::all().iter().map(|d| d.name)))
    }

    /// The name, in snake case.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// One line on what it draws.
    pub fn summary(&self) -> &'static str {
        self.summary
    }

    /// Its parameters, in order.
    pub fn parameters(&self) -> &'static [ParameterInfo] {
        self.parameters
    }

    /// What kind of values it gives.
    pub fn support(&self) -> Support {
        self.support
    }

    /// The piece of the output that is drawn together.
    pub fn unit(&self) -> Unit {
        if let Method::Units(unit, _) = self.method { unit } else { Unit::Element }
    }

    /// The type that it gives when none is asked for; `None` if that is the type of its data.
    pub fn default_dtype(&self) -> Option<DType> {
        match self.support {
            Support::Continuous | Support::Binary => Some(DType::F32),
            Support::Discrete => Some(DType::I64),
            Support::Data => None,
        }
    }

    /// Refuses a type that this distribution does not give.
    pub fn check_dtype(&self, dtype: DType) -> Result<()> {
        let offered = match self.support {
            Support::Continuous if !dtype.is_float() => "float types",
            Support::Discrete if dtype == DType::Bool => "integer and float types",
            _ => return Ok(()),
        };
        Err(Error::OutputType { distribution: self.name, dtype, offered: offered.into() })
    }

    /// Puts named values in the order of the parameters. Those left out come from `default`.
    pub fn arrange<N: AsRef<str>, T>(
        &self,
        given: impl IntoIterator<Item = (N, T)>,
        default: impl Fn(Number) -> T,
    ) -> Result<Vec<T>> {
        let mut values: Vec<Option<T>> = self.parameters.iter().map(|_| None).collect();
        for (name, value) in given {
            let (name, names) = (name.as_ref(), self.parameters.iter().map(|info| info.name));
            let position = names.clone().position(|known| known == name);
            let position = position
                .ok_or_else(|| Error::unknown(&format!("parameter of {self}"), name, names))?;
            if values[position].replace(value).is_some() {
                return Err(Error::Name(format!("the parameter {name} of {self} is given twice")));
            }
        }
        let complete = |(value, info): (Option<T>, &ParameterInfo)| {
            let missing = || Error::Name(format!("{self} needs the parameter {}", info.name));
            value.or_else(|| info.default.map(&default)).ok_or_else(missing)
        };
        values.into_iter().zip(self.parameters).map(complete).collect()
    }
}

impl PartialEq for Distribution {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Distribution {}

impl fmt::Debug for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Display for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}
