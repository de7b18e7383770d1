//! Faster evaluation of the `f32` ops on which models spend their time.
//!
//! tract is tuned for fixed shapes. At a symbolic length it convolves through a buffer many times the
//! input's size, and its small ops spend more on symbols and generic iterators than on arithmetic.
//! Such nodes are replaced by a method, which reads all shapes from the tensors.

mod blocks;
mod casts;
mod convolution;
mod elementwise;
mod experts;
mod formula;
mod functions;
mod fused;
mod integer_convolution;
mod integers;
mod layout;
mod powers;
mod product;
mod take;
#[cfg(test)]
mod tests;

use tract_nnef::internal::*;
use tract_nnef::tract_core::dyn_clone::clone_box;
use tract_nnef::tract_core::ops::cast::Cast;

use crate::graph::{has_one_reader, set_inputs};
use crate::ops::{Fast, Method};
use crate::sealed::{Inner, Sealed};
use crate::tensors::elements;

pub(crate) use blocks::BlockProduct;
pub(crate) use experts::use_experts;
pub(crate) use fused::fuse_elementwise;
pub(crate) use integer_convolution::IntegerConvolution;
pub(crate) use integers::{IntegerProduct, zero_points};
pub(crate) use product::{Packs, is_product};
pub(crate) use take::take_from_packed;

/// A method, and the values that it takes in place of its node's inputs.
type Replacement = (Arc<dyn Method>, Vec<OutletId>);

/// Gives a sealed node or a cast its method, if it has one.
pub(crate) fn use_method(model: &mut TypedModel, id: usize, packs: &mut Packs) -> TractResult<()> {
    let node = model.node(id);
    if !(node.op_is::<Sealed>() || node.op_is::<Cast>()) {
        return Ok(());
    }
    let fused = product::with_bias(model, node).or_else(|| convolution::with_residual(model, node));
    let ((method, inputs), origin) = match fused {
        Some(fused) => fused,
        None => match replacement(model, node, packs)? {
            Some(found) => (found, id),
            None => return Ok(()),
        },
    };
    let replaced = clone_box(model.node(origin).original());
    let op = Fast { replaced, fact: node.outputs[0].fact.clone(), method };
    model.node_mut(id).op = Box::new(op);
    set_inputs(model, id, &inputs);
    // Errors and profiles name the layer, and not the sum that it took in. An output may be known by its node's name.
    if !model.outputs.contains(&id.into())
        && let Ok([sum, layer]) = model.nodes.get_disjoint_mut([id, origin])
    {
        std::mem::swap(&mut sum.name, &mut layer.name);
    }
    Ok(())
}

fn replacement(
    model: &TypedModel,
    node: &TypedNode,
    packs: &mut Packs,
) -> TractResult<Option<Replacement>> {
    let inputs = model.node_input_facts(node.id)?;
    let [Outlet { fact: output, .. }] = &node.outputs[..] else { return Ok(None) };
    rule_if!(inputs.iter().chain([&output]).all(|fact| fact.exotic_fact.is_none()));
    if let Some(found) = layout::reshaping(model, node).or_else(|| casts::replacement(model, node))
    {
        return Ok(Some(found));
    } else if let Some(found) = convolution::replacement(model, node, &inputs)? {
        return Ok(Some(found));
    } else if let Some(found) = product::replacement(model, node, packs)? {
        return Ok(Some(found));
    }
    let methods = [elementwise::method, layout::method, take::method];
    let method = methods.iter().find_map(|method| method(node.inner().as_op(), &inputs, output));
    Ok(method.map(|method| (method, node.inputs.clone())))
}

fn are_f32(facts: &[&TypedFact]) -> bool {
    facts.iter().all(|fact| fact.datum_type == DatumType::F32)
}
