//! `tract-random run`.

use std::fmt::Write as _;
use std::io::Write as _;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use tract_random_runtime::internal::{
    Format, Imitation, Staged, read_text, refuse_overwriting, refuse_overwriting_model, resolve,
};
use tract_random_runtime::{Model, Profile, Request, SavedState, Session};

use crate::arrays::{stage_npz, turn_key};
use crate::compare::{CompareFlags, Comparison};
use crate::errors::describe_warning;
use crate::injection::Injection;
use crate::inputs::InputFlags;
use crate::model::ModelFlags;
use crate::report::{self, warn};
use crate::seeds::seed;

#[derive(Args)]
pub(crate) struct Run {
    #[command(flatten)]
    model: ModelFlags,

    #[command(flatten)]
    inputs: InputFlags,

    /// Seed the session, which wins over the nodes' own seeds
    #[arg(long, value_name = "U64", value_parser = seed, allow_negative_numbers = true, group = "start")]
    seed: Option<u64>,

    /// Give each row of the batch the noise that it gets alone under its seed
    #[arg(long, value_name = "U64,...", value_delimiter = ',', value_parser = seed, allow_hyphen_values = true, group = "start")]
    row_seeds: Vec<u64>,

    /// Start a seeded loop at this step, or each row at its own. Each turn is the next step
    #[arg(long, value_name = "N,...", value_delimiter = ',', allow_hyphen_values = true, conflicts_with_all = ["load_state", "save_state"])]
    step: Vec<u32>,

    /// Continue the noise from a saved state
    #[arg(long, value_name = "F.json", group = "start")]
    load_state: Option<PathBuf>,

    /// Give each draw its mean or its likeliest value, and turn Dropout off. It counts as no draw
    #[arg(long, conflicts_with = "noise_from_npz")]
    no_noise: bool,

    /// Save the state of the noise after the last turn
    #[arg(long, value_name = "F.json")]
    save_state: Option<PathBuf>,

    /// Run one session this many times [default: as many as the inputs have]
    #[arg(long, value_name = "N")]
    turns: Option<NonZeroUsize>,

    /// Use this many threads [default: one for each physical core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,

    /// Print the time that each op and the slowest nodes took
    #[arg(long)]
    profile: bool,

    /// Save each node's time as a Chrome trace
    #[arg(long, value_name = "F.json")]
    save_profile: Option<PathBuf>,

    /// Save the outputs, keyed by NAME, or with several turns by turn_0/NAME...
    #[arg(long, value_name = "F.npz")]
    save_outputs_npz: Option<PathBuf>,

    /// Save each random node's output, keyed by STREAM, or in a Loop or a Scan by STREAM#0...
    #[arg(long, value_name = "F.npz")]
    save_noise: Option<PathBuf>,

    /// Print a checksum of each turn's noise, which is the same on every machine
    #[arg(long)]
    checksum: bool,

    /// Use these arrays, keyed as by --save-noise, in place of the draws
    #[arg(long, value_name = "F.npz")]
    noise_from_npz: Option<PathBuf>,

    /// Let the streams that --noise-from-npz lacks draw as usual
    #[arg(long, requires = "noise_from_npz")]
    allow_missing_noise: bool,

    #[command(flatten)]
    compare: CompareFlags,
}

impl Run {
    pub(crate) fn execute(&self, text: &mut String) -> Result<()> {
        self.check_destinations()?;
        let options = self
            .threads
            .into_iter()
            .fold(self.model.options(), |options, count| options.threads(count.into()));
        let model = Model::load_with(&self.model.path, &options)?;
        model.description().warnings.iter().map(describe_warning).for_each(warn);
        self.targets()
            .try_for_each(|(path, _)| refuse_overwriting_model(model.description(), path))?;
        let comparison;
        (*text, comparison) = self
            .run(&model)
            .with_context(|| format!("cannot run {}", self.model.path.display()))?;
        let (verdicts, error) = comparison.map(Comparison::finish).unwrap_or_default();
        *text += &verdicts;
        error.map_or(Ok(()), Err)
    }

    /// The files that are written.
    fn targets(&self) -> impl Iterator<Item = (&Path, Format)> {
        let flags = [
            (&self.save_outputs_npz, Format::Npz),
            (&self.save_noise, Format::Npz),
            (&self.save_state, Format::Json),
            (&self.save_profile, Format::Json),
        ];
        flags.into_iter().filter_map(|(path, format)| Some((path.as_deref()?, format)))
    }

    /// Refuses, before any work is done, a name of the wrong format, two names of one file, and a file
    /// that is read. Only a saved state may replace the one that it continues.
    fn check_destinations(&self) -> Result<()> {
        let mut files = Vec::new();
        for (path, format) in self.targets() {
            let state =
                self.load_state.as_ref().filter(|_| self.save_state.as_deref() != Some(path));
            let arrays = [
                &self.inputs.input_from_npz,
                &self.noise_from_npz,
                &self.compare.assert_output_bundle,
            ];
            let mut sources = arrays.into_iter().flatten().chain(state);
            sources.try_for_each(|source| refuse_overwriting(source, path))?;
            format.check_name(path)?;
            let file = resolve(path).with_context(|| format!("cannot write {}", path.display()))?;
            ensure!(!files.contains(&file), "two flags would both write {}", path.display());
            files.push(file);
        }
        Ok(())
    }

