//! Which nodes stay in `f32`, because `f16` would change the law and not only round its values.

use tract_nnef::internal::*;

use tract_random_engine::computations::Computation;
use tract_random_engine::ops::{
    Assume, Barrier, Computed, Dims, Fit, Hint, is_elementwise, moves_elements,
};
use tract_random_engine::sealed::Inner;

use crate::control_flow::subgraphs;
use crate::draw::Draw;
use crate::stock_generator::StockTract;

/// For each node, whether it stays in `f32`. These do:
///
/// - A draw that reaches a comparison or a cast to an integer through elementwise ops alone, with
///   those ops. In `f16` a uniform has 2048 values, so most of 5000 indices would never be drawn.
/// - The constants that those ops read, and the constant parameters of any draw. As an `f16`, a
///   probability of 0.9998 is 1.
/// - A draw from another engine's generator that has no `f16`.
pub(super) fn in_single_precision(model: &TypedModel) -> TractResult<Vec<bool>> {
    let (order, none) = (model.eval_order()?, vec![false; model.nodes.len()]);
    // A node follows a draw if only elementwise ops on floats lie between them. It is constant if its
    // values follow from constants and shapes.
    let (mut follows_a_draw, mut is_constant) = (none.clone(), none.clone());
    for node in order.iter().map(|&id| model.node(id)) {
        let read = || value_inputs(node).iter().map(|input| input.node);
        let is_draw = Draw::of(node.op()).is_some();
        let carries_floats =
            |input: &OutletId| follows_a_draw[input.node] && gives_floats(model.node(input.node));
        follows_a_draw[node.id] =
            is_draw || follows_elements(node) && value_inputs(node).iter().any(carries_floats);
        is_constant[node.id] = !(is_draw || TypedModel::is_source(&node.op))
            && subgraphs(node).bodies.is_empty()
            && read().all(|input| is_constant[input]);
    }

    let mut kept = none;
    for node in order.iter().rev().map(|&id| model.node(id)) {
        if let Some(draw) = Draw::of(node.op()) {
            let generator = draw.stream.generator.sequential();
            kept[node.id] |=
                generator.is_some_and(|generator| generator.name() != StockTract::NAME);
            for slot in draw.argument_inputs().filter(|&slot| Some(slot) != draw.data_input()) {
                kept[node.inputs[slot].node] |= is_constant[node.inputs[slot].node];
            }
            continue;
        }
        kept[node.id] |= follows_a_draw[node.id] && !gives_floats(node);
        if kept[node.id] {
            for input in value_inputs(node).iter().map(|input| model.node(input.node)) {
                kept[input.id] |=
                    is_constant[input.id] || follows_a_draw[input.id] && gives_floats(input);
            }
        }
    }
    Ok(kept)
}

fn gives_floats(node: &TypedNode) -> bool {
    node.outputs.iter().any(|output| output.fact.datum_type.is_float())
}

/// Whether each element of the output follows from one element of each input.
fn follows_elements(node: &TypedNode) -> bool {
    let maps = node
        .op_as::<Computed>()
        .is_some_and(|op| matches!(op.computation, Computation::Map { .. }));
    is_elementwise(node.inner())
        || moves_elements(node.inner())
        || maps
        || passes_on_its_first_input(node)
}

fn passes_on_its_first_input(node: &TypedNode) -> bool {
    let reshapes =
        |op: &Computed| matches!(op.computation, Computation::Reshape { .. } | Computation::Expand);
    node.op_as::<Computed>().is_some_and(reshapes)
        || node.op_is::<Barrier>()
        || node.op_is::<Fit>()
        || node.op_is::<Assume>()
        || node.op_is::<Hint>()
}

/// The inputs whose values make up the output. Others only give it its shape.
fn value_inputs(node: &TypedNode) -> &[OutletId] {
    match node {
        _ if node.op_is::<Dims>() => &[],
        _ if passes_on_its_first_input(node) => &node.inputs[..1],
        _ => &node.inputs,
    }
}
