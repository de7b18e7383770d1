//! What a random node draws: a distribution, its arguments and the output's type.

use std::fmt;

use tract_nnef::internal::*;
use tract_random_kernels::{Distribution, Number, Parameter, ParameterInfo, Role, Sampler};

use super::Draw;

/// Where a parameter's value comes from.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Argument {
    /// It is stored in the op.
    Constant(Number),
    /// It is the node's next input.
    Input,
}

impl<T: Into<Number>> From<T> for Argument {
    fn from(value: T) -> Self {
        Argument::Constant(value.into())
    }
}

/// A distribution with its arguments.
#[derive(Debug, Clone)]
pub(crate) struct Law {
    pub(crate) distribution: &'static Distribution,
    /// One per parameter of the distribution.
    pub(crate) arguments: Vec<Argument>,
    /// The output's type, if it was chosen.
    pub(crate) datum_type: Option<DatumType>,
    /// The sampler, which is made once if every argument is constant.
    pub(crate) sampler: Option<Arc<Sampler<'static>>>,
}

impl Law {
    /// Refuses a constant argument that is invalid.
    pub(crate) fn new(
        distribution: &'static Distribution,
        arguments: Vec<Argument>,
    ) -> TractResult<Law> {
        let mut law = Law { distribution, arguments, datum_type: None, sampler: None };
        // An input is not known yet, so a placeholder takes its place while the constants are checked.
        let parameters = law.parameters().map(|(info, argument)| match (argument, info.role()) {
            (Argument::Constant(number), _) => Ok(Parameter::from(number)),
            (Argument::Input, Role::Flag | Role::Axis) => Ok(0.into()),
            (Argument::Input, _) => {
                Parameter::tensor(&vec![1; info.core_axes().max(1)], &[0u8][..])
            }
        });
        let sampler = Sampler::new(distribution, parameters.collect::<Result<Vec<_>, _>>()?)?;
        law.sampler = (!law.arguments.contains(&Argument::Input)).then(|| Arc::new(sampler));
        Ok(law)
    }

    /// Each parameter with its argument.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = (&'static ParameterInfo, Argument)> {
        self.distribution.parameters().iter().zip(self.arguments.iter().copied())
    }

    /// The parameters whose arguments are inputs of the node, in order.
    pub(crate) fn input_parameters(&self) -> impl Iterator<Item = &'static ParameterInfo> {
        self.parameters().filter(|(_, argument)| *argument == Argument::Input).map(|(info, _)| info)
    }
}

impl PartialEq for Law {
    fn eq(&self, other: &Self) -> bool {
        (self.distribution, &self.arguments, self.datum_type)
            == (other.distribution, &other.arguments, other.datum_type)
    }
}

impl fmt::Display for Law {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments = self.parameters().map(|(info, argument)| {
            let value = match argument {
                Argument::Constant(flag) if info.role() == Role::Flag => {
                    (flag.to_f64() != 0.0).to_string()
                }
                Argument::Constant(Number::Real(value)) if f64::from(value as f32) == value => {
                    format!("{:?}", value as f32)
                }
                Argument::Constant(number) => number.to_string(),
                Argument::Input => "<input>".into(),
            };
            format!("{} = {value}", info.name())
        });
        write!(f, "{}({})", self.distribution, arguments.collect::<Vec<_>>().join(", "))
    }
}

/// The two laws that other engines draw.
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs, reason = "the fields are the distributions' parameters")]
pub enum BasicLaw {
    /// Uniform on [`low`, `high`).
    Uniform { low: f64, high: f64 },
    /// Normal.
    Normal { mean: f64, std: f64 },
}

impl BasicLaw {
    /// The law of a uniform or normal draw with constant arguments.
    pub fn of(draw: &Draw) -> Option<BasicLaw> {
        let [first, second] = draw
            .constants()?
            .try_into()
            .ok()
            .map(|pair: [_; 2]| pair.map(|number| number.to_f64()))?;
        match draw.distribution().name() {
            "uniform" => Some(BasicLaw::Uniform { low: first, high: second }),
            "normal" => Some(BasicLaw::Normal { mean: first, std: second }),
            _ => None,
        }
    }
}
