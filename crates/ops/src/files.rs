//! Reading text and writing files, for this crate and the command. It is no part of the API.

use std::fs::File;
use std::io::{BufWriter, Read};
use std::path::Path;

use tract_nnef::internal::*;

/// Reads text as editors save it: UTF-8, or what its byte-order mark says.
pub fn read_text(mut reader: impl Read) -> TractResult<String> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The folder that holds `path`.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A file that is complete, but not yet in its place. Dropping it leaves the old file as it was.
#[derive(Debug)]
#[must_use]
pub struct Staged {
    file: tempfile::NamedTempFile,
    path: std::path::PathBuf,
}

impl Staged {
    /// Lets `write` fill a temporary file beside `path`.
    pub fn write(
        path: &Path,
        write: impl FnOnce(&mut BufWriter<&File>) -> TractResult<()>,
    ) -> TractResult<Staged> {
        let stage = || {
            // A link is followed, so that the file behind it is what gets replaced.
            let path = path.canonicalize().unwrap_or_else(|_| path.into());
            ensure!(!path.exists() || path.is_file(), "it exists and is not a regular file");
            let file = tempfile::Builder::new()
                .make_in(folder_of(&path), |name| File::create_new(name))?;
            if let Ok(old) = path.metadata() {
                file.as_file().set_permissions(old.permissions())?;
            }
            let mut writer = BufWriter::new(file.as_file());
            write(&mut writer)?;
            writer.into_inner().map_err(|error| error.into_error())?.sync_all()?;
            Ok(Staged { file, path })
        };
        stage().with_context(|| format!("cannot write {}", path.display()))
    }

    /// Moves the file into its place.
    pub fn commit(self) -> TractResult<()> {
        self.file
            .persist(&self.path)
            .map(drop)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}
