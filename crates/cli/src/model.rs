//! The flags that say which model to load, and how to change it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};
use tract_random_runtime::{Options, SeedInput};

#[derive(Args)]
#[group(skip)]
pub(crate) struct ModelFlags {
    /// An ONNX file, or an NNEF folder or archive
    #[arg(value_name = "MODEL")]
    pub(crate) path: PathBuf,

    /// Give a symbolic dimension a value
    #[arg(long, value_name = "SYMBOL=N", value_parser = symbol_value)]
    set: Vec<(String, u32)>,

    /// Draw from this generator, or draw another engine's numbers [default: as the model says, else philox]
    #[arg(long, value_parser = PossibleValuesParser::new(Options::generators()))]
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

    /// Let a Scan or a recurrent layer with a constant initial state go on from turn to turn, as stock
    /// tract does [default: only in a pulsed model]
    #[arg(long)]
    carry_state: bool,

    /// Leave the ONNX ops that are not random to tract's own importer, with its faults
    #[arg(long)]
    no_workarounds: bool,
    /// Evaluate every op as it stands, which is slow and is the reference
    #[arg(long)]
    no_optimize: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Seeds {
    One,
    PerRow,
}

fn symbol_value(text: &str) -> Result<(String, u32)> {
    let (symbol, value) = text.rsplit_once('=').context("expected SYMBOL=N")?;
    Ok((
        symbol.trim().into(),
        value.trim().parse().context("N must be a whole number from 0 to 2^32 - 1")?,
    ))
}

fn stream_axis(text: &str) -> Result<(Option<String>, i64)> {
    let (stream, axis) =
        text.rsplit_once('=').map_or((None, text), |(stream, axis)| (Some(stream.into()), axis));
    Ok((stream, axis.trim().parse()?))
}

impl ModelFlags {
    pub(crate) fn options(&self) -> Options {
        let mut options = Options::new()
            .f32_to_f16(self.f32_to_f16)
            .workarounds(!self.no_workarounds)
            .optimize(!self.no_optimize);
        if self.carry_state {
            options = options.carry_state(true);
        }
        for (symbol, value) in &self.set {
            options = options.set(symbol, *value);
        }
        for (stream, axis) in &self.time_axis {
            options = options.time_axis(stream.as_deref(), *axis);
        }
        if let Some(name) = &self.generator {
            options = options.generator(name);
        }
        match self.seed_input {
            Some(Seeds::One) => options.seed_input(SeedInput::default()),
            Some(Seeds::PerRow) => options.seed_input(SeedInput::per_row()),
            None => options,
        }
    }
}
