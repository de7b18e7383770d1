//! How the shapes of parameters and output relate, in the terms of NumPy's gufuncs.
//!
//! Each parameter and the output may end in *core axes*, which one draw reads or writes as a whole.
//! The axes before them are *loop axes*, which are broadcast. A distribution only declares its core
//! axes, and the rules here do the rest.

use crate::broadcast::{broadcasts, volume};
use crate::{Error, Parameter, ParameterInfo, Result, Role};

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

/// The core axes of a distribution's output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum OutputCore {
    /// `()`: there are none.
    Scalar,
    /// `(n)`: the last axis, whose elements depend on each other.
    Row,
    /// `(k)`: the last axis, which is as long as each core axis of the parameters.
    Vector,
    /// `(samples?)`: the last axis counts samples. It may be left out, for one sample.
    Samples,
    /// `(...)`: every axis.
    Tensor,
}

impl OutputCore {
    pub(crate) fn unit(self) -> Unit {
        match self {
            OutputCore::Scalar => Unit::Element,
            OutputCore::Row | OutputCore::Vector | OutputCore::Samples => Unit::Row,
            OutputCore::Tensor => Unit::Tensor,
        }
    }
}

/// A distribution's core axes, with the parameters of one sampler.
#[derive(Clone, Copy)]
pub(crate) struct ShapeRule<'a> {
    pub(crate) output: OutputCore,
    pub(crate) infos: &'static [ParameterInfo],
    pub(crate) parameters: &'a [Parameter<'a>],
}

impl ShapeRule<'_> {
    fn given_shapes(&self) -> impl Iterator<Item = (&ParameterInfo, &[usize])> {
        self.infos.iter().zip(self.parameters.iter().map(Parameter::shape))
    }

    /// Refuses a parameter that lacks its core axes, or is a tensor where only a number will do.
    pub(crate) fn check_ranks(&self) -> Result<()> {
        for (info, given) in self.given_shapes() {
            let least_rank = info.core_axes().max(usize::from(info.role == Role::Data));
            let needed = match info.role {
                _ if given.len() < least_rank && least_rank > 1 => "a tensor with two axes or more",
                _ if given.len() < least_rank => "a tensor with an axis or more",
                Role::Flag | Role::Axis if !given.is_empty() => "a single number",
                _ => continue,
            };
            return Err(Error::ParameterShape {
                name: info.name,
                problem: format!("must be {needed}"),
            });
        }
        Ok(())
    }

    /// Refuses an output shape that the parameters do not fit, and returns its number of elements.
    pub(crate) fn check_output(&self, shape: &[usize]) -> Result<usize> {
        let len = volume(shape)?;
        for (info, given) in self.given_shapes().filter(|(_, given)| !given.is_empty()) {
            if info.role == Role::PerRow && self.output == OutputCore::Samples {
                let logits = self.parameters[0].shape();
                let rows = &logits[..logits.len() - 1];
                if broadcasts(given, rows) {
                    continue;
                }
                return Err(Error::ParameterShape {
                    name: info.name,
                    problem: format!(
                        "has the shape {given:?}, which does not fit the rows of logits, {rows:?}"
                    ),
                });
            }
            let fits = match info.core_axes() {
                _ if info.role == Role::Data => given == shape,
                core if self.output == OutputCore::Vector => {
                    let (looped, own) = given.split_at(given.len() - core);
                    own.iter().all(|len| Some(len) == shape.last())
                        && broadcasts(looped, self.split(shape).0)
                }
                0 => broadcasts(given, shape),
                core => broadcasts(&given[..given.len() - core], self.split(shape).0),
            };
            if !fits {
                return Err(Error::ParameterShape {
                    name: info.name,
                    problem: format!(
                        "has the shape {given:?}, which does not fit the output's {shape:?}"
                    ),
                });
            }
        }
        Ok(len)
    }

    /// Splits an output shape into its loop axes and its core axes.
    pub(crate) fn split<'s>(&self, shape: &'s [usize]) -> (&'s [usize], &'s [usize]) {
        let loops_over_every_axis = |(info, given): (&ParameterInfo, &[usize])| {
            info.core_axes() > 0 && given.len() - info.core_axes() >= shape.len()
        };
        let core = match self.output {
            OutputCore::Scalar => 0,
            OutputCore::Samples if self.given_shapes().any(loops_over_every_axis) => 0,
            OutputCore::Row | OutputCore::Vector | OutputCore::Samples => shape.len().min(1),
            OutputCore::Tensor => shape.len(),
        };
        shape.split_at(shape.len() - core)
    }

    /// The number of elements along the output's core axes, and at least 1.
    pub(crate) fn unit_len(&self, shape: &[usize]) -> usize {
        self.split(shape).1.iter().fold(1usize, |len, &dim| len.saturating_mul(dim.max(1)))
    }
}
