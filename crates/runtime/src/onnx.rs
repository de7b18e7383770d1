//! Reads ONNX. All that needs the feature `onnx` is here.

use tract_nnef::internal::*;
use tract_random_engine::errors::Dim;
use tract_random_engine_onnx::Origin;
use tract_random_onnx::LoadOptions;
use tract_random_onnx::internal::load_decoded;
use tract_random_onnx::prelude::*;
use tract_random_onnx::tract_onnx::pb::tensor_shape_proto::dimension::Value as Dimension;
use tract_random_onnx::tract_onnx::pb::{GraphProto, ValueInfoProto, type_proto};

use crate::description::Declared;
use crate::files::Files;
use crate::options::Options;
use crate::source::{Place, Source};

pub(crate) fn read(source: &Source, options: &Options) -> TractResult<(TypedModel, Declared)> {
    let onnx = tract_random_onnx::tract_onnx::onnx();
    let onnx = match options.no_workarounds {
        true => onnx.with_tract_random_ops_only(),
        false => onnx.with_tract_random(),
    };
    let origin = match &source.place {
        Place::Path(path) => Origin::Path(path),
        Place::Bytes(bytes) => Origin::Bytes(bytes),
    };
    let (proto, beside) = origin.decode(&source.external_data)?;
    let mut declared = proto.graph.as_ref().map(declared).unwrap_or_default();
    if let Place::Path(path) = &source.place {
        declared.files = Files::of(beside.into_iter().chain([path.clone()]).collect());
    }
    let symbols = options.symbols.iter();
    let loading = symbols.fold(LoadOptions::default(), |all, (name, value)| all.set(name, *value));
    Ok((load_decoded(&loading, &onnx, proto, origin)?, declared))
}

fn declared(graph: &GraphProto) -> Declared {
    let shape = |info: &ValueInfoProto| {
        let type_proto::Value::TensorType(tensor) = info.r#type.as_ref()?.value.as_ref()?;
        let dims = tensor.shape.as_ref()?.dim.iter().map(|dim| match &dim.value {
            Some(Dimension::DimValue(len)) => {
                usize::try_from(*len).map_or(Dim::Unknown, Dim::Fixed)
            }
            Some(Dimension::DimParam(name)) if !name.is_empty() => Dim::Named(name.clone()),
            _ => Dim::Unknown,
        });
        Some((info.name.clone(), dims.collect()))
    };
    Declared {
        shapes: graph.output.iter().chain(&graph.input).filter_map(shape).collect(),
        texts: vec![
            ("graph_name", graph.name.clone()),
            ("graph_doc_string", graph.doc_string.clone()),
        ],
        files: Files::default(),
    }
}
