//! Reading text and writing files, for this crate and the command.

mod format;
mod staging;

use std::io::Read;
use std::path::Path;

use tract_nnef::internal::*;

pub use format::{Format, extension};
pub use staging::{Staged, exit_without_temporaries, resolve};
pub(crate) use staging::{StagingFolder, folder_of};

/// Refuses to write to a file that is read, under whatever name or link.
pub fn refuse_overwriting(source: &Path, target: &Path) -> TractResult<()> {
    // Opening a pipe to compare it would wait for its other end.
    let is_same = source.is_file() && target.is_file() && same_file::is_same_file(source, target)?;
    ensure!(
        !is_same,
        "cannot write {}: it is {}, which is read",
        target.display(),
        source.display()
    );
    Ok(())
}

/// Reads text as editors save it: UTF-8, or what its byte-order mark says.
pub fn read_text(mut reader: impl Read) -> TractResult<String> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
