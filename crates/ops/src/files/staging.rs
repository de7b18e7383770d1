//! Writes a file or a folder under a temporary name, so that it appears whole or not at all.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tract_nnef::internal::*;

/// The staging folders that exist. Whoever holds the lock may create, commit or remove one.
static STAGING: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn staging() -> MutexGuard<'static, Vec<PathBuf>> {
    STAGING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes all that is staged, and calls `exit` before anything more can be. For a program that was
/// interrupted, in which no destructor will run.
pub fn exit_without_temporaries(exit: impl FnOnce()) {
    let folders = staging();
    for folder in folders.iter() {
        // Under another name, it gets no new files from a thread that is still writing.
        let moved = folder.with_extension("interrupted");
        let _ = fs::rename(folder, &moved).and_then(|()| fs::remove_dir_all(moved));
    }
    exit();
}

/// The folder that holds `path`.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The one spelling of the file that writing to `path` would create or replace. Links are followed,
/// also one whose target does not exist yet.
pub fn resolve(path: &Path) -> TractResult<PathBuf> {
    match (path.canonicalize(), path.read_link(), path.file_name()) {
        (Ok(existing), _, _) => Ok(existing),
        (Err(error), _, _) if error.kind() != std::io::ErrorKind::NotFound => Err(error.into()),
        (_, Ok(target), _) => resolve(&folder_of(path).join(target)),
        (_, _, Some(name)) => Ok(folder_of(path).canonicalize()?.join(name)),
        (Err(error), _, None) => Err(error.into()),
    }
}

/// A temporary folder, which is removed when it is dropped.
#[derive(Debug)]
pub(crate) struct StagingFolder(Option<tempfile::TempDir>);

impl StagingFolder {
    pub(crate) fn new_in(parent: &Path) -> TractResult<Self> {
        let mut folders = staging();
        let folder = tempfile::tempdir_in(parent)?;
        folders.push(folder.path().into());
        Ok(StagingFolder(Some(folder)))
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.as_ref().expect("it is only taken when dropped").path()
    }

    /// Renames each path in turn. If one fails, the earlier ones are moved back.
    pub(crate) fn commit(&self, moves: &[(PathBuf, PathBuf)]) -> TractResult<()> {
        let _uninterrupted = staging();
        for (done, (from, to)) in moves.iter().enumerate() {
            if let Err(error) = fs::rename(from, to) {
                moves[..done].iter().rev().try_for_each(|(from, to)| fs::rename(to, from))?;
                return Err(error.into());
            }
        }
        Ok(())
    }
}

impl Drop for StagingFolder {
    fn drop(&mut self) {
        let mut folders = staging();
        folders.retain(|folder| folder != self.path());
        self.0 = None;
    }
}

/// A file that is complete, but not yet in its place. Dropping it leaves the old file as it was.
#[derive(Debug)]
#[must_use]
pub struct Staged {
    folder: StagingFolder,
    path: PathBuf,
}

impl Staged {
    const FILE: &str = "staged";

    /// Lets `write` fill a temporary file beside `path`, or beside its target if it is a link.
    pub fn write(
        path: &Path,
        write: impl FnOnce(&mut BufWriter<&File>) -> TractResult<()>,
    ) -> TractResult<Staged> {
        let stage = || {
            let path = resolve(path)?;
            ensure!(!path.exists() || path.is_file(), "it exists and is not a regular file");
            let folder = StagingFolder::new_in(folder_of(&path))?;
            let file = File::create_new(folder.path().join(Self::FILE))?;
            if let Ok(old) = path.metadata() {
                file.set_permissions(old.permissions())?;
            }
            let mut writer = BufWriter::new(&file);
            write(&mut writer)?;
            writer.into_inner().map_err(|error| error.into_error())?.sync_all()?;
            Ok(Staged { folder, path })
        };
        stage().with_context(|| format!("cannot write {}", path.display()))
    }

    /// Lets `check` read the file, and gives up on it if that fails.
    pub(crate) fn checked(
        self,
        check: impl FnOnce(&Path) -> TractResult<()>,
    ) -> TractResult<Staged> {
        check(&self.folder.path().join(Self::FILE))
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        Ok(self)
    }

    /// Moves the file into its place.
    pub fn commit(self) -> TractResult<()> {
        let moves = [(self.folder.path().join(Self::FILE), self.path.clone())];
        self.folder.commit(&moves).with_context(|| format!("cannot write {}", self.path.display()))
    }
}
