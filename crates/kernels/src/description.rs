//! The one description of a distribution, which ops, file formats and the command all read.

use std::fmt;

use crate::method::Method;
use crate::shape_rule::OutputCore;
use crate::{DType, Error, Number, ParameterInfo, Result, Unit};

/// A named family of laws: its parameters, their domains, its output types and its sampler.
pub struct Distribution {
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) parameters: &'static [ParameterInfo],
    pub(crate) support: Support,
    pub(crate) core: OutputCore,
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
    /// The elements of its [`Role::Data`](crate::Role::Data) parameter, in that type.
    Data,
}

impl Distribution {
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
        self.core.unit()
    }

    /// Whether the output may have a last axis that counts samples, of a length that the caller
    /// chooses.
    pub fn has_sample_axis(&self) -> bool {
        self.core == OutputCore::Samples
    }

    /// Whether the output's last axis is that of a parameter, such as a vector of means. The other
    /// axes are then those that the parameters broadcast to.
    pub fn has_vector_axis(&self) -> bool {
        self.core == OutputCore::Vector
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
