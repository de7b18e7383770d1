//! Writes a model as a folder, without touching anything that is not the model's.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;

use tract_nnef::internal::*;
use tract_nnef::resource::{GRAPH_NNEF_FILENAME, GRAPH_QUANT_FILENAME};
use tract_random_engine::errors::AcrossTract;

use crate::files::{StagingFolder, extension, read_text, resolve};

/// A folder that exists stays in its place, with its owner and mode, and only its files change.
pub(super) fn save(
    nnef: &Nnef,
    model: &TypedModel,
    path: &Path,
    check: impl FnOnce(&Path) -> TractResult<()>,
) -> TractResult<()> {
    let path = resolve(path)?;
    let old_files = path.exists().then(|| files_of_model(&path)).transpose()?;
    let parent = path.parent().filter(|_| old_files.is_none()).unwrap_or(&path);
    let staging = StagingFolder::new_in(parent)?;
    let (new, old) = (staging.path().join("new"), staging.path().join("old"));
    nnef.write_to_dir(model, &new).without_wrappers()?;
    check(&new)?;
    let Some(old_files) = old_files else { return staging.commit(&[(new, path)]) };

    // The old graph leaves first and the new one comes last, so no mix of the two ever loads.
    fs::create_dir(&old)?;
    let leaving = old_files.into_iter().map(|name| (path.join(&name), old.join(name)));
    let coming =
        files_of_model(&new)?.into_iter().rev().map(|name| (new.join(&name), path.join(name)));
    staging.commit(&Vec::from_iter(leaving.chain(coming)))
}

/// The names of a model's files, its graph first. A folder that holds anything else is refused,
/// since tract would read that as a part of the new model.
fn files_of_model(folder: &Path) -> TractResult<Vec<OsString>> {
    let graph = folder.join(GRAPH_NNEF_FILENAME);
    let text = graph.is_file().then(|| read_text(File::open(&graph)?)).transpose()?;
    // The graph names each of its tensors' files in a string.
    let labels: HashSet<_> = text
        .iter()
        .flat_map(|text| text.split(['"', '\'']))
        .map(|label| label.trim_start_matches('/'))
        .collect();
    let mut names = Vec::new();
    for entry in folder.read_dir()? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        let is_tensor = extension(&path) == "dat"
            && path
                .file_stem()
                .and_then(|stem| stem.to_str())
                .is_some_and(|stem| labels.contains(stem));
        let is_graph =
            text.is_some() && (name == GRAPH_NNEF_FILENAME || name == GRAPH_QUANT_FILENAME);
        ensure!(
            path.is_file() && (is_tensor || is_graph),
            "it exists and holds {}, which is no part of an NNEF model there",
            path.display()
        );
        names.push(name);
    }
    names.sort_by_key(|name| name != GRAPH_NNEF_FILENAME);
    Ok(names)
}
