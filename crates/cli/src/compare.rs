//! `run --assert-output-bundle`: holds a run's outputs against another engine's.

use std::fmt::Write as _;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure, format_err};
use clap::{Args, ValueEnum};
use tract_random_runtime::internal::type_name;
use tract_random_runtime::{DatumType, Tensor};

use crate::arrays::{Arrays, is_key_of, read_npz_where, split_turn_key, turn_key};
use crate::report::number;

#[derive(Args)]
pub(crate) struct CompareFlags {
    /// Print each output's largest error against these arrays, keyed by NAME or turn_0/NAME..., and
    /// fail beyond the tolerance
    #[arg(long, value_name = "F.npz")]
    pub(crate) assert_output_bundle: Option<PathBuf>,

    /// The tolerance for floats, as in the tract command. Integers must be equal
    #[arg(long, value_name = "LEVEL", default_value = "close", requires = "assert_output_bundle")]
    approx: Level,
}

#[derive(Clone, Copy, ValueEnum)]
enum Level {
    /// Equal
    Exact,
    /// Within 1e-7 + 1e-7 |expected|
    Close,
    /// Within 1e-4 + 5e-4 |expected|: the level for another engine's f32
    Approximate,
    /// Within 0.05 + 0.01 |expected|
    Very,
    /// Within 0.1 + 0.05 |expected|, but for 0.01% of the values
    Super,
    /// Within 0.2 + 0.1 |expected|, but for 0.05% of the values
    Ultra,
}

impl Level {
    /// The absolute and the relative error that is allowed, and the share of values that may be further off.
    fn tolerance(self, datum_type: DatumType) -> [f64; 3] {
        match (self, datum_type) {
            (Level::Exact, _) => [0.0; 3],
            (Level::Close, DatumType::F16) => [1e-3, 1e-3, 0.0],
            (Level::Approximate, DatumType::F16) => [1e-3, 5e-3, 0.0],
            (Level::Close, _) => [1e-7, 1e-7, 0.0],
            (Level::Approximate, _) => [1e-4, 5e-4, 0.0],
            (Level::Very, _) => [0.05, 0.01, 0.0],
            (Level::Super, _) => [0.1, 0.05, 1e-4],
            (Level::Ultra, _) => [0.2, 0.1, 5e-4],
        }
    }
}

/// The verdicts so far.
pub(crate) struct Comparison {
    expected: Arrays,
    level: Level,
    lines: String,
    failed: Vec<String>,
}

impl CompareFlags {
    /// The comparison that the flags ask for, of a run with these outputs and turns.
    pub(crate) fn start(&self, names: &[String], turns: usize) -> Result<Option<Comparison>> {
        let Some(path) = &self.assert_output_bundle else { return Ok(None) };
        let (expected, keys) = read_npz_where(path, |key| is_key_of(names, key))?;
        let comparison =
            Comparison { expected, level: self.approx, lines: String::new(), failed: Vec::new() };
        let shown = path.display();
        for (turn, name) in (0..turns).flat_map(|turn| names.iter().map(move |name| (turn, name))) {
            ensure!(
                comparison.expected(turn, name).is_some(),
                "{shown} lacks the output {name:?} of turn {turn}: its keys are {keys:?}"
            );
        }
        let is_later = |key: &&String| {
            split_turn_key(key)
                .is_some_and(|(turn, name)| turn >= turns && names.iter().any(|own| own == name))
        };
        if let Some(key) = keys.iter().find(is_later) {
            bail!("{shown} holds {key:?}, and the run has {turns} turns: give --turns");
        }
        Ok(Some(comparison))
    }
}

impl Comparison {
    fn expected(&self, turn: usize, name: &str) -> Option<&Arc<Tensor>> {
        self.expected.get(&turn_key(turn, name)).or(self.expected.get(name))
    }

    /// Judges one output, which is shown as `key`.
    pub(crate) fn add(&mut self, key: &str, turn: usize, name: &str, got: &Tensor) -> Result<()> {
        let (holds, finding) = judge(
            got,
            self.expected(turn, name).context("an expected output is missing")?,
            self.level,
        )?;
        self.failed.extend((!holds).then(|| key.to_owned()));
        Ok(writeln!(self.lines, "{key}: {finding}: {}", if holds { "ok" } else { "FAILED" })?)
    }

    /// The lines to print, and the error if an output failed.
    pub(crate) fn finish(self) -> (String, Option<anyhow::Error>) {
        let level = self
            .level
            .to_possible_value()
            .map(|value| value.get_name().to_owned())
            .unwrap_or_default();
        let error = format_err!(
            "the outputs {:?} differ from the bundle beyond --approx {level}. Engines round differently, which --approx approximate allows for, and a model that draws needs the same noise (--noise-from-npz)",
            self.failed
        );
        (self.lines, (!self.failed.is_empty()).then_some(error))
    }
}

/// Whether an output is as expected, and what was found.
fn judge(got: &Tensor, expected: &Tensor, level: Level) -> Result<(bool, String)> {
    let (datum_type, other_type) = (got.datum_type(), expected.datum_type());
    if got.shape() != expected.shape() || datum_type.is_float() != other_type.is_float() {
        let found = format!(
            "{} {:?}, where {} {:?} is expected",
            type_name(datum_type),
            got.shape(),
            type_name(other_type),
            expected.shape()
        );
        return Ok((false, found));
    }
    let (reals, expected_reals) = (got.cast_to::<f64>()?, expected.cast_to::<f64>()?);
    let pairs = reals
        .try_as_plain_ram()?
        .as_slice::<f64>()?
        .iter()
        .zip(expected_reals.try_as_plain_ram()?.as_slice::<f64>()?);
    let error = |(&got, &expected): (&f64, &f64)| match (got - expected).abs() {
        _ if got == expected || got.is_nan() && expected.is_nan() => 0.0,
        error if error.is_nan() => f64::INFINITY,
        error => error,
    };
    let [absolute, relative, outliers] = level.tolerance(datum_type);
    let beyond =
        pairs.clone().filter(|&pair| error(pair) > absolute + relative * pair.1.abs()).count();
    let worst = pairs
        .map(|pair| (error(pair), pair))
        .enumerate()
        .max_by(|(_, a), (_, b)| a.0.total_cmp(&b.0));
    let largest = worst.map_or(0.0, |(_, (error, _))| error);

    let holds = match datum_type.is_float() {
        true => largest.is_finite() && beyond as f64 <= outliers * got.len() as f64,
        false => largest == 0.0 && *got == *expected.cast_to_dt(datum_type)?,
    };
    let place = worst.filter(|_| largest > 0.0).map(|(index, (_, (&got, &expected)))| {
        format!(" (element {index} is {}, expected {})", number(got), number(expected))
    });
    Ok((holds, format!("largest error {}{}", number(largest), place.unwrap_or_default())))
}
