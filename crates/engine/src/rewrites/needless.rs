//! Removes ops that give their input, bit for bit.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::{MultiBroadcastTo, Slice};
use tract_nnef::tract_core::ops::binary::TypedBinOp;
use tract_nnef::tract_core::ops::identity::Identity;
use tract_nnef::tract_core::ops::logic::Iff;
use tract_nnef::tract_core::ops::math::{Div, Mul};

use crate::graph::{add_constant, fact, replace};
use crate::sealed::Inner;

pub(crate) fn without_needless_op(
    model: &TypedModel,
    node: &TypedNode,
) -> TractResult<Option<TypedModelPatch>> {
    let inputs = model.node_input_facts(node.id)?;
    let is_one = |slot: usize| {
        let value = inputs[slot].konst.as_ref().and(inputs[slot].uniform.as_ref());
        value.is_some_and(|value| value.cast_to_scalar::<f64>().is_ok_and(|value| value == 1.0))
    };
    let passed = match node.inner_as() {
        Some(TypedBinOp(op, None)) if (op.is::<Mul>() || op.is::<Div>()) && is_one(1) => 0,
        Some(TypedBinOp(op, None)) if op.is::<Mul>() && is_one(0) => 1,
        // This is what is left of a Dropout in a model without noise.
        _ if node.inner_is::<Iff>() && is_one(0) && inputs[2].konst.is_some() => 1,
        _ if node.inner_as::<Slice>().is_some_and(|op| op.start == 0.into()) => 0,
        _ if node.inner_is::<Identity>() || node.inner_is::<MultiBroadcastTo>() => 0,
        _ => return Ok(None),
    };
    let (input, output) = (inputs[passed], &node.outputs[0].fact);
    rule_if!((input.datum_type, &input.shape) == (output.datum_type, &output.shape));
    let (input, output) = (node.inputs[passed], node.id.into());
    // Each of a model's inputs and outputs needs a value of its own for its name.
    rule_if!(
        !model.outputs.contains(&output)
            || !model.outputs.contains(&input) && !model.inputs.contains(&input)
    );
    TypedModelPatch::rewire(model, &[input], &[output], &|_, taps| Ok(taps.into())).map(Some)
}

/// Reshapes or transposes a constant now, which each run would copy otherwise. tract leaves those that have
/// several readers, and by now the others may have packed theirs.
pub(super) fn fold_moves(model: &mut TypedModel, id: usize) -> TractResult<()> {
    let node = model.node(id).clone();
    let constant = node.inputs.first().and_then(|&input| fact(model, input).konst.clone());
    if let (Some(op), Some(constant)) =
        (node.inner_as::<AxisOp>(), constant.filter(|it| it.is_plain()))
        && node.outputs[0].fact.shape.is_concrete()
    {
        let mut moved = constant.into_tensor();
        op.change_tensor(&mut moved, false)?;
        let moved = add_constant(model, &node.name, moved)?;
        replace(model, id, &[moved]);
    }
    Ok(())
}
