//! Anchors: edges from a graph's inputs to a random node that does not read them.
//!
//! tract takes a node that no input reaches to be the same for every iteration, row and pulse. A
//! Scan would drop its unread input and fail, `batchify` would give every row the same noise, and
//! pulsing would skip the node. An anchor costs nothing to compute.

use std::collections::{HashSet, VecDeque};

use tract_nnef::internal::*;

use crate::draw::Draw;

/// The graph inputs to attach to a random node so that tract sees it as depending on them. `read`
/// are the inputs that the node reads.
///
/// If what it reads already depends on the graph's inputs, it needs only those that nothing reads.
pub(super) fn needed(
    model: &TypedModel,
    node: &TypedNode,
    draw: &Draw,
    read: &[OutletId],
) -> TVec<OutletId> {
    let depends = depends_on_inputs(model, node, &read[draw.like_input()..]);
    let is_reader = |inlet: &InletId| {
        inlet.node != node.id
            && Draw::of(model.node(inlet.node).op())
                .is_none_or(|other| inlet.slot < other.read_input_count())
    };
    let is_needed = |input: &OutletId| {
        !(read.contains(input) || depends && model.outlet_successors(*input).iter().any(is_reader))
    };
    model.inputs.iter().copied().filter(is_needed).collect()
}

/// Searches backwards from `outlets`, nearest first. To keep the total time linear, the search
/// stops at another random node, since anchors make every random node depend on the graph's inputs.
/// For the same reason it stops at a value that is the only input of an earlier random node.
fn depends_on_inputs(model: &TypedModel, node: &TypedNode, outlets: &[OutletId]) -> bool {
    let is_earlier_draws_only_input = |inlet: &InletId| {
        let other = model.node(inlet.node);
        other.id < node.id && other.inputs.len() == 1 && Draw::of(other.op()).is_some()
    };
    let (mut pending, mut seen) = (VecDeque::from_iter(outlets.iter().copied()), HashSet::new());
    while let Some(outlet) = pending.pop_front() {
        let earlier = model.node(outlet.node);
        if model.inputs.contains(&outlet)
            || Draw::of(earlier.op()).is_some()
            || model.outlet_successors(outlet).iter().any(is_earlier_draws_only_input)
        {
            return true;
        }
        if seen.insert(earlier.id) {
            pending.extend(&earlier.inputs);
        }
    }
    false
}
