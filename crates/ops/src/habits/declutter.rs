//! Simplifies a random node: constant inputs move into the op, and needless inputs are dropped.

use tract_nnef::internal::*;
use tract_random_engine::graph::relink;
use tract_random_engine::nnef::is_plain;
use tract_random_kernels::Number;

use super::anchors;
use crate::draw::{Argument, Draw, Law, Shape};
use crate::model::streams;
use crate::tensor::{concrete, parameter};

/// A draw, and the inputs of its node.
type Wired = (Draw, TVec<OutletId>);

/// The patch that tract's optimiser asks a random op for.
pub(crate) fn patch(
    draw: &Draw,
    model: &TypedModel,
    node: &TypedNode,
) -> TractResult<Option<TypedModelPatch>> {
    // The first random node checks the whole graph for a stream that is used twice.
    if !model.nodes[..node.id].iter().rev().any(|earlier| Draw::of(earlier.op()).is_some()) {
        streams(model)?;
    }
    let (mut simpler, mut inputs) = with_simpler_inputs(draw, model, node)?;
    if simpler.shape == Shape::Like && can_drop_like(draw, model, node)? {
        simpler.shape = Shape::Given(node.outputs[0].fact.shape.clone());
        simpler.law.datum_type = Some(node.outputs[0].fact.datum_type);
        inputs.remove(draw.like_input());
    }
    inputs.extend(anchors_of(&simpler, model, node, &inputs));
    rule_if!(*inputs != *node.inputs || simpler != *draw);
    TypedModelPatch::replace_single_op(model, node, &inputs, simpler.into_op()).map(Some)
}

/// Simplifies the random nodes of a model that was just read, in place. tract searches the whole
/// graph for each patch, so leaving this to it would take quadratic time.
pub fn simplify_draws(model: &mut TypedModel) -> TractResult<()> {
    for id in 0..model.nodes.len() {
        let node = model.node(id);
        let Some(draw) = Draw::of(node.op()) else { continue };
        let (simpler, mut inputs) = with_simpler_inputs(draw, model, node)?;
        inputs.extend(anchors_of(&simpler, model, node, &inputs));
        let node = model.node_mut(id);
        node.op = simpler.into_op();
        node.inputs = inputs.into_vec();
    }
    relink(model);
    Ok(())
}

fn anchors_of(
    simpler: &Draw,
    model: &TypedModel,
    node: &TypedNode,
    read: &[OutletId],
) -> TVec<OutletId> {
    // Another engine's transform orders the draws through anchors of its own, and a pulsed model's
    // inputs no longer line up with the node.
    if simpler.stream.generator.sequential().is_some() || simpler.is_pulsed() {
        let present = Draw::of(node.op()).map_or(0, Draw::read_input_count);
        return node.inputs[present..].into();
    }
    anchors::needed(model, node, simpler, read)
}

/// Moves constant scalars from the inputs into the op, where they are checked and prepared once.
/// The inputs that it gives are those that are still read.
fn with_simpler_inputs(draw: &Draw, model: &TypedModel, node: &TypedNode) -> TractResult<Wired> {
    let (mut simpler, mut arguments) = (draw.clone(), draw.law.arguments.clone());
    let mut inputs: TVec<_> = node.inputs[..draw.argument_inputs().start].into();
    let from_inputs = arguments.iter_mut().filter(|argument| **argument == Argument::Input);
    for (argument, &input) in from_inputs.zip(&node.inputs[draw.argument_inputs()]) {
        match constant_scalar(model.outlet_fact(input)?) {
            Some(number) if draw.addressing.batch_axes == 0 => {
                *argument = Argument::Constant(number)
            }
            _ => inputs.push(input),
        }
    }
    if arguments != draw.law.arguments {
        let law = Law::new(draw.distribution(), arguments).with_context(|| draw.to_string())?;
        simpler.law = Law { datum_type: draw.law.datum_type, ..law };
    }
    if let Shape::Given(_) = draw.shape {
        simpler.law.datum_type = Some(node.outputs[0].fact.datum_type);
    }
    Ok((simpler, inputs))
}

/// The value of a constant of rank 0.
pub(crate) fn constant_scalar(fact: &TypedFact) -> Option<Number> {
    let value = fact.konst.as_ref().filter(|value| value.rank() == 0)?;
    parameter(&*value.cast_to_dt(concrete(value.datum_type())).ok()?).ok()?.as_number()
}

/// Whether a `RandomLike` knows its shape without its input, and nothing else needs that input.
fn can_drop_like(draw: &Draw, model: &TypedModel, node: &TypedNode) -> TractResult<bool> {
    if draw.addressing.batch_axes > 0
        || draw.is_pulsed()
        || draw.stream.generator.sequential().is_some()
    {
        return Ok(false);
    }
    let (like, shape) = (node.inputs[draw.like_input()], &node.outputs[0].fact.shape);
    let input_dims: Vec<&TDim> = model
        .inputs
        .iter()
        .flat_map(|input| model.nodes[input.node].outputs[input.slot].fact.shape.iter())
        .collect();
    let is_known = |dim: &TDim| {
        is_plain(dim)
            && dim.symbols().into_iter().all(|symbol| input_dims.contains(&&symbol.into()))
    };
    let reads_only_its_shape = |inlet: &InletId| {
        Draw::of(model.node(inlet.node).op())
            .is_some_and(|other| other.shape == Shape::Like && other.like_input() == inlet.slot)
    };
    let is_computed_anyway = || {
        model.inputs.contains(&like)
            || model.outputs.contains(&like)
            || !model.outlet_successors(like).iter().all(reads_only_its_shape)
    };
    // If some input has a symbolic batch, `batchify` widens a leading 1 without asking any op.
    let may_widen = shape.first().is_some_and(TDim::is_one)
        && input_dims.iter().any(|dim| dim.as_i64().is_none());
    let is_constant = model.outlet_fact(like)?.konst.is_some();
    Ok(shape.iter().all(is_known) && (is_constant || !(may_widen || is_computed_anyway())))
}
