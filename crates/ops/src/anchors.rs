//! Anchors: edges from a graph's inputs to a random node that does not read them.
//!
//! tract takes a node that no input reaches to be the same for every iteration, seat and pulse: a
//! Scan would drop its unread input and fail, `batchify` would give every row the same noise, and
//! pulsing would pass the node by. An anchor costs nothing to compute.

use std::collections::HashSet;

use tract_nnef::internal::*;

use crate::draw::Draw;

/// The anchors that `node` should have when it draws `draw` from the inputs `read`.
pub(crate) fn needed(
    model: &TypedModel,
    node: &TypedNode,
    draw: &Draw,
    read: &[OutletId],
    present: &[OutletId],
) -> TVec<OutletId> {
    // An engine's transform orders the draws through these edges.
    if draw.engine.is_some() || draw.pulsing.is_some() {
        return present.into();
    }
    let reached = reached_by_an_input(model, &read[draw.like_input()..]);
    let is_read = |inlet: &InletId| {
        inlet.node != node.id
            && Draw::of(model.node(inlet.node).op())
                .is_none_or(|other| inlet.slot < other.read_inputs())
    };
    let is_needed = |input: &OutletId| {
        !(read.contains(input) || reached && model.outlet_successors(*input).iter().any(is_read))
    };
    model.inputs.iter().copied().filter(is_needed).collect()
}

fn reached_by_an_input(model: &TypedModel, outlets: &[OutletId]) -> bool {
    let (mut pending, mut seen) = (outlets.to_vec(), HashSet::new());
    while let Some(outlet) = pending.pop() {
        if model.inputs.contains(&outlet) {
            return true;
        }
        if seen.insert(outlet.node) {
            pending.extend(&model.node(outlet.node).inputs);
        }
    }
    false
}