    fn run(&self, model: &Model) -> Result<(String, Option<Comparison>)> {
        let description = model.description();
        let inputs = self.inputs.read(description)?;
        let names: Vec<_> = description.outputs.iter().map(|info| info.name().to_owned()).collect();
        let injection = self
            .noise_from_npz
            .as_deref()
            .map(|path| Injection::read(path, self.allow_missing_noise))
            .transpose()?;
        let session = model.session()?;
        ensure!(
            self.step.is_empty() || !model.carries_state(),
            "--step runs each turn by itself, and this model carries state from turn to turn"
        );
        let mut text = if self.step.is_empty() { self.start(&session)? } else { String::new() };

        let turns = self.turns.map_or(inputs.turns(), NonZeroUsize::get);
        let key = |turn, name: &str| if turns > 1 { turn_key(turn, name) } else { name.into() };
        let mut comparison = self.compare.start(&names, turns)?;
        let (mut outputs, mut noise, profile) = (Vec::new(), Vec::new(), Profile::new());
        let is_seeded =
            !self.step.is_empty() && (self.seed.is_some() || !self.row_seeds.is_empty());
        for turn in 0..turns {
            let request = inputs.for_turn(description, turn, !self.no_noise, is_seeded)?;
            let mut request = request.capture_noise(self.save_noise.is_some() || self.checksum);
            if !self.step.is_empty() {
                request = self.at_step(request, turn);
            }
            if self.profile || self.save_profile.is_some() {
                request = request.profile(&profile);
            }
            let values = match &injection {
                Some(injection) => injection.run(&session, request, turn)?,
                None => session.run(request)?,
            };
            let kept = values.noise().iter().filter(|_| self.save_noise.is_some());
            noise.extend(kept.map(|(name, array)| (key(turn, name), array.clone())));
            if self.checksum {
                writeln!(
                    text,
                    "{}: {:016x}",
                    key(turn, "noise checksum"),
                    values.noise_checksum()
                )?;
            }
            for (name, value) in names.iter().zip(values) {
                writeln!(text, "{}: {}", key(turn, name), report::summary(&value))?;
                if let Some(comparison) = &mut comparison {
                    comparison.add(&key(turn, name), turn, name, &value)?;
                }
                outputs.extend(self.save_outputs_npz.is_some().then(|| (key(turn, name), value)));
            }
        }

        if self.profile {
            write!(text, "{profile}")?;
        }

        // No file is replaced until all have been written.
        let stage_state = |path: &Path| {
            Staged::write(path, |file| {
                Ok(file.write_all(session.save_state()?.to_json().as_bytes())?)
            })
        };
        let stage_profile = |path: &Path| {
            Staged::write(path, |file| Ok(file.write_all(profile.to_json().as_bytes())?))
        };
        let staged = [
            self.save_outputs_npz.as_deref().map(|path| stage_npz(path, &outputs)).transpose()?,
            self.save_noise.as_deref().map(|path| stage_npz(path, &noise)).transpose()?,
            self.save_state.as_deref().map(stage_state).transpose()?,
            self.save_profile.as_deref().map(stage_profile).transpose()?,
        ];
        staged.into_iter().flatten().try_for_each(Staged::commit)?;
        Ok((text, comparison))
    }

    /// The request as a seeded one of its own, this many turns after the first step.
    fn at_step(&self, request: Request, turn: usize) -> Request {
        let request =
            match Vec::from_iter(self.step.iter().map(|&step| u64::from(step) + turn as u64)) {
                steps if steps.len() == 1 => request.step(steps[0]),
                steps => request.step(steps),
            };
        match self.seed {
            Some(seed) => request.seed(seed),
            None if self.row_seeds.is_empty() => request,
            None => request.seed(&self.row_seeds[..]),
        }
    }

    /// Seeds the session, and returns what to print about that.
    fn start(&self, session: &Session) -> Result<String> {
        let model = session.model().description();
        let draws = !model.random_nodes.is_empty() && !self.no_noise;
        let seed_repeats = draws
            && model.seed_input().is_none()
            && model.random_nodes.iter().all(|node| node.seed.is_none());
        let imitates_stock =
            model.random_nodes.iter().any(|node| node.generator == Imitation::Tract.name());
        if imitates_stock && (self.seed.is_some() || !self.row_seeds.is_empty()) {
            warn(
                "a session seed wins over the nodes' own seeds, so the numbers are not stock tract's",
            );
        }
        if let Some(seed) = self.seed {
            session.reseed(seed)?;
        } else if !self.row_seeds.is_empty() {
            session.reseed(&self.row_seeds[..])?;
        } else if let Some(path) = &self.load_state {
            let read = || SavedState::from_json(&read_text(std::fs::File::open(path)?)?);
            let state = read()
                .with_context(|| format!("cannot read {} as a saved state", path.display()))?;
            session
                .load_state(&state)
                .with_context(|| format!("cannot load the state {}", path.display()))?;
        } else if seed_repeats && (self.noise_from_npz.is_none() || self.allow_missing_noise) {
            return Ok(format!("seed: {}\n", session.reseed_from_entropy()?));
        }
        Ok(String::new())
    }
}
