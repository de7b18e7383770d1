//! Arithmetic on `f16` is done in `f32`. This makes that visible, so that the fast methods apply.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::cast::cast;

use crate::graph::{add, add_constant, replace};
use crate::mended::{are_halves, computes, in_f32};
use crate::sealed::Inner;

pub(super) fn compute_in_f32(model: &mut TypedModel, id: usize) -> TractResult<()> {
    let (node, facts) = (model.node(id), model.node_input_facts(id)?);
    if !computes(node.inner())
        || !are_halves(facts.into_iter().map(|fact| (fact.datum_type, fact.is_plain())))
    {
        return Ok(());
    }
    let mut node = node.clone();
    for input in &mut node.inputs {
        *input = match model.outlet_fact(*input)?.konst.clone() {
            Some(value) => add_constant(model, &node.name, value.cast_to::<f32>()?.into_owned())?,
            None => add(model, &node.name, cast(DatumType::F32), &[*input])?[0],
        };
    }
    let mut outputs = add(model, &node.name, in_f32(node.inner()), &node.inputs)?;
    for (output, declared) in outputs.iter_mut().zip(&node.outputs) {
        if declared.fact.datum_type == DatumType::F16 {
            *output = add(model, &node.name, cast(DatumType::F16), &[*output])?[0];
        }
    }
    replace(model, id, &outputs);
    Ok(())
}
