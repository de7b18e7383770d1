//! The flags that say which model to load, and how to change it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};
use tract_nnef::internal::*;
use tract_onnx_opl::WithOnnx;
use tract_pulse_opl::WithPulse;
use tract_random::Generator;
use tract_random::files::{extension, read_text};
use tract_random::transforms::{F32ToF16, SeedInput, set_generator, set_no_carry, set_time_axis};
use tract_random_compat::{Imitation, imitate, restore, tract_random_torch_registry};
use tract_random_engine_onnx::set_symbols;
use tract_random_onnx::LoadOptions;
use tract_random_onnx::prelude::*;
use tract_transformers::WithTractTransformers;

use crate::errors::guarded;

#[derive(Args)]
#[group(skip)]
pub(crate) struct Model {
    /// An ONNX file, or an NNEF folder or archive
    #[arg(value_name = "MODEL")]
    pub(crate) path: PathBuf,

    /// Give a symbolic dimension a value
    #[arg(long, value_name = "SYMBOL=N", value_parser = symbol_value)]
    set: Vec<(String, u32)>,

    /// Draw from this generator, or draw another engine's numbers [default: as the model says, else philox]
    #[arg(long, value_parser = generator_names())]
    generator: Option<String>,

    /// Address the noise of one stream, or of all, by absolute frame along this axis
    #[arg(long, value_name = "[STREAM=]AXIS", value_parser = stream_axis, allow_hyphen_values = true)]
    time_axis: Vec<(Option<String>, i64)>,

    /// Take the seed from a new last input, an i64 called "seed"
    #[arg(long, value_name = "SEEDS", num_args = 0..=1, require_equals = true, default_missing_value = "one")]
    seed_input: Option<Seeds>,

    /// Convert the model to f16, keeping its noise
    #[arg(long)]
    f32_to_f16: bool,

    /// Start every Scan and recurrent layer from its initial state in each turn, as ONNX defines
    #[arg(long)]
    no_carry: bool,

    /// Leave the ONNX ops that are not random to tract's own importer, with its faults
    #[arg(long)]
    no_workarounds: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Seeds {
    One,
    PerRow,
}

fn generator_names() -> PossibleValuesParser {
    PossibleValuesParser::new(
        Generator::ALL
            .iter()
            .map(|ours| ours.name())
            .chain(Imitation::ALL.iter().map(|other| other.name())),
    )
}

fn symbol_value(text: &str) -> TractResult<(String, u32)> {
    let (symbol, value) = text.rsplit_once('=').context("expected SYMBOL=N")?;
    Ok((
        symbol.trim().into(),
        value.trim().parse().context("N must be a whole number from 0 to 2^32 - 1")?,
    ))
}

fn stream_axis(text: &str) -> TractResult<(Option<String>, i64)> {
    let (stream, axis) =
        text.rsplit_once('=').map_or((None, text), |(stream, axis)| (Some(stream.into()), axis));
    Ok((stream, axis.trim().parse()?))
}

/// The NNEF framework with tract's own extensions and ours.
pub(crate) fn nnef() -> Nnef {
    tract_nnef::nnef()
        .with_onnx()
        .with_pulse()
        .with_tract_transformers()
        .with_tract_random()
        .with_registry(tract_random_torch_registry())
}

/// Tells ONNX from NNEF by the file's first bytes, and only a damaged file by its name.
fn is_onnx(path: &Path) -> TractResult<bool> {
    if !path.metadata()?.is_file() {
        return Ok(false);
    }
    let mut start = Vec::new();
    File::open(path)?.take(512).read_to_end(&mut start)?;
    let is_archive = start.starts_with(b"\x1f\x8b") || start.get(257..262) == Some(b"ustar");
    let is_graph =
        read_text(&start[..])?.lines().any(|line| line.trim_start().starts_with("version 1"));
    // An ONNX file starts with its field 1, the version of the format.
    let is_onnx =
        start.starts_with(b"\x08") || !is_archive && !is_graph && extension(path) == "onnx";
    ensure!(
        is_onnx || is_archive || !is_graph || path.ends_with("graph.nnef"),
        "it is an NNEF graph, which must be called graph.nnef and lie in the model's folder"
    );
    Ok(is_onnx)
}

impl Model {
    /// The decluttered model. `by_row` says that its session will have a seed per row.
    pub(crate) fn load(&self, by_row: bool) -> TractResult<TypedModel> {
        let mut model = self.read(&self.set)?;
        if by_row || matches!(self.seed_input, Some(Seeds::PerRow)) {
            // Only its symbol tells the batch axis from another of the same length.
            let symbolic = (!self.set.is_empty()).then(|| self.read(&[]).ok()).flatten();
            tract_random::check_batch_axes(symbolic.as_ref().unwrap_or(&model))?;
        }
        guarded(|| self.transform(&mut model))
            .with_context(|| format!("in {}", self.path.display()))?;
        Ok(model)
    }

    fn read(&self, set: &[(String, u32)]) -> TractResult<TypedModel> {
        let (path, shown) = (&self.path, self.path.display());
        let is_onnx = is_onnx(path).with_context(|| format!("cannot read {shown}"))?;
        let read = guarded(|| Ok(if is_onnx { self.read_onnx(set) } else { self.read_nnef(set) }));
        read.with_context(|| {
            format!("cannot read {shown} as an {} model", if is_onnx { "ONNX" } else { "NNEF" })
        })?
    }

    fn read_onnx(&self, set: &[(String, u32)]) -> TractResult<TypedModel> {
        let onnx = tract_random_onnx::tract_onnx::onnx();
        let onnx = if self.no_workarounds {
            onnx.with_tract_random_ops_only()
        } else {
            onnx.with_tract_random()
        };
        let options = set
            .iter()
            .fold(LoadOptions::default(), |options, (symbol, value)| options.set(symbol, *value));
        options.load(&onnx, &self.path)
    }

    fn read_nnef(&self, set: &[(String, u32)]) -> TractResult<TypedModel> {
        let model = tract_random::nnef::load(&nnef(), &self.path)?;
        if set.is_empty() {
            return Ok(model);
        }
        let values: Vec<_> =
            set.iter().map(|(symbol, value)| (symbol.clone(), i64::from(*value))).collect();
        model.set_symbols(&set_symbols(&model.symbols, &values).context("--set")?)
    }

    fn transform(&self, model: &mut TypedModel) -> TractResult<()> {
        if self.no_carry {
            set_no_carry(model);
        }
        for (stream, axis) in &self.time_axis {
            set_time_axis(model, stream.as_deref(), *axis)?;
        }
        match self
            .generator
            .as_deref()
            .map(|name| (name, Imitation::ALL.iter().find(|other| other.name() == name)))
        {
            None => restore(model)?,
            Some((_, Some(&other))) => imitate(model, other)?,
            Some((ours, None)) => set_generator(model, ours.parse()?)?,
        }
        model.declutter()?;
        if self.f32_to_f16 {
            model.transform(&F32ToF16)?;
        }
        match self.seed_input {
            Some(Seeds::One) => model.transform(&SeedInput::default())?,
            Some(Seeds::PerRow) => model.transform(&SeedInput::per_row())?,
            None => (),
        }
        if self.f32_to_f16 || self.seed_input.is_some() { model.declutter() } else { Ok(()) }
    }
}
