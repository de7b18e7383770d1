//! Reads a model in the format that its content shows.

use std::fs::File;
use std::io::Read;

use tract_extra::WithTractExtra;
use tract_nnef::internal::*;
use tract_onnx_opl::WithOnnx;
use tract_pulse_opl::WithPulse;
use tract_random::WithTractRandom;
use tract_random::internal::{extension, read_text};
use tract_random_compat::tract_random_torch_registry;
use tract_random_engine::dims::set_symbols;
use tract_random_engine::errors::{AcrossTract, guarded};
use tract_transformers::WithTractTransformers;

use crate::description::Declared;
use crate::files::Files;
use crate::options::Options;
use crate::source::{Place, Source};

/// The NNEF framework with tract's own extensions and ours.
pub(crate) fn nnef() -> Nnef {
    tract_nnef::nnef()
        .with_onnx()
        .with_pulse()
        .with_tract_resource()
        .with_tract_extra()
        .with_tract_transformers()
        .with_tract_random()
        .with_registry(tract_random_torch_registry())
}

impl Source<'_> {
    /// The typed model, with the options' symbols set and no transform applied.
    pub(crate) fn read(&self, options: &Options) -> TractResult<(TypedModel, Declared)> {
        let is_onnx = self.is_onnx().with_context(|| format!("cannot read {self}"))?;
        let unreadable =
            || format!("cannot read {self} as an {} model", if is_onnx { "ONNX" } else { "NNEF" });
        if is_onnx {
            #[cfg(feature = "onnx")]
            return guarded(|| crate::onnx::read(self, options)).with_context(unreadable);
            #[cfg(not(feature = "onnx"))]
            bail!("{}: this build reads NNEF alone, so convert the model", unreadable());
        }
        let model = guarded(|| Ok(self.read_nnef(options))).with_context(unreadable)??;
        let files = match &self.place {
            Place::Path(path) => Files::of_nnef(path)?,
            Place::Bytes(_) => Files::default(),
        };
        Ok((model, Declared { files, ..Declared::default() }))
    }

    fn read_nnef(&self, options: &Options) -> TractResult<TypedModel> {
        let mut model = match &self.place {
            Place::Path(path) => tract_random::nnef::load(&nnef(), path)?,
            Place::Bytes(bytes) => tract_random::nnef::load_bytes(&nnef(), bytes)?,
        };
        if options.symbols.is_empty() {
            return Ok(model);
        }
        tract_random::internal::find_batch_axes(&mut model)?;
        let values: Vec<_> =
            options.symbols.iter().map(|(name, value)| (name.clone(), i64::from(*value))).collect();
        model.set_symbols(&set_symbols(&model.symbols, &values)?).without_wrappers()
    }

    /// Tells ONNX from NNEF by the first bytes, and only a damaged file by its name.
    fn is_onnx(&self) -> TractResult<bool> {
        const ENOUGH: u64 = 512;
        let mut start = Vec::new();
        let path = match &self.place {
            Place::Path(path) if !path.metadata()?.is_file() => return Ok(false),
            Place::Path(path) => {
                File::open(path)?.take(ENOUGH).read_to_end(&mut start).map(|_| Some(path))
            }
            Place::Bytes(bytes) => bytes.take(ENOUGH).read_to_end(&mut start).map(|_| None),
        }?;
        let is_archive = start.starts_with(b"\x1f\x8b") || start.get(257..262) == Some(b"ustar");
        let is_graph =
            read_text(&start[..])?.lines().any(|line| line.trim_start().starts_with("version 1"));
        // An ONNX file starts with its field 1, the version of the format.
        let is_onnx = start.starts_with(b"\x08")
            || !is_archive && !is_graph && path.is_none_or(|path| extension(path) == "onnx");
        ensure!(
            is_onnx
                || is_archive
                || !is_graph
                || path.is_some_and(|path| path.ends_with("graph.nnef")),
            "it is an NNEF graph, which must be called graph.nnef and lie in the model's folder"
        );
        Ok(is_onnx)
    }
}
