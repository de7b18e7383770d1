//! Reads a whole file, which lets it do what no converter of a single node can.

use std::collections::HashSet;

use tract_onnx::Onnx;
use tract_onnx::model::ParsingContext;
use tract_onnx::pb::{GraphProto, ModelProto};
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::dims::set_symbols;
use tract_random_engine::ops::sequence::SEQUENCE;
use tract_random_engine::ops::substitute;

use crate::builder::finish;
use crate::converters::has_foreign_converter;
use crate::origin::Origin;
use crate::proto::{subgraphs, tensor_type};
use crate::tensor::{Weights, take_weights};
use crate::{Graph, axis_names};

/// An ONNX file whose nodes are converted, and which can be typed with any values for its symbols.
pub struct Parsed {
    /// A model without nodes, which has the file's properties and symbols.
    template: TypedModel,
    inputs: Vec<TypedFact>,
    graph: Graph,
}

/// Converts the nodes of a decoded ONNX file, whose functions are inlined.
///
/// The shapes that the file gives for anything but its inputs are ignored.
pub fn parse(onnx: &Onnx, mut proto: ModelProto, origin: Origin) -> TractResult<Parsed> {
    ensure!(
        proto.graph.as_ref().is_some_and(|graph| !graph.output.is_empty()),
        "its graph has no outputs"
    );

    // tract reads the producer and the metadata into the properties of a model without nodes.
    let mut graph = proto.graph.replace(GraphProto::default());
    let template = onnx.parse(&proto, None)?.model;
    let mut weights = Weights::new();
    if let Some(graph) = &mut graph {
        let mut kept = HashSet::new();
        note_foreign_inputs(onnx, graph, &mut kept);
        let freed = graph.initializer.iter_mut().filter(|tensor| !kept.contains(&tensor.name));
        weights = take_weights(&context(onnx, &proto, origin, template.clone()), freed);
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

/// Collects what the nodes with a user's own converter read. Such a converter may look for those
/// weights in the file, so they have to stay there.
fn note_foreign_inputs(onnx: &Onnx, graph: &GraphProto, names: &mut HashSet<String>) {
    for node in &graph.node {
        if has_foreign_converter(onnx, &node.op_type) {
            names.extend(node.input.iter().cloned());
        }
        subgraphs(node).for_each(|body| note_foreign_inputs(onnx, body, names));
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
