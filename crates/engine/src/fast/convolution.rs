//! A convolution with constant weights prepares them once.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::element_wise::ElementWiseOp;
use tract_nnef::tract_core::ops::nn::LeakyRelu;

use super::{Inner, Replacement, are_f32};
use crate::convolution::Convolution;

/// The method of such a convolution. It takes in a LeakyRelu before it.
pub(super) fn replacement(
    model: &TypedModel,
    node: &TypedNode,
    inputs: &[&TypedFact],
) -> TractResult<Option<Replacement>> {
    rule_if!(inputs.len() == 3 && are_f32(inputs));
    rule_if_some!((weights, bias) = inputs[1].konst.clone().zip(inputs[2].konst.as_deref()));
    rule_if_some!(mut method = Convolution::new(node.inner(), weights, bias)?);
    let before = model.node(node.inputs[0].node);
    method.slope = before
        .inner_as::<ElementWiseOp>()
        .and_then(|op| Some(op.0.downcast_ref::<LeakyRelu>()?.alpha));
    let input = if method.slope.is_some() { before.inputs[0] } else { node.inputs[0] };
    Ok(Some((Arc::new(method), vec![input])))
}
