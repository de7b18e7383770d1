//! When a Scan, an RNN, a GRU or an LSTM starts from its initial state.
//!
//! One whose initial state follows from constants and shapes carries its state from run to run of a
//! session, which suits streaming. Any other initial state is read in every run.

use std::collections::HashSet;

use tract_nnef::internal::*;

use tract_nnef::tract_core::ops::scan::Scan;

use crate::ops::{Barrier, CheckIndices, Dims, Fit};
use crate::sealed::Inner;

/// Whether the model was made by `tract-pulse`, so that its runs are the pieces of one stream.
pub fn is_pulsed(model: &TypedModel) -> bool {
    model.properties.contains_key("pulse.delay")
}

/// Whether a value depends on an input's values or on a draw, and not just on shapes and constants.
pub fn depends_on_values(model: &TypedModel, value: OutletId) -> bool {
    let (mut pending, mut seen) = (vec![value.node], HashSet::new());
    while let Some(node) = pending.pop().map(|id| model.node(id)) {
        let read = match node {
            _ if TypedModel::is_source(&node.op) || node.op.validation() == Validation::Random => {
                return true;
            }
            _ if node.op_is::<Dims>() => 0,
            _ if node.op_is::<Barrier>() || node.op_is::<Fit>() || node.op_is::<CheckIndices>() => {
                1
            }
            _ => node.inputs.len(),
        };
        pending.extend(
            node.inputs[..read].iter().map(|input| input.node).filter(|&id| seen.insert(id)),
        );
    }
    false
}

/// Makes a Scan read its initial state on each evaluation if that depends on values.
pub fn follow_initial_state(model: &mut TypedModel, id: usize) {
    let node = model.node(id);
    let Some(op) = node.inner_as::<Scan>() else { return };
    let mut inputs = op.input_mapping.iter().zip(&node.inputs);
    if inputs.any(|(mapping, &input)| mapping.is_state() && depends_on_values(model, input))
        && let Some(op) = model.node_mut(id).inner_as_mut::<Scan>()
    {
        op.reset_every_turn = true;
    }
}

/// Makes a Scan carry its state from run to run, unless its initial state depends on values.
pub fn carry_if_constant(model: &mut TypedModel, id: usize) {
    if let Some(op) = model.node_mut(id).inner_as_mut::<Scan>() {
        op.reset_every_turn = false;
        follow_initial_state(model, id);
    }
}
