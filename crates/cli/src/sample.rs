//! `tract-random sample`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use tract_nnef::internal::*;
use tract_random::files::{Format, Staged, refuse_overwriting};
use tract_random::{check_shape, datum_type, parameter};
use tract_random_kernels::half::bf16;
use tract_random_kernels::{
    DType, Distribution, Element, Generator, Number, Role, Sampler, Stream, Support,
};

use crate::arrays::{encode, read_npy};
use crate::report::{self, warn};
use crate::seeds::seed;

#[derive(Args)]
pub(crate) struct Sample {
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

fn dimensions(text: &str) -> TractResult<Dimensions> {
    let inner = text.trim().trim_matches(['(', ')', '[', ']']).trim();
    let dims = inner.split_terminator(',').map(|dim| {
        dim.trim().parse().with_context(|| format!("{dim:?} is not a dimension, or overflows"))
    });
    dims.collect::<TractResult<_>>().map(Dimensions)
}

fn assignment(text: &str) -> TractResult<(String, String)> {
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

enum Given {
    Number(Number),
    Array(Tensor),
}

impl Given {
    fn read(name: &str, text: &str) -> TractResult<Given> {
        if let Ok(number) = text.parse() {
            return Ok(Given::Number(number));
        }
        ensure!(
            text.ends_with(".npy") || Path::new(text).exists(),
            "{name}={text}: the value is neither a number nor an .npy file"
        );
        read_npy(Path::new(text)).map(Given::Array).with_context(|| format!("the parameter {name}"))
    }
}

impl Sample {
    pub(crate) fn execute(&self) -> TractResult<String> {
        if let Some(target) = &self.output {
            Format::Npy.check_name(target)?;
            let mut sources =
                self.parameters.iter().filter(|(_, text)| text.parse::<Number>().is_err());
            sources.try_for_each(|(_, source)| refuse_overwriting(source.as_ref(), target))?;
        }
        let given = self.parameters.iter().map(|(name, text)| Ok((name, Given::read(name, text)?)));
        let given =
            self.distribution.arrange(given.collect::<TractResult<Vec<_>>>()?, Given::Number)?;
        let parameters = given.iter().map(|given| match given {
            Given::Number(number) => Ok((*number).into()),
            Given::Array(tensor) => parameter(tensor),
        });
        let sampler =
            Sampler::new(self.distribution, parameters.collect::<TractResult<Vec<_>>>()?)?;
        let dtype = self
            .dtype
            .or(self.distribution.default_dtype())
            .or_else(|| sampler.parameters()[0].dtype())
            .context("give --dtype")?;
        sampler.check_dtype(dtype)?;
        match dtype {
            DType::Bool => self.draw(&sampler, |value: bool| value),
            DType::U8 => self.draw(&sampler, |value: u8| value),
            DType::U16 => self.draw(&sampler, |value: u16| value),
            DType::U32 => self.draw(&sampler, |value: u32| value),
            DType::U64 => self.draw(&sampler, |value: u64| value),
            DType::I8 => self.draw(&sampler, |value: i8| value),
            DType::I16 => self.draw(&sampler, |value: i16| value),
            DType::I32 => self.draw(&sampler, |value: i32| value),
            DType::I64 => self.draw(&sampler, |value: i64| value),
            DType::F16 => self.draw(&sampler, |value: f16| value),
            DType::F32 => self.draw(&sampler, |value: f32| value),
            DType::F64 => self.draw(&sampler, |value: f64| value),
            DType::BF16 => self.draw(&sampler, bf16::to_f32),
            other => bail!("the command cannot give {other}"),
        }
    }

    /// Draws values of type `T`, which are saved as `S`.
    fn draw<T: Element, S: npyz::AutoSerialize>(
        &self,
        sampler: &Sampler,
        saved: fn(T) -> S,
    ) -> TractResult<String> {
        let same_size = datum_type(T::DTYPE).unwrap_or(DatumType::F16);
        check_shape(same_size, &self.shape.0.iter().map(|dim| dim.to_dim()).collect::<Vec<_>>())?;
        let shape: Vec<usize> = self.shape.0.iter().map(|&dim| dim as usize).collect();
        let (seed, mut text) = match self.seed {
            Some(seed) => (seed, String::new()),
            None => getrandom::u64().map(|seed| (seed, format!("seed: {seed}\n")))?,
        };
        let stream = Stream::new(seed).with_generator(self.generator);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.into()).build()?;
        let values = pool.install(|| sampler.par_sample::<T>(stream, &shape))?;

        if let Some(path) = &self.output {
            Staged::write(path, |file| encode(&shape, values.iter().copied().map(saved), file))?
                .commit()?;
            if T::DTYPE == DType::BF16 {
                warn(".npy has no bf16, so the values are saved, exactly, as f32");
            }
            return Ok(text);
        }
        writeln!(text, "{}: {} {shape:?}", self.distribution, T::DTYPE)?;
        if !values.is_empty() {
            let whole = !T::DTYPE.is_float()
                || matches!(self.distribution.support(), Support::Discrete | Support::Binary);
            text += &report::statistics(
                values.iter().map(|&value| Number::from(value).to_f64()),
                whole,
            )?;
        }
        Ok(text)
    }
}
