//! Finds the draws whose values reach no output, such as one that is multiplied by 0.
//!
//! tract's own optimiser drops them. A state that was saved from such a plan lacks their streams,
//! and must load all the same.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::{Gather, Slice, TypedConcat};
use tract_nnef::tract_core::ops::logic::{And, BitAnd, Iff, Or};
use tract_nnef::tract_core::ops::math::Mul;
use tract_random_engine::computations::Computation;
use tract_random_engine::ops::{Computed, is_binary};
use tract_random_engine::sealed::Inner;

use crate::control_flow::subgraphs;
use crate::draw::Draw;

/// The streams whose values may reach an output.
pub(super) fn effective_streams(model: &TypedModel) -> TractResult<Vec<&str>> {
    let (mut streams, mut matters) = (Vec::new(), vec![false; model.nodes.len()]);
    model.outputs.iter().for_each(|output| matters[output.node] = true);
    for node in model.eval_order()?.into_iter().rev().map(|id| model.node(id)) {
        let is_empty = node.outputs.iter().all(|output| output.fact.shape.contains(&0.into()));
        if !matters[node.id] || is_empty {
            continue;
        }
        streams.extend(Draw::of(node.op()).map(Draw::stream));
        for body in subgraphs(node).bodies {
            streams.extend(effective_streams(body)?);
        }
        for slot in (0..node.inputs.len()).filter(|&slot| !is_overruled(model, node, slot)) {
            matters[node.inputs[slot].node] = true;
        }
    }
    Ok(streams)
}

/// Whether the node's result may be the same whatever this input holds.
fn is_overruled(model: &TypedModel, node: &TypedNode, slot: usize) -> bool {
    let is = |slot: usize, number: f32| {
        let value = node
            .inputs
            .get(slot)
            .and_then(|&input| model.outlet_fact(input).ok()?.uniform.as_ref());
        value.is_some_and(|value| value.cast_to_scalar::<f32>().is_ok_and(|value| value == number))
    };
    let is_cut = |reader: &InletId| {
        let op = model.node(reader.node).original();
        let is_computed_slice =
            op.downcast_ref::<Computed>().is_some_and(|op| op.computation == Computation::Slice);
        op.is::<Slice>() || op.is::<Gather>() || is_computed_slice
    };
    match node.original() {
        op if is_binary::<Mul>(op) || is_binary::<And>(op) || is_binary::<BitAnd>(op) => {
            is(usize::from(slot == 0), 0.0)
        }
        op if is_binary::<Or>(op) => is(usize::from(slot == 0), 1.0),
        op if op.is::<Iff>() => slot == 1 && is(0, 0.0) || slot == 2 && is(0, 1.0),
        op if op.is::<TypedConcat>() => {
            !model.outputs.contains(&node.id.into())
                && node.outputs[0].successors.iter().all(is_cut)
        }
        _ => Draw::of(node.op()).is_some_and(|draw| slot >= draw.read_input_count()),
    }
}
