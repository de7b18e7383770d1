//! Where a model comes from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use prost::Message;
use tract_onnx::pb::ModelProto;
use tract_onnx::tract_hir::internal::*;

use crate::external::{GivenFiles, read_external_data};

/// Where a model was decoded from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// A file, beside which its external data lies.
    Path(&'a Path),
    /// Memory.
    Bytes(&'a [u8]),
}

impl<'a> Origin<'a> {
    /// Decodes the model, with its external data. That is read from a given file, or else beside the model.
    /// Gives the files of the latter kind too.
    pub fn decode(self, given: &GivenFiles) -> TractResult<(ModelProto, BTreeSet<PathBuf>)> {
        let (mut proto, path) = match self {
            Origin::Path(path) => (crate::streamed::decode::<ModelProto>(path)?, Some(path)),
            Origin::Bytes(bytes) => (ModelProto::decode(bytes)?, None),
        };
        let opened = read_external_data(&mut proto, path, given)?;
        Ok((proto, opened))
    }

    /// The folder of the model's external data.
    pub fn folder(self) -> Option<&'a str> {
        let Origin::Path(path) = self else { return None };
        path.parent()?.to_str()
    }

    pub(crate) fn bytes(self) -> std::io::Result<Cow<'a, [u8]>> {
        match self {
            Origin::Path(path) => std::fs::read(path).map(Cow::Owned),
            Origin::Bytes(bytes) => Ok(bytes.into()),
        }
    }
}
