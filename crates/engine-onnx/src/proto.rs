//! Reading the parts of an ONNX file that need no converter.

use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::pb::{GraphProto, NodeProto, TensorShapeProto, ValueInfoProto, type_proto};
use tract_onnx::tract_hir::internal::*;

/// The graphs in a node's attributes.
pub fn subgraphs(node: &NodeProto) -> impl Iterator<Item = &GraphProto> {
    node.attribute.iter().flat_map(|attribute| attribute.g.iter().chain(&attribute.graphs))
}

/// The same, for changing.
pub fn subgraphs_mut(node: &mut NodeProto) -> impl Iterator<Item = &mut GraphProto> {
    node.attribute
        .iter_mut()
        .flat_map(|attribute| attribute.g.iter_mut().chain(&mut attribute.graphs))
}

/// The values that a graph defines itself.
pub(crate) fn defined_names(graph: &GraphProto) -> impl Iterator<Item = &String> {
    let inputs = graph.input.iter().map(|input| &input.name);
    let constants = graph.initializer.iter().map(|constant| &constant.name);
    inputs.chain(constants).chain(graph.node.iter().flat_map(|node| &node.output))
}

/// The rank that a graph declares for a value, if it does.
pub fn declared_rank(info: &ValueInfoProto) -> Option<usize> {
    tensor_type(info).ok().map(|(_, shape)| shape.dim.len())
}

pub(crate) fn tensor_type(info: &ValueInfoProto) -> TractResult<(DatumType, &TensorShapeProto)> {
    let Some(type_proto::Value::TensorType(tensor)) =
        info.r#type.as_ref().and_then(|kind| kind.value.as_ref())
    else {
        bail!("it is no tensor: export the model with tensors as its inputs")
    };
    let element = DataType::try_from(tensor.elem_type).ok();
    let datum_type =
        element.and_then(|element| DatumType::try_from(element).ok()).with_context(|| {
            let name = element
                .map_or(tensor.elem_type.to_string(), |element| element.as_str_name().into());
            format!("tract lacks its type, {name}: export the model with another, such as FLOAT")
        })?;
    Ok((
        datum_type,
        tensor
            .shape
            .as_ref()
            .context("its rank is not given: export the model with a shape for each input")?,
    ))
}
