//! tract stores each edge of a graph at both of its ends.

use tract_nnef::internal::*;

/// Derives each value's list of readers from the nodes' inputs, after those were changed in place.
pub fn relink(model: &mut TypedModel) {
    model
        .nodes
        .iter_mut()
        .flat_map(|node| &mut node.outputs)
        .for_each(|output| output.successors.clear());
    for id in 0..model.nodes.len() {
        for (slot, input) in model.nodes[id].inputs.clone().into_iter().enumerate() {
            model.nodes[input.node].outputs[input.slot].successors.push(InletId::new(id, slot));
        }
    }
}
