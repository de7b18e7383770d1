//! Models as folders and archives.

use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use tract_nnef::internal::*;
use tract_random_engine::guards::request_guards;

use super::names::{make_names_portable, restore_names};
use crate::control_flow::follow_initial_states;
use crate::files::{Staged, folder_of};
use crate::graph::streams;
use crate::interface::set_output_names;

/// Reads an NNEF folder or archive, with the original names of its inputs and outputs.
pub fn load(nnef: &Nnef, path: impl AsRef<Path>) -> TractResult<TypedModel> {
    let path = path.as_ref();
    let read = || {
        let proto = nnef.proto_model_for_path(path)?;
        let mut model = nnef.model_for_proto_model(&proto)?;
        let results: Vec<String> =
            proto.doc.graph_def.results.iter().map(|id| id.0.clone()).collect();
        // A pulsed model has to carry its state from pulse to pulse.
        if !model.properties.contains_key("pulse.delay") {
            follow_initial_states(&mut model)?;
            request_guards(&mut model)?;
        }
        set_output_names(&mut model, &results)?;
        restore_names(&mut model)?;
        streams(&model)?;
        TractResult::Ok(model)
    };
    read().with_context(|| format!("cannot read {} as an NNEF model", path.display()))
}

/// Writes a decluttered model, whatever its names: as an archive if `path` ends in `.tar`, `.tgz`
/// or `.tar.gz`, and else as a folder.
///
/// It appears whole or not at all. An existing folder is replaced only if it is empty or holds
/// nothing but an NNEF model.
pub fn save(nnef: &Nnef, model: &TypedModel, path: impl AsRef<Path>) -> TractResult<()> {
    let (path, mut model) = (path.as_ref(), model.clone());
    streams(&model)?;
    make_names_portable(&mut model)?;
    match path
        .extension()
        .map(|extension| extension.to_ascii_lowercase())
        .as_ref()
        .and_then(|extension| extension.to_str())
    {
        Some("tar") => Staged::write(path, |file| {
            nnef.write_to_tar_with_config(&model, file, false, true).map(drop)
        })?
        .commit(),
        Some("tgz" | "gz") => Staged::write(path, |file| {
            nnef.write_to_tar_with_config(
                &model,
                GzEncoder::new(file, Compression::default()),
                false,
                true,
            )?
            .finish()?;
            Ok(())
        })?
        .commit(),
        _ => save_folder(nnef, &model, path)
            .with_context(|| format!("cannot write the folder {}", path.display())),
    }
}

fn save_folder(nnef: &Nnef, model: &TypedModel, path: &Path) -> TractResult<()> {
    let exists = path.exists();
    if exists {
        let has_graph = path.join("graph.nnef").is_file();
        for entry in path.read_dir()? {
            let entry = entry?.path();
            let of_model = entry.is_file()
                && entry.extension().is_some_and(|extension| {
                    ["nnef", "quant", "dat"].iter().any(|known| extension == *known)
                });
            ensure!(
                has_graph && of_model,
                "it exists and holds {}, which is no part of an NNEF model",
                entry.display()
            );
        }
    }
    let stage = tempfile::tempdir_in(folder_of(path))?;
    let (new, old) = (stage.path().join("new"), stage.path().join("old"));
    nnef.write_to_dir(model, &new)?;
    if exists {
        std::fs::rename(path, &old)?;
    }
    std::fs::rename(&new, path).or_else(|error| {
        if exists { std::fs::rename(&old, path).and(Err(error)) } else { Err(error) }
    })?;
    Ok(())
}
