//! `tract-random sample`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use tract_random_runtime::internal::{
    DType, Distribution, Format, Generator, Number, Role, Sample, Staged, Support, Value, numbers,
    refuse_overwriting,
};

use crate::arrays::{encode_tensor, read_npy};
use crate::report::{self, warn};
use crate::seeds::seed;

#[derive(Args)]
pub(crate) struct SampleFlags {
    /// One of the distributions below
    #[arg(value_name = "NAME", value_parser = Distribution::named)]
    distribution: &'static Distribution,

    /// A parameter: a number, or an array that is broadcast to the shape
    #[arg(value_name = "PARAMETER=NUMBER|FILE.npy", value_parser = assignment)]
    parameters: Vec<(String, String)>,

    /// The output's dimensions, such as 4,3; '' for a scalar
    #[arg(long, value_parser = dimensions, allow_hyphen_values = true)]
    shape: Dimensions,

    /// The output's type [default: f32; i64 for counts and indices]
    #[arg(long, value_parser = str::parse::<DType>)]
    dtype: Option<DType>,

    /// The stream's key [default: one from the system, which is printed]
    #[arg(long, value_name = "U64", value_parser = seed, allow_negative_numbers = true)]
    seed: Option<u64>,

    /// The source of random words
    #[arg(long, default_value_t, value_parser = PossibleValuesParser::new(Generator::ALL.iter().map(|g| g.name())).try_map(|name| name.parse::<Generator>()))]
    generator: Generator,

    /// Use this many threads, which does not change the values
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=1024))]
    threads: u16,

    /// Save the values, in place of printing their moments and a histogram
    #[arg(long, value_name = "F.npy")]
    output: Option<PathBuf>,
}

#[derive(Clone)]
struct Dimensions(Vec<i64>);

fn dimensions(text: &str) -> Result<Dimensions> {
    let inner = text.trim().trim_matches(['(', ')', '[', ']']).trim();
    let dims = inner.split_terminator(',').map(|dim| {
        dim.trim().parse().with_context(|| format!("{dim:?} is not a dimension, or overflows"))
    });
    dims.collect::<Result<_>>().map(Dimensions)
}

fn assignment(text: &str) -> Result<(String, String)> {
    let (name, value) =
        text.split_once('=').context("expected PARAMETER=NUMBER or PARAMETER=FILE.npy")?;
    Ok((name.trim().into(), value.trim().into()))
}

pub(crate) fn distribution_help() -> String {
    let mut help = String::from("Distributions, with their parameters and defaults:\n");
    for distribution in Distribution::all() {
        let parameters =
            distribution.parameters().iter().map(|info| match (info.default(), info.role()) {
                (Some(default), Role::Flag) => {
                    format!(" {}={}", info.name(), default.to_f64() != 0.0)
                }
                (Some(default), _) => format!(" {}={default}", info.name()),
                (None, _) => format!(" {}", info.name()),
            });
        let _ = writeln!(
            help,
            "  {distribution}{}\n          {}",
            parameters.collect::<String>(),
            distribution.summary()
        );
    }
    help + "\nThe values of those sampled by rand_distr may differ between platforms."
}

fn read_value(name: &str, text: &str) -> Result<Value> {
    if let Ok(number) = text.parse() {
        return Ok(Value::Number(number));
    }
    ensure!(
        text.ends_with(".npy") || Path::new(text).exists(),
        "{name}={text}: the value is neither a number nor an .npy file"
    );
    Ok(Value::Tensor(
        read_npy(Path::new(text)).with_context(|| format!("the parameter {name}"))?.into(),
    ))
}

impl SampleFlags {
    pub(crate) fn execute(&self) -> Result<String> {
        if let Some(target) = &self.output {
            Format::Npy.check_name(target)?;
            let mut sources =
                self.parameters.iter().filter(|(_, text)| text.parse::<Number>().is_err());
            sources.try_for_each(|(_, source)| refuse_overwriting(source.as_ref(), target))?;
        }
        let given =
            self.parameters.iter().map(|(name, text)| Ok((name.clone(), read_value(name, text)?)));
        let given = given.collect::<Result<Vec<_>>>()?;
        let (seed, mut text) = match self.seed {
            Some(seed) => (seed, String::new()),
            None => getrandom::u64().map(|seed| (seed, format!("seed: {seed}\n")))?,
        };
        let sample =
            Sample::new(self.distribution.name(), &given, [seed, 0], Some(self.generator.name()))?;
        let dtype = self.dtype.map_or_else(|| sample.default_dtype(), Ok)?;
        let values = sample.tensor(&self.shape.0, dtype, self.threads.into())?;
        if let Some(path) = &self.output {
            Staged::write(path, |file| encode_tensor(&values, file))?.commit()?;
            if dtype == DType::BF16 {
                warn(".npy has no bf16, so the values are saved, exactly, as f32");
            }
            return Ok(text);
        }
        writeln!(text, "{}: {dtype} {:?}", self.distribution, values.shape())?;
        if values.len() > 0 {
            let is_whole = !dtype.is_float()
                || matches!(self.distribution.support(), Support::Discrete | Support::Binary);
            text += &report::statistics(numbers(&values)?.map(Number::to_f64), is_whole)?;
        }
        Ok(text)
    }
}
