//! When a Scan, an RNN, a GRU or an LSTM starts from its initial state.
//!
//! tract reads that state in a session's first run only, and then carries its own from run to run.
//! That suits streaming, and stays so where the initial state follows from constants and shapes.
//! Any other initial state is read in every run.

mod guarded;

use std::collections::HashSet;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::gru_seq::GruSeq;
use tract_nnef::tract_core::ops::scan::Scan;

use crate::dims::at_most;
use crate::ops::{Barrier, CheckIndices, Dims, Fit};
pub use guarded::{GuardState, Guarded};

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

/// A recurrent node's initial states, its number of steps, and whether it carries state.
fn anatomy<'m>(
    model: &'m TypedModel,
    node: &TypedNode,
) -> Option<(TVec<OutletId>, &'m TDim, bool)> {
    let dim = |slot: usize, axis: usize| model.outlet_fact(node.inputs[slot]).ok()?.shape.get(axis);
    if let Some(op) = node.op_as::<GruSeq>() {
        return Some((tvec![*node.inputs.last()?], dim(0, 1)?, !op.reset_every_turn));
    }
    let op = node.op_as::<Scan>()?;
    let states =
        op.input_mapping.iter().zip(&node.inputs).filter(|(mapping, _)| mapping.is_state());
    let steps = op
        .input_mapping
        .iter()
        .enumerate()
        .find_map(|(slot, mapping)| dim(slot, mapping.as_scan()?.axis))?;
    Some((states.map(|(_, input)| *input).collect(), steps, !op.reset_every_turn))
}

/// Makes a recurrent node read its initial state on each evaluation. Other nodes stay as they are.
pub fn restart_each_time(node: &mut TypedNode) {
    if let Some(op) = node.op_as_mut::<Scan>() {
        op.reset_every_turn = true;
    } else if let Some(op) = node.op_as_mut::<GruSeq>() {
        op.reset_every_turn = true;
    }
}

/// Makes a recurrent node read an initial state that depends on values. Returns whether it also
/// needs a [`GuardRequest`](crate::guards::GuardRequest): if it may have no steps, or carries a state whose shape may change.
pub fn follow_initial_state(model: &mut TypedModel, id: usize) -> bool {
    let Some((states, steps, mut carries)) = anatomy(model, model.node(id)) else { return false };
    let may_be_empty = !states.is_empty() && !at_most(&1.into(), steps);
    if states.iter().any(|&state| depends_on_values(model, state)) {
        restart_each_time(model.node_mut(id));
        carries = false;
    }
    may_be_empty
        || carries
            && states
                .iter()
                .any(|&state| model.outlet_fact(state).is_ok_and(|fact| !fact.shape.is_concrete()))
}
