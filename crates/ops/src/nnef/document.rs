//! Reads the text of a `graph.nnef`, before tract parses it.
//!
//! tract has no hook for a graph that it has read, so a last statement is added which seals it. Nor has it
//! one for its parser, so a standard document reaches ours as the argument of a primitive.

use std::path::Path;

use tract_nnef::ast::Document;
use tract_nnef::internal::tract_itertools::Itertools;
use tract_nnef::internal::*;
use tract_nnef::resource::{GRAPH_NNEF_FILENAME, GraphNnef};
use tract_random_engine::errors::AcrossTract;
use tract_random_engine::nnef::standard;
use tract_random_engine::nnef::tokens::{Token, tokens};

use super::{limits, stock, text};
use crate::files::read_text;
use crate::sealing::seal_from;

const SEAL: &str = "tract_random_private_seal";
const STANDARD: &str = "tract_random_private_standard";

/// Whether a statement that assigns this name was added here, and is not in the file.
pub(super) fn is_added(name: &str) -> bool {
    [SEAL, STANDARD].contains(&name)
}

pub(super) fn register(registry: &mut Registry) {
    let output = [("output", TypeName::Scalar.tensor())];
    registry.register_primitive(SEAL, &[], &output, |builder, call| {
        seal_graph(builder, call).summed_up()
    });
    registry.register_primitive(
        STANDARD,
        &[TypeName::String.named("text")],
        &output,
        |builder, call| build_standard(builder, call).summed_up(),
    );
}

/// A document for tract whose only statement holds the text of a standard one.
fn wrapped(text: &str) -> TractResult<String> {
    let Document { version, extension, graph_def: graph, .. } = standard::parse(text)?;
    let extensions =
        extension.iter().map(|(name, rest)| format!("extension {} {rest};", name.0)).join(" ");
    let [inputs, outputs] =
        [graph.parameters, graph.results].map(|names| names.iter().map(|name| &name.0).join(", "));
    let (name, text) = (graph.id.0, text::encode(text));
    Ok(format!(
        "version {version}; {extensions} graph {name}({inputs}) -> ({outputs}) {{ {STANDARD} = {STANDARD}(\"{text}\"); }}"
    ))
}

fn build_standard(builder: &mut ModelBuilder, call: &ResolvedInvocation) -> TractResult<Value> {
    let document = standard::parse(&text::decode(&call.named_arg_as::<String>(builder, "text")?)?)?;
    let results = standard::build(builder, &document)?;
    let scope = builder.scopes.last_mut().context("there is no graph to build")?;
    scope.extend(
        document.graph_def.results.into_iter().zip(results.iter().copied().map(Value::Wire)),
    );
    results.first().copied().map(Value::Wire).context("the graph has no outputs")
}

fn seal_graph(builder: &mut ModelBuilder, _: &ResolvedInvocation) -> TractResult<Value> {
    let names = &builder.proto_model.doc.graph_def.results;
    let scope = builder.scopes.last_mut().context("there is no graph to seal")?;
    let mut results = Vec::new();
    for name in names {
        let Some(Value::Wire(result)) = scope.get(name) else {
            bail!("nothing defines the output {:?}", name.0)
        };
        results.push(*result);
    }
    // Sealing may put another node in an output's place.
    builder.model.outputs = results;
    seal_from(&mut builder.model, 0)?;
    scope.extend(names.iter().cloned().zip(builder.model.outputs.iter().copied().map(Value::Wire)));
    builder.model.outputs.first().copied().map(Value::Wire).context("the graph has no outputs")
}

pub(super) struct GraphLoader;

impl ResourceLoader for GraphLoader {
    fn name(&self) -> StaticName {
        "GraphNnefLoader".into()
    }

    fn try_load(
        &self,
        path: &Path,
        reader: &mut dyn std::io::Read,
        _: &Nnef,
    ) -> TractResult<Option<(String, Arc<dyn Resource>)>> {
        rule_if!(path.ends_with(GRAPH_NNEF_FILENAME));
        let text = read_text(reader)?;
        limits::check_nesting(&text)?;
        // A condition may end a recursion, so there the calls are counted as they are made.
        let is_standard = path == Path::new(GRAPH_NNEF_FILENAME) && standard::is_standard(&text);
        if !is_standard || tokens(&text).all(|token| token != Token::Word("if")) {
            limits::check_calls(&text)?;
        }
        // tract reads a submodel's folder with a framework of its own, which lacks our names.
        let is_submodel = path != Path::new(GRAPH_NNEF_FILENAME);
        let mut text = match () {
            _ if is_standard => wrapped(&text)?,
            _ if is_submodel => text,
            _ => stock::rename_calls(&text),
        };
        if let Some(end) = limits::end_of_graph(&text).filter(|_| !is_submodel) {
            text.insert_str(end, &format!("{SEAL} = {SEAL}();"));
        }
        Ok(Some((path.to_string_lossy().into_owned(), Arc::new(GraphNnef(text)))))
    }
}
