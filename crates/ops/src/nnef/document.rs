//! Reads the text of a `graph.nnef`, before tract parses it.
//!
//! tract has no hook for a graph that it has read, so a last statement is added which seals it.

use std::path::Path;

use tract_nnef::internal::*;
use tract_nnef::resource::{GRAPH_NNEF_FILENAME, GraphNnef};

use super::{limits, stock};
use crate::files::read_text;
use crate::sealing::seal_from;

const SEAL: &str = "tract_random_private_seal";

pub(super) fn register(registry: &mut Registry) {
    registry.register_primitive(SEAL, &[], &[("output", TypeName::Scalar.tensor())], seal_graph);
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
        limits::check(&text)?;
        // tract reads a submodel's folder with a framework of its own, which lacks our names.
        let is_submodel = path != Path::new(GRAPH_NNEF_FILENAME);
        let mut text = if is_submodel { text } else { stock::rename_calls(&text) };
        if let Some(end) = limits::end_of_graph(&text).filter(|_| !is_submodel) {
            text.insert_str(end, &format!("{SEAL} = {SEAL}();"));
        }
        Ok(Some((path.to_string_lossy().into_owned(), Arc::new(GraphNnef(text)))))
    }
}
