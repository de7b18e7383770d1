//! Models as folders and archives.

use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use tract_nnef::internal::*;
use tract_nnef::resource::GRAPH_NNEF_FILENAME;

use tract_random_engine::recurrence::is_pulsed;

use super::folder;
use super::names::{make_names_portable, restore_names};
use crate::control_flow::follow_initial_states;
use crate::files::{Format, Staged, extension, folder_of};
use crate::habits::declutter::simplify_draws;
use crate::habits::names::set_output_names;
use crate::model::streams;

/// Reads an NNEF folder, its `graph.nnef`, or an archive, with the original names of its inputs and outputs.
pub fn load(nnef: &Nnef, path: impl AsRef<Path>) -> TractResult<TypedModel> {
    let path = path.as_ref();
    let is_graph = path.ends_with(GRAPH_NNEF_FILENAME) && path.is_file();
    nnef.proto_model_for_path(if is_graph { folder_of(path) } else { path })
        .and_then(|proto| typed(nnef, &proto))
        .with_context(|| format!("cannot read {} as an NNEF model", path.display()))
}

/// [`load`] for an archive in memory.
pub fn load_bytes(nnef: &Nnef, mut archive: &[u8]) -> TractResult<TypedModel> {
    nnef.proto_model_for_read(&mut archive)
        .and_then(|proto| typed(nnef, &proto))
        .context("cannot read the bytes as an NNEF model")
}

fn typed(nnef: &Nnef, proto: &tract_nnef::ast::ProtoModel) -> TractResult<TypedModel> {
    let mut model = nnef.model_for_proto_model(proto)?;
    let results: Vec<String> = proto.doc.graph_def.results.iter().map(|id| id.0.clone()).collect();
    // A pulsed model has to carry its state from pulse to pulse.
    if !is_pulsed(&model) {
        follow_initial_states(&mut model)?;
    }
    set_output_names(&mut model, &results)?;
    restore_names(&mut model)?;
    streams(&model)?;
    simplify_draws(&mut model)?;
    Ok(model)
}

/// Writes a decluttered model, whatever its names: as an archive if `path` ends in `.tar`, `.tgz`
/// or `.tar.gz`, and else as a folder. A name that promises another format is refused.
///
/// It appears whole or not at all. An existing folder is used only if it is empty or holds nothing
/// but an NNEF model, which is replaced.
pub fn save(nnef: &Nnef, model: &TypedModel, path: impl AsRef<Path>) -> TractResult<()> {
    let (path, mut model) = (path.as_ref(), model.clone());
    Format::Nnef.check_name(path)?;
    for info in streams(&model)? {
        info.draw.check_time_axis(info.fact).with_context(|| info.draw.to_string())?;
    }
    make_names_portable(&mut model)?;
    let write_tar =
        |file: &mut dyn Write| nnef.write_to_tar_with_config(&model, file, false, true).map(drop);
    match &*extension(path) {
        "tar" => Staged::write(path, |file| write_tar(file))?.commit(),
        "tgz" | "gz" => Staged::write(path, |file| {
            let mut compressed = GzEncoder::new(file, Compression::default());
            write_tar(&mut compressed)?;
            Ok(compressed.try_finish()?)
        })?
        .commit(),
        _ => folder::save(nnef, &model, path)
            .with_context(|| format!("cannot write the folder {}", path.display())),
    }
}
