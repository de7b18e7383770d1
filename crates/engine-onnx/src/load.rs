//! Reads a whole file, which lets it do what no converter of a single node can.

use std::collections::HashSet;
use std::path::Path;

use prost::Message;
use tract_onnx::Onnx;

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::tensor_proto::DataType;

use tract_onnx::pb::{GraphProto, ModelProto, TensorShapeProto, ValueInfoProto, type_proto};
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::dims::set_symbols;

use tract_random_engine::ops::substitute;
use tract_random_engine::sequence::SEQUENCE;

use crate::builder::finish;
use crate::functions::inline_functions;
use crate::tensor::{Weights, take_weights};
use crate::{Graph, axis_names};

/// Where a model was decoded from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// A file, beside which its external data lies.
    Path(&'a Path),
    /// Memory.
    Bytes(&'a [u8]),
}

impl<'a> Origin<'a> {
    /// Decodes the model.
    pub fn decode(self, onnx: &Onnx) -> TractResult<ModelProto> {
        match self {
            Origin::Path(path) => onnx.proto_model_for_path(path),
            Origin::Bytes(bytes) => Ok(ModelProto::decode(bytes)?),
        }
    }

    /// The folder of the model's external data.
    pub fn folder(self) -> Option<&'a str> {
        let Origin::Path(path) = self else { return None };
        path.parent()?.to_str()
    }

    pub(crate) fn bytes(self) -> std::io::Result<Cow<'a, [u8]>> {
        match self {
            Origin::Path(path) => std::fs::read(path).map(Cow::Owned),
            Origin::Bytes(bytes) => Ok(bytes.into()),
        }
    }
}

/// An ONNX file whose nodes are converted, and which can be typed with any values for its symbols.
pub struct Parsed {
    /// A model without nodes, which has the file's properties and symbols.
    template: TypedModel,
    inputs: Vec<TypedFact>,
    graph: Graph,
}

/// Converts the nodes of a decoded ONNX file.
///
/// The shapes that the file gives for anything but its inputs are ignored. With `frees_weights`, the
/// weights are never held twice, and so a user's own converter does not find them in the proto.
pub fn parse(
    onnx: &Onnx,
    mut proto: ModelProto,
    origin: Origin,
    frees_weights: bool,
) -> TractResult<Parsed> {
    ensure!(
        proto.graph.as_ref().is_some_and(|graph| !graph.output.is_empty()),
        "its graph has no outputs"
    );
    inline_functions(&mut proto, origin)?;

    // tract reads the producer and the metadata into the properties of a model without nodes.
    let mut graph = proto.graph.replace(GraphProto::default());
    let template = onnx.parse(&proto, None)?.model;
    let mut weights = Weights::new();
    if let Some(graph) = graph.as_mut().filter(|_| frees_weights) {
        weights =
            take_weights(&context(onnx, &proto, origin, template.clone()), &mut graph.initializer);
    }
    proto.graph = graph;
    let model = TypedModel {
        symbols: template.symbols.clone(),
        properties: template.properties.clone(),
        ..TypedModel::default()
    };
    let ctx = context(onnx, &proto, origin, template);
    let proto_graph = proto.graph.as_ref().expect("it has outputs");
    let graph = Graph::parse_with(&ctx, proto_graph, weights)?;
    if let Some(name) = graph.captures().first() {
        bail!("nothing defines the value {name:?}, which a node or an output reads");
    }

    let declared: HashMap<_, _> =
        proto_graph.input.iter().map(|input| (&input.name, input)).collect();
    ensure!(declared.len() == proto_graph.input.len(), "two inputs have one name");
    let inputs: Vec<_> = graph.inputs().iter().map(|name| declared[name]).collect();
    let mut facts = Vec::new();
    for (slot, input) in inputs.iter().enumerate() {
        let (datum_type, shape) =
            tensor_type(input).with_context(|| format!("the input {:?}", input.name))?;
        facts.push(datum_type.fact(axis_names::dims(&model.symbols, slot, shape)));
    }
    Ok(Parsed { template: model, inputs: facts, graph })
}

impl Parsed {
    /// The names of the outputs.
    pub fn outputs(&self) -> &[String] {
        self.graph.outputs()
    }

    /// Types the graph. The input dimensions that `symbols` names are fixed before anything else.
    pub fn typed(&self, symbols: &[(String, i64)]) -> TractResult<TypedModel> {
        let mut model = self.template.clone();
        let (values, mut sources) = (set_symbols(&model.symbols, symbols)?, tvec![]);
        for (name, fact) in self.graph.inputs().iter().zip(&self.inputs) {
            let shape = substitute(&fact.shape, &values)?;
            sources.push(model.add_source(name, fact.datum_type.fact(shape))?);
        }
        model.outputs = self.graph.wire(&mut model, "", &sources)?.to_vec();
        for (slot, name) in self.outputs().iter().enumerate() {
            ensure!(
                model.output_fact(slot)?.datum_type != SEQUENCE,
                "the output {name:?} is a sequence: export the model with tensors as its outputs, by stacking the list"
            );
        }
        finish(&mut model)?;
        Ok(model)
    }
}

fn context<'a>(
    onnx: &'a Onnx,
    proto: &'a ModelProto,
    origin: Origin<'a>,
    template: InferenceModel,
) -> ParsingContext<'a> {
    let standard =
        proto.opset_import.iter().find(|import| matches!(&*import.domain, "" | "ai.onnx"));
    ParsingContext {
        onnx_operator_set_version: standard.map_or(0, |import| import.version),
        framework: onnx,
        model: proto,
        parent_graphs: vec![],
        model_dir: origin.folder(),
        template,
    }
}

/// The symbols in the shapes of a model's inputs.
pub fn input_symbols(model: &TypedModel) -> HashSet<Symbol> {
    let shapes =
        model.inputs.iter().map(|input| &model.node(input.node).outputs[input.slot].fact.shape);
    shapes.flat_map(|shape| shape.iter()).flat_map(TDim::symbols).collect()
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
