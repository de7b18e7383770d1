//! Seals tract's ops in a graph that our importer did not build.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::submodel::SubmodelOp;
use tract_random_engine::sealing::seal_node;

use crate::control_flow::{If, Loop, bodies_mut};
use crate::habits::run_counter::RunCounter;
use crate::ops::{KeepProbability, NoiseSwitch};

/// Seals the nodes from `first` on, and all in their bodies.
pub fn seal_from(model: &mut TypedModel, first: usize) -> TractResult<()> {
    // Sealing a node may add others.
    let mut id = first;
    while id < model.nodes.len() {
        let node = model.node_mut(id);
        if let Some(op) = node.op_as_mut::<SubmodelOp>() {
            if let Some(inner) = op.model.downcast_mut::<TypedModel>() {
                seal_from(inner, 0)?;
            }
        } else {
            bodies_mut(node)?.into_iter().try_for_each(|body| seal_from(body, 0))?;
            if !is_ours(node) {
                seal_node(model, id)?;
            }
        }
        id += 1;
    }
    Ok(())
}

fn is_ours(node: &TypedNode) -> bool {
    node.op_is::<If>()
        || node.op_is::<Loop>()
        || node.op_is::<KeepProbability>()
        || node.op_is::<NoiseSwitch>()
        || node.op_is::<RunCounter>()
}
