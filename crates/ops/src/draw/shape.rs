//! Where the shape of a random node's output comes from.

use tract_nnef::internal::*;

/// Each variant has an op type of its own.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Shape {
    /// `Random`: the op stores it.
    Given(ShapeFact),
    /// `RandomLike`: an input has it.
    Like,
    /// `RandomFrom`: the parameters broadcast to it. A number of samples adds a last axis.
    OfParameters(Option<TDim>),
}

impl Shape {
    /// This shape with values in the place of some symbols.
    pub(crate) fn substitute(&self, values: &HashMap<Symbol, TDim>) -> TractResult<Shape> {
        let substitute = |dim: &TDim| dim.substitute_all(values);
        Ok(match self {
            Shape::Given(dims) => {
                Shape::Given(dims.iter().map(substitute).collect::<TractResult<_>>()?)
            }
            Shape::OfParameters(Some(samples)) => Shape::OfParameters(Some(substitute(samples)?)),
            other => other.clone(),
        })
    }
}
