//! Models as folders and archives.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use tract_nnef::internal::*;
use tract_nnef::resource::GRAPH_NNEF_FILENAME;

use tract_random_engine::errors::{AcrossTract, guarded};
use tract_random_engine::recurrence::is_pulsed;

use super::folder;
use super::locate::model_or_blame;
use super::names::{make_names_portable, restore_names};
use crate::control_flow::follow_initial_states;
use crate::files::{Format, Staged, extension, folder_of};
use crate::habits::declutter::simplify_draws;
use crate::habits::names::{input_names, output_names, set_output_names};
use crate::model::streams;
use crate::tensor::concrete;

/// Reads an NNEF folder, its `graph.nnef`, or an archive, with the original names of its inputs and outputs.
pub fn load(nnef: &Nnef, path: impl AsRef<Path>) -> TractResult<TypedModel> {
    let path = path.as_ref();
    let is_graph = path.ends_with(GRAPH_NNEF_FILENAME) && path.is_file();
    let path_of_model = if is_graph { folder_of(path) } else { path };
    read(nnef, path_of_model)
        .with_context(|| format!("cannot read {} as an NNEF model", path.display()))
}

/// [`load`] for an archive in memory.
pub fn load_bytes(nnef: &Nnef, archive: &[u8]) -> TractResult<TypedModel> {
    read_archive(nnef, archive).context("cannot read the bytes as an NNEF model")
}

fn read(nnef: &Nnef, path: &Path) -> TractResult<TypedModel> {
    match path.is_file() {
        true => read_archive(nnef, BufReader::new(File::open(path)?)),
        false => typed(nnef, &nnef.proto_model_for_path(path)?),
    }
}

fn read_archive(nnef: &Nnef, mut archive: impl BufRead) -> TractResult<TypedModel> {
    if !archive.fill_buf()?.starts_with(b"\x1f\x8b") {
        return typed(nnef, &nnef.proto_model_for_read(&mut archive)?);
    }
    let mut unpacked = GzDecoder::new(archive);
    let proto = nnef.proto_model_for_read(&mut unpacked);
    // The checksum comes after the last file, where tract stops reading.
    std::io::copy(&mut unpacked, &mut std::io::sink()).context("the archive is damaged")?;
    typed(nnef, &proto?)
}

/// Refuses what was written at `path` unless it loads as a model with the same interface.
fn read_back(nnef: &Nnef, path: &Path, model: &TypedModel) -> TractResult<()> {
    let copy = guarded(|| read(nnef, path)).context("it does not load again")?;
    let interface = |model: &TypedModel| {
        let facts =
            model.inputs.iter().chain(&model.outputs).map(|&value| model.outlet_fact(value));
        let types = facts
            .map(|fact| fact.map(|fact| (concrete(fact.datum_type).unquantized(), fact.rank())));
        TractResult::Ok((
            input_names(model),
            output_names(model),
            types.collect::<TractResult<Vec<_>>>()?,
        ))
    };
    let (written, read) = (interface(model)?, interface(&copy)?);
    ensure!(written == read, "its inputs and outputs are {written:?}, and load again as {read:?}");
    Ok(())
}

fn typed(nnef: &Nnef, proto: &tract_nnef::ast::ProtoModel) -> TractResult<TypedModel> {
    let mut model = model_or_blame(nnef, proto)?;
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
/// It is read back first, and appears whole or not at all. An existing folder is used only if it is empty or holds nothing
/// but an NNEF model, which is replaced.
pub fn save(nnef: &Nnef, model: &TypedModel, path: impl AsRef<Path>) -> TractResult<()> {
    let (path, original, mut model) = (path.as_ref(), model, model.clone());
    let check = |written: &Path| read_back(nnef, written, original);
    Format::Nnef.check_name(path)?;
    for info in streams(&model)? {
        info.draw.check_time_axis(info.fact).with_context(|| info.draw.to_string())?;
    }
    make_names_portable(&mut model)?;
    let write_tar = |file: &mut dyn Write| {
        nnef.write_to_tar_with_config(&model, file, false, true).map(drop).without_wrappers()
    };
    match &*extension(path) {
        "tar" => Staged::write(path, |file| write_tar(file))?.checked(check)?.commit(),
        "tgz" | "gz" => Staged::write(path, |file| {
            let mut compressed = GzEncoder::new(file, Compression::default());
            write_tar(&mut compressed)?;
            Ok(compressed.try_finish()?)
        })?
        .checked(check)?
        .commit(),
        _ => folder::save(nnef, &model, path, check)
            .with_context(|| format!("cannot write the folder {}", path.display())),
    }
}
