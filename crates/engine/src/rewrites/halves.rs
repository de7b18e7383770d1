//! Arithmetic on `f16` is done in `f32`. This makes that visible, so that the fast methods apply. A result
//! that feeds only more arithmetic goes on without being rounded, as it does in ONNX Runtime.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::Slice;
use tract_nnef::tract_core::ops::cast::cast;

use crate::graph::{add, add_constant, fact, replace};
use crate::mended::{are_halves, computes, in_f32};
use crate::sealed::{Inner, Sealed};

/// For a value of `f16`, the same in `f32`.
pub(super) type Widened = HashMap<OutletId, OutletId>;

fn computes_on_halves(model: &TypedModel, node: &TypedNode) -> bool {
    let facts = node.inputs.iter().map(|input| fact(model, *input));
    computes(node.inner()) && are_halves(facts.map(|fact| (fact.datum_type, fact.is_plain())))
}

fn only_moves(node: &TypedNode) -> bool {
    node.op_is::<Sealed>() && (node.inner_is::<AxisOp>() || node.inner_is::<Slice>())
}

/// Whether a value feeds arithmetic alone. Any other is rounded for all its readers, since a top-k mask, say,
/// compares it with a copy of itself.
fn may_stay_unrounded(model: &TypedModel, value: OutletId) -> bool {
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        let readers = model.outlet_successors(value).iter().map(|reader| model.node(reader.node));
        let (moves, others): (Vec<_>, Vec<_>) = readers.partition(|reader| only_moves(reader));
        let is_arithmetic = |reader: &&TypedNode| {
            computes_on_halves(model, reader) && reader.outputs[0].fact.datum_type == DatumType::F16
        };
        if model.outputs.contains(&value) || !others.iter().all(is_arithmetic) {
            return false;
        }
        pending.extend(moves.iter().map(|reader| OutletId::from(reader.id)));
    }
    true
}

pub(super) fn compute_in_f32(
    model: &mut TypedModel,
    id: usize,
    widened: &mut Widened,
) -> TractResult<()> {
    let node = model.node(id);
    if !(computes_on_halves(model, node)
        || only_moves(node) && widened.contains_key(&node.inputs[0]))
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
    for (slot, (output, declared)) in outputs.iter_mut().zip(&node.outputs).enumerate() {
        if declared.fact.datum_type == DatumType::F16 {
            let narrow = add(model, &node.name, cast(DatumType::F16), &[*output])?[0];
            if only_moves(&node) || may_stay_unrounded(model, OutletId::new(id, slot)) {
                widened.insert(narrow, *output);
            }
            *output = narrow;
        }
    }
    replace(model, id, &outputs);
    Ok(())
}
