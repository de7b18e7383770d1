//! Reads the text of a `graph.nnef`, before tract parses it.

use std::path::Path;

use tract_nnef::internal::*;
use tract_nnef::resource::{GRAPH_NNEF_FILENAME, GraphNnef};

use super::{limits, stock};
use crate::files::read_text;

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
        let text = if is_submodel { text } else { stock::rename_calls(&text) };
        Ok(Some((path.to_string_lossy().into_owned(), Arc::new(GraphNnef(text)))))
    }
}
