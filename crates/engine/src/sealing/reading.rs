//! Seals the nodes of a graph that tract has built.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::{DynSlice, DynTile, StridedSlice};
use tract_nnef::tract_core::ops::gru_seq::GruSeq;
use tract_nnef::tract_core::ops::konst::Const;
use tract_nnef::tract_core::ops::nn::Resize;
use tract_nnef::tract_core::ops::scan::{InputMapping, Scan};

use super::{forget_guesses, gru, needs_no_seal, seal};
use crate::graph::set_inputs;

/// Seals one node, but not what is in its bodies. It may put new nodes in its place, which stand
/// at the end of the graph and are not sealed yet.
pub fn seal_node(model: &mut TypedModel, id: usize) -> TractResult<()> {
    let node = model.node(id);
    if needs_no_seal(&*node.op) {
        model.node_mut(id).outputs.iter_mut().for_each(|output| output.fact.uniform_tdim = None);
        return Ok(());
    }
    // Where their bounds are constant, these spell themselves out as plain slices and repeats.
    let is_shorthand = node.op_is::<StridedSlice>()
        || node.op_is::<DynSlice>()
        || node.op_is::<DynTile>()
        || node.op_is::<Resize>();
    let patch = match node.op_as::<GruSeq>() {
        Some(op) => Some(gru::as_scan(op, model, node)?),
        None if is_shorthand => node.op.declutter(model, node)?,
        None => None,
    };
    if let Some(patch) = patch {
        return patch.apply(model);
    }
    move_constants_into_body(model, id)?;
    let op = model.node(id).op.clone();
    model.node_mut(id).outputs.iter_mut().for_each(|output| forget_guesses(&*op, &mut output.fact));
    let sealed = seal(op, &model.node_input_facts(id)?);
    model.node_mut(id).op = sealed;
    Ok(())
}

/// NNEF gives a Scan's weights as inputs.
fn move_constants_into_body(model: &mut TypedModel, id: usize) -> TractResult<()> {
    let Some(mut op) = model.node(id).op_as::<Scan>().cloned() else { return Ok(()) };
    let (sources, mappings) =
        (std::mem::take(&mut op.body.inputs), std::mem::take(&mut op.input_mapping));
    let mut inputs = Vec::new();
    for ((source, mapping), &input) in sources.into_iter().zip(mappings).zip(&model.node(id).inputs)
    {
        let (given, inner) = (model.outlet_fact(input)?, op.body.node_mut(source.node));
        if let (InputMapping::Full, Some(value)) = (&mapping, &given.konst) {
            inner.op = Box::new(Const::new_with_opt_exotic_fact(
                value.clone(),
                given.exotic_fact.clone(),
            )?);
            inner.outputs[0].fact = given.clone();
            continue;
        }

        op.body.inputs.push(source);
        op.input_mapping.push(mapping);
        inputs.push(input);
    }
    model.node_mut(id).op = Box::new(op);
    set_inputs(model, id, &inputs);
    Ok(())
}
