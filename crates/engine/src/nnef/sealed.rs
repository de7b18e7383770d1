//! Writes a sealed op as tract writes the op inside it.

use tract_nnef::ast::QuantFormat;
use tract_nnef::internal::*;
use tract_nnef::ser::rewrite_model;
use tract_nnef::tract_core::ops::cnn::{Conv, Deconv};
use tract_nnef::tract_core::ops::einsum::EinSum;
use tract_nnef::tract_core::ops::nn::Reduce;

use crate::graph::alone;
use crate::sealed::Sealed;

/// Adds the writer to a registry.
pub fn register_sealed(registry: &mut Registry) {
    registry.register_dumper(|ast, node, op: &Sealed| {
        let op = op.unsealed(&ast.model.node_input_facts(node.id)?)?;
        let is_spelled_otherwise =
            op.is::<EinSum>() || op.is::<Conv>() || op.is::<Deconv>() || op.is::<Reduce>();
        // tract's form of an empty product is cut off from the nodes that define its symbols.
        let (inputs, outputs) = ast.model.node_facts(node.id)?;
        let is_empty = |fact: &&TypedFact| fact.shape.contains(&0.into());
        let is_product = op.downcast_ref::<EinSum>().is_some_and(|op| op.q_params.is_none());
        if is_spelled_otherwise && is_empty(&outputs[0])
            || is_product && inputs.iter().any(is_empty)
        {
            return super::overrides::zeros(ast, node);
        }
        match is_spelled_otherwise {
            true => write_rewritten(ast, node, op),
            false => write(ast, &TypedNode { op, ..node.clone() }),
        }
        .map(Some)
    });
}

/// Writes a node by the first registry that knows its op.
pub(super) fn write(ast: &mut IntoAst, node: &TypedNode) -> TractResult<Arc<RValue>> {
    for registry in &ast.framework.registries {
        if let Some(value) = registry.serialize(ast, node)? {
            if !ast.registries.contains(&registry.id) {
                ast.registries.push(registry.id.clone());
            }
            return Ok(value);
        }
    }
    bail!("NNEF has no form for {node}")
}

/// Writes an op that tract first turns into NNEF's own, such as a product into `matmul` and
/// `transpose`. tract sees the node alone.
fn write_rewritten(
    ast: &mut IntoAst,
    node: &TypedNode,
    op: Box<dyn TypedOp>,
) -> TractResult<Arc<RValue>> {
    // Scales and zero points must be constants. Weights are in the document already.
    let is_quantised = node.inputs.len() > 3;
    let (mut model, inputs) = alone(ast.model, node, op, |value| is_quantised && value.rank() < 2)?;
    rewrite_model(&mut model)?;
    for own in &mut model.nodes {
        own.name = ast.model.unique_name(format!("{}__{}", node.name, own.id)).replace('.', "_");
    }
    let mut inner = IntoAst::new(ast.framework, &model);
    inner.parent = ast.parent;
    inner.mapping.extend(
        model.inputs.iter().copied().zip(inputs.iter().map(|input| ast.mapping[input].clone())),
    );
    for own in model.eval_order()?.into_iter().map(|id| model.node(id)) {
        if inner.mapping.contains_key(&own.id.into()) {
            continue;
        }
        let mut value = write(&mut inner, own)?;
        // The output is assigned to the node's own name by the caller.
        if model.outputs[0] != own.id.into() {
            value = inner.force_variable(&own.name, &value);
            let format = QuantFormat::from_dt(own.outputs[0].fact.datum_type);
            if let (RValue::Identifier(name), Some(format)) = (&*value, format) {
                inner.quantization.insert(name.clone(), format);
            }
        }
        inner.mapping.insert(own.id.into(), value);
    }
    ast.body.extend(inner.body);
    ast.tensors.extend(inner.tensors);
    ast.quantization.extend(inner.quantization);
    ast.fragments.extend(inner.fragments);
    ast.registries.extend(inner.registries);
    ast.registries.sort();
    ast.registries.dedup();
    Ok(inner.mapping[&model.outputs[0]].clone())
}
