//! The files that a model was read from, which nothing may overwrite.

use std::path::{Path, PathBuf};

use tract_nnef::internal::*;
use tract_nnef::resource::{GRAPH_NNEF_FILENAME, GRAPH_QUANT_FILENAME};
use tract_random::internal::{extension, refuse_overwriting, resolve};

/// A model's file with its external data, or the files of its folder.
#[derive(Debug, Clone, Default)]
pub(crate) struct Files {
    paths: Vec<PathBuf>,
    folder: Option<PathBuf>,
}

impl Files {
    pub(crate) fn of(paths: Vec<PathBuf>) -> Files {
        Files { paths, folder: None }
    }

    /// Those of an NNEF archive, of a folder, or of the folder of a `graph.nnef`.
    pub(crate) fn of_nnef(path: &Path) -> TractResult<Files> {
        let folder = match path.ends_with(GRAPH_NNEF_FILENAME) && path.is_file() {
            true => std::path::absolute(path)?.with_file_name("."),
            false if path.is_dir() => path.into(),
            false => return Ok(Files::of(vec![path.into()])),
        };
        let is_read = |path: &PathBuf| {
            matches!(&*extension(path), "dat" | "nnef" | "tar" | "tgz")
                || path.ends_with(GRAPH_QUANT_FILENAME)
        };
        let entries = walkdir::WalkDir::new(&folder).into_iter().flatten();
        let paths = entries.map(walkdir::DirEntry::into_path).filter(is_read).collect();
        Ok(Files { paths, folder: Some(folder.canonicalize()?) })
    }

    /// Refuses a target that is one of the files.
    pub(crate) fn refuse_file_at(&self, target: &Path) -> TractResult<()> {
        self.paths.iter().try_for_each(|source| refuse_overwriting(source, target))
    }

    /// The same for a new model. In an NNEF folder, tract would take it for a part of the old one.
    pub(crate) fn refuse_model_at(&self, target: &Path) -> TractResult<()> {
        let is_inside =
            |folder: &PathBuf| resolve(target).is_ok_and(|target| target.starts_with(folder));
        ensure!(
            !self.folder.as_ref().is_some_and(is_inside),
            "cannot write {}: the model is read from that folder",
            target.display()
        );
        self.refuse_file_at(target)?;
        let mut replaced = target.read_dir().into_iter().flatten().flatten();
        replaced.try_for_each(|entry| self.refuse_file_at(&entry.path()))
    }
}
