//! Arithmetic on `f16` is done in `f32`. This makes that visible, so that the fast methods apply. A result
//! goes on to the next such op without being rounded, as it does in ONNX Runtime.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::Slice;
use tract_nnef::tract_core::ops::cast::cast;

use crate::graph::{add, add_constant, replace};
use crate::mended::{are_halves, computes, in_f32};
use crate::sealed::{Inner, Sealed};

/// For a value of `f16`, the same in `f32`.
pub(super) type Widened = HashMap<OutletId, OutletId>;

pub(super) fn compute_in_f32(
    model: &mut TypedModel,
    id: usize,
    widened: &mut Widened,
) -> TractResult<()> {
    let (node, facts) = (model.node(id), model.node_input_facts(id)?);
    let only_moves =
        node.op_is::<Sealed>() && (node.inner_is::<AxisOp>() || node.inner_is::<Slice>());
    if !(computes(node.inner()) || only_moves && widened.contains_key(&node.inputs[0]))
        || !are_halves(facts.into_iter().map(|fact| (fact.datum_type, fact.is_plain())))
    {
        return Ok(());
    }
    let mut node = node.clone();
    for input in &mut node.inputs {
        let wide = match (widened.get(input), model.outlet_fact(*input)?.konst.clone()) {
            (Some(&wide), _) => wide,
            (None, Some(value)) => {
                add_constant(model, &node.name, value.cast_to::<f32>()?.into_owned())?
            }
            (None, None) => add(model, &node.name, cast(DatumType::F32), &[*input])?[0],
        };
        widened.insert(std::mem::replace(input, wide), wide);
    }
    let mut outputs = add(model, &node.name, in_f32(node.inner()), &node.inputs)?;
    for (output, declared) in outputs.iter_mut().zip(&node.outputs) {
        if declared.fact.datum_type == DatumType::F16 {
            let narrow = add(model, &node.name, cast(DatumType::F16), &[*output])?[0];
            widened.insert(narrow, std::mem::replace(output, narrow));
        }
    }
    replace(model, id, &outputs);
    Ok(())
}
