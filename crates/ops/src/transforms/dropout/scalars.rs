//! Evaluates the numbers that a dropout's rate and scale are computed from.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::binary::TypedBinOp;
use tract_nnef::tract_core::ops::cast::Cast;
use tract_nnef::tract_core::ops::element_wise::ElementWiseOp;
use tract_nnef::tract_core::ops::identity::Identity;
use tract_nnef::tract_core::ops::math::{Add, Div, Mul, Neg, Recip, Sub};
use tract_random_engine::computations::Computation;
use tract_random_engine::ops::arithmetic::Quotient;
use tract_random_engine::ops::{Assume, Barrier, Computed, Fit, Hint, moves_elements};
use tract_random_engine::sealed::Inner;

/// One of the four basic operations.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
}

impl Arithmetic {
    pub(super) fn of(node: &TypedNode) -> Option<Self> {
        match &node.inner_as::<TypedBinOp>()?.0 {
            op if op.is::<Add>() => Some(Arithmetic::Add),
            op if op.is::<Sub>() => Some(Arithmetic::Sub),
            op if op.is::<Mul>() => Some(Arithmetic::Mul),
            op if op.is::<Div>() || op.is::<Quotient>() => Some(Arithmetic::Div),
            _ => None,
        }
    }

    pub(super) fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Arithmetic::Add => a + b,
            Arithmetic::Sub => a - b,
            Arithmetic::Mul => a * b,
            Arithmetic::Div => a / b,
        }
    }
}

/// Whether the node is this function of one value.
pub(super) fn is_function<F: ElementWiseMiniOp>(node: &TypedNode) -> bool {
    node.inner_as::<ElementWiseOp>().is_some_and(|op| op.0.is::<F>())
}

/// Whether the node gives its first input, with at most other names for its lengths.
pub(super) fn only_checks(model: &TypedModel, node: &TypedNode) -> bool {
    let given = || model.outlet_fact(node.inputs[0]).ok().map(|fact| fact.datum_type);
    node.op_as::<Cast>().is_some_and(|op| given() == Some(op.to))
        || node.op_is::<Fit>()
        || node.op_is::<Barrier>()
        || node.op_is::<Assume>()
        || node.op_is::<Hint>()
        || node.inner_is::<Identity>()
}

/// Whether the node gives the values of its first input, in any shape or type.
pub(super) fn keeps_values(model: &TypedModel, node: &TypedNode) -> bool {
    let reshapes = |op: &Computed| {
        matches!(
            op.computation,
            Computation::Reshape { .. }
                | Computation::Expand
                | Computation::Squeeze
                | Computation::Tile
        )
    };
    only_checks(model, node)
        || moves_elements(node.inner())
        || node.op_is::<Cast>()
        || node.op_as().is_some_and(reshapes)
}

/// The node that gives a value, before all those that `passes` accepts.
pub(super) fn source(
    model: &TypedModel,
    value: OutletId,
    passes: fn(&TypedModel, &TypedNode) -> bool,
) -> &TypedNode {
    let mut node = model.node(value.node);
    while passes(model, node) {
        node = model.node(node.inputs[0].node);
    }
    node
}

/// The number that every element of a value is.
///
/// A float that only the run will tell, such as a rate that is an input, stands for an arbitrary
/// number of its own. Two expressions of it that agree for that number agree for any.
pub(super) fn scalar(model: &TypedModel, value: OutletId) -> Option<f64> {
    const DEEPEST: usize = 12;
    within(model, value, DEEPEST)
}

fn within(model: &TypedModel, value: OutletId, depth: usize) -> Option<f64> {
    let (node, fact) = (model.node(value.node), model.outlet_fact(value).ok()?);
    if let Some(constant) = &fact.konst {
        return constant.as_uniform()?.cast_to_scalar().ok();
    }
    let input = |slot: usize| within(model, node.inputs[slot], depth.checked_sub(1)?);
    let computed = match Arithmetic::of(node) {
        Some(operation) => input(1).and_then(|b| Some(operation.apply(input(0)?, b))),
        None if keeps_values(model, node) => input(0),
        None if is_function::<Recip>(node) => input(0).map(f64::recip),
        None if is_function::<Neg>(node) => input(0).map(|value| -value),
        None => None,
    };
    let is_one_float = fact.datum_type.is_float() && fact.shape.iter().all(TDim::is_one);
    let arbitrary = 0.2 + 0.2 * ((value.node + 1) as f64 * std::f64::consts::SQRT_2).fract();
    computed.or(is_one_float.then_some(arbitrary))
}

/// Each way in which a node is one of its inputs times a number: that input, and the number.
pub(super) fn factors(model: &TypedModel, node: &TypedNode) -> TVec<(OutletId, f64)> {
    let with = |data: usize| Some((node.inputs[data], scalar(model, node.inputs[1 - data])?));
    match Arithmetic::of(node) {
        Some(Arithmetic::Mul) => [with(0), with(1)].into_iter().flatten().collect(),
        Some(Arithmetic::Div) => {
            with(0).map(|(data, divisor)| (data, divisor.recip())).into_iter().collect()
        }
        _ => tvec![],
    }
}
