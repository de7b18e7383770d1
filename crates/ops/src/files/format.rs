//! What a file's name promises of its contents.

use std::path::Path;

use tract_nnef::internal::*;

/// Extensions that name a format. Any other ending, such as that of `model.v2`, promises nothing.
const KNOWN: &str = "7z arrow br bz2 ckpt csv flac gguf gz h5 hdf5 html jpeg jpg json jsonl lz4 lzma mat \
    mp3 npy npz onnx ort parquet pb pdf pickle pkl png pt pth rar safetensors svg tar tbz2 tflite tgz \
    toml tsv txt txz tzst wav xls xlsx xml xz yaml yml zip zst zstd";

/// A format that we write.
#[derive(Debug, Clone, Copy)]
pub enum Format {
    /// An NNEF archive or folder.
    Nnef,
    /// One NumPy array.
    Npy,
    /// An archive of NumPy arrays.
    Npz,
    /// A saved state.
    Json,
}

impl Format {
    /// Refuses a name whose extension promises another format.
    pub fn check_name(self, path: &Path) -> TractResult<()> {
        let (fitting, written): (&[&str], _) = match self {
            Format::Nnef => (&["tar", "tgz", "gz"], ".nnef.tar, .nnef.tgz or a folder"),
            Format::Npy => (&["npy"], ".npy"),
            Format::Npz => (&["npz", "zip"], ".npz"),
            Format::Json => (&["json", "txt"], ".json"),
        };
        // In `m.csv.gz` the inner extension promises a format too.
        let inner = extension(&path.with_extension(""));
        let outer = extension(path);
        for promised in [&outer].into_iter().chain((outer == "gz").then_some(&inner)) {
            ensure!(
                fitting.contains(&&**promised)
                    || !KNOWN.split_whitespace().any(|known| known == promised),
                "cannot write {}: its name promises .{promised}, and what is written is {written}",
                path.display()
            );
        }
        Ok(())
    }
}

/// A path's extension in lower case, which is empty if it has none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
