//! A convolution with constant weights prepares them once, and takes in its neighbours.

use std::any::Any;
use std::iter::zip;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::element_wise::ElementWiseOp;
use tract_nnef::tract_core::ops::math::Add;
use tract_nnef::tract_core::ops::nn::LeakyRelu;

use super::{Fast, Inner, Replacement, are_f32};
use crate::convolution::Convolution;
use crate::dims::are_equal;
use crate::graph::{fact, has_one_reader};
use crate::ops::is_binary;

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

/// The method of a sum of a convolution and a residual of its shape, and the convolution's node.
pub(super) fn with_residual(model: &TypedModel, node: &TypedNode) -> Option<(Replacement, usize)> {
    if !is_binary::<Add>(node.inner()) {
        return None;
    }
    let [a, b] = [0, 1].map(|slot| fact(model, node.inputs[slot]));
    let are_alike = are_f32(&[a, b, &node.outputs[0].fact])
        && a.rank() == b.rank()
        && zip(a.shape.iter(), b.shape.iter()).all(|(a, b)| are_equal(a, b));
    (0..2).filter(|_| are_alike).find_map(|slot| {
        let (sums, before) = (node.inputs[slot], model.node(node.inputs[slot].node));
        let fast = before.op_as::<Fast>().filter(|_| has_one_reader(model, sums))?;
        let &[input] = &before.inputs[..] else { return None };
        let replacement = (fast.method.clone(), vec![input, node.inputs[1 - slot]]);
        (&*fast.method as &dyn Any).is::<Convolution>().then_some((replacement, before.id))
    })
}
