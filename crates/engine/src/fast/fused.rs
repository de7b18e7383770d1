//! Joins elementwise nodes into [formulas](super::formula).

use std::any::Any;

use tract_nnef::internal::*;
use tract_nnef::tract_core::dyn_clone::clone_box;
use tract_nnef::tract_core::ops::cast::Cast;
use tract_nnef::tract_core::ops::element_wise::ElementWiseOp;
use tract_nnef::tract_core::ops::logic::{And, Iff, Not, Or};
use tract_nnef::tract_core::ops::math::Mul;
use tract_nnef::tract_core::ops::nn::LeakyRelu;

use super::formula::{Formula, Step};
use super::functions::{LEAKY_RELU, binary, unary};
use super::{Fast, Inner, elementwise};
use crate::dims::are_equal;
use crate::graph::{add_constant, fact, has_one_reader, set_inputs};
use crate::ops::{is_binary, is_unary};

/// The most steps of a formula that is taken into another.
const LONGEST: usize = 24;

type Steps = Vec<Step<OutletId>>;

/// The step of a node's own op, of which a cast needs none, and the number of inputs that it reads.
fn own_step(model: &TypedModel, node: &TypedNode) -> Option<(Option<Step<OutletId>>, usize)> {
    use DatumType::{Bool, F32, I32};
    let ([Outlet { fact: output, .. }], op) = (&node.outputs[..], node.original()) else {
        return None;
    };
    let inputs = model.node_input_facts(node.id).ok()?;
    let fit = |types: &[DatumType]| {
        inputs.iter().all(|input| {
            types.contains(&input.datum_type) && input.is_plain() && input.rank() == output.rank()
        })
    };
    // Such a node must stay visible, since a saved state may lack the streams of the draws that it overrules.
    let is = |input: &&TypedFact, number: f32| {
        input
            .uniform
            .as_ref()
            .is_some_and(|value| value.cast_to_scalar::<f32>().is_ok_and(|value| value == number))
    };
    let overrules = match op.is::<Iff>() {
        true => inputs[0].uniform.is_some(),
        false if is_binary::<Or>(op) => inputs.iter().any(|input| is(input, 1.0)),
        false => {
            (is_binary::<Mul>(op) || is_binary::<And>(op))
                && inputs.iter().any(|input| is(input, 0.0))
        }
    };
    if overrules {
        return None;
    } else if op.is::<Cast>() {
        return (output.datum_type == F32 && inputs.len() == 1 && fit(&[Bool, I32]))
            .then_some((None, 1));
    }
    let is_logic =
        fit(&[Bool]) && (is_binary::<And>(op) || is_binary::<Or>(op) || is_unary::<Not>(op));
    if !([F32, Bool].contains(&output.datum_type)
        && (is_logic || fit(&[F32]) || op.is::<Iff>() && fit(&[F32, Bool])))
    {
        return None;
    }
    let exponent = inputs
        .get(1)
        .filter(|_| inputs[0].shape == output.shape)
        .and_then(|fact| fact.uniform.as_ref()?.cast_to_scalar().ok());
    match op.is::<Iff>() {
        true => Some((Some(Step::Select), 3)),
        false => unary(op, exponent)
            .map(|op| (Some(Step::Unary(op)), 1))
            .or_else(|| Some((Some(Step::Binary(binary(op)?)), 2))),
    }
}

/// The steps of the node that gives a value, if only one reader needs that, and at this very shape.
fn steps_of(model: &TypedModel, value: OutletId, shape: &[TDim]) -> Option<Steps> {
    let (node, own) = (model.node(value.node), &fact(model, value).shape);
    if !has_one_reader(model, value) || !own.iter().zip(shape).all(|(a, b)| are_equal(a, b)) {
        return None;
    }
    let steps: Steps = match node
        .op_as::<Fast>()
        .and_then(|op| (&*op.method as &dyn Any).downcast_ref::<Formula>())
    {
        Some(formula) => {
            formula.steps.iter().map(|step| step.map(|slot| node.inputs[slot])).collect()
        }
        None => {
            let (step, count) = own_step(model, node)?;
            node.inputs[..count].iter().copied().map(Step::Push).chain(step).collect()
        }
    };
    (steps.len() <= LONGEST).then_some(steps)
}

/// Gives an elementwise node a formula, which takes in the ops before it.
pub(crate) fn fuse_elementwise(model: &mut TypedModel, id: usize) -> TractResult<()> {
    let node = model.node(id);
    let leaky = node.inner_as::<ElementWiseOp>().and_then(|op| op.0.downcast_ref::<LeakyRelu>());
    let (step, operands) = match (own_step(model, node), leaky) {
        (Some((step, count)), _) => (step, node.inputs[..count].to_vec()),
        (_, Some(leaky)) if node.outputs[0].fact.datum_type == DatumType::F32 => {
            let slope = tensor0(leaky.alpha).broadcast_into_rank(node.outputs[0].fact.rank())?;
            (
                Some(Step::Binary(LEAKY_RELU)),
                vec![node.inputs[0], add_constant(model, &node.name.clone(), slope)?],
            )
        }
        _ => return Ok(()),
    };
    let (node, output) = (model.node(id), &model.node(id).outputs[0].fact);
    let terms =
        Vec::from_iter(operands.iter().map(|&operand| steps_of(model, operand, &output.shape)));
    if terms.iter().all(Option::is_none)
        && (step.is_none() && node.op_is::<Fast>() || elementwise::has_method(node))
    {
        return Ok(());
    }
    let terms = terms
        .into_iter()
        .zip(operands)
        .flat_map(|(steps, operand)| steps.unwrap_or(vec![Step::Push(operand)]));
    let mut inputs = Vec::new();
    let mut slot_of = |value: OutletId| {
        inputs.iter().position(|&own| own == value).unwrap_or_else(|| {
            inputs.push(value);
            inputs.len() - 1
        })
    };
    let steps = terms.chain(step).map(|step| step.map(&mut slot_of)).collect();
    let method = Arc::new(Formula { steps, gives_flags: output.datum_type == DatumType::Bool });
    let op = Fast { replaced: clone_box(node.original()), fact: output.clone(), method };
    model.node_mut(id).op = Box::new(op);
    set_inputs(model, id, &inputs);
    Ok(())
}
