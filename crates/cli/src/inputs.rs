//! A run's inputs: from an .npz file, from flags, or made up.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use tract_random_runtime::internal::{Number, make_up_inputs, tensor0};
use tract_random_runtime::{Description, Request, Tensor};

use crate::arrays::{Arrays, is_key_of, read_npz_where, split_turn_key, turn_key};
use crate::report::warn;

#[derive(Args)]
pub(crate) struct InputFlags {
    /// Read the inputs, keyed by NAME, or for one turn by turn_0/NAME...
    #[arg(long, value_name = "F.npz")]
    pub(crate) input_from_npz: Option<PathBuf>,

    /// Give an input of one element this value, in every turn
    #[arg(long, value_name = "NAME=NUMBER", value_parser = named_number)]
    input: Vec<(String, Number)>,

    /// Make up the inputs that are not given: floats in [0, 1), others 0 or 1, whatever the seed
    #[arg(long)]
    allow_random_input: bool,
}

fn named_number(text: &str) -> Result<(String, Number)> {
    let (name, number) = text.rsplit_once('=').context("expected NAME=NUMBER")?;
    Ok((name.into(), number.trim().parse().with_context(|| format!("{number:?} is not a number"))?))
}

/// A tensor of one element that holds the number exactly.
fn single(number: Number, rank: usize) -> Result<Tensor> {
    let scalar = match number {
        Number::Whole(whole) => {
            i64::try_from(whole).map(tensor0).or_else(|_| u64::try_from(whole).map(tensor0))?
        }
        Number::Real(real) => tensor0(real),
    };
    scalar.broadcast_into_rank(rank)
}

pub(crate) struct Inputs<'a> {
    flags: &'a InputFlags,
    arrays: Arrays,
    /// The file's keys, also those that no input has.
    keys: Vec<String>,
}

impl InputFlags {
    /// Reads the arrays that the model needs, and warns of the others.
    pub(crate) fn read(&self, model: &Description) -> Result<Inputs<'_>> {
        let names: Vec<_> = model.inputs.iter().map(|input| input.name().to_owned()).collect();
        let read = |path| read_npz_where(path, |key| is_key_of(&names, key));
        let (mut arrays, keys) =
            self.input_from_npz.as_deref().map(read).transpose()?.unwrap_or_default();
        let unused: Vec<_> = keys.iter().filter(|key| !arrays.contains_key(*key)).collect();
        if !unused.is_empty() {
            warn(format!(
                "the arrays {unused:?} are ignored: the model's inputs are {names:?}. In tract, an ONNX input that has an initializer is a constant"
            ));
        }
        for (name, number) in &self.input {
            let input = model.inputs.iter().find(|input| input.name() == name);
            let input = input.with_context(|| {
                format!("--input: the model has no input {name:?}: its inputs are {names:?}")
            })?;
            let is_given = arrays.keys().any(|key| is_key_of(std::slice::from_ref(name), key));
            ensure!(!is_given, "the input {name:?} is given twice");
            let tensor =
                single(*number, input.shape().len()).with_context(|| format!("--input {name}"))?;
            arrays.insert(name.clone(), tensor.into());
        }
        Ok(Inputs { flags: self, arrays, keys })
    }
}

impl Inputs<'_> {
    /// The number of turns that the file has inputs for.
    pub(crate) fn turns(&self) -> usize {
        let turns = self.keys.iter().filter_map(|key| split_turn_key(key));
        turns.map(|(turn, _)| turn.saturating_add(1)).max().unwrap_or(1)
    }

    /// The request of one turn. What is missing is refused here, in the words of the flags.
    /// A request that `is_seeded` by the caller needs no array for the model's seed input.
    pub(crate) fn for_turn(
        &self,
        model: &Description,
        turn: usize,
        has_noise: bool,
        is_seeded: bool,
    ) -> Result<Request> {
        let mut request =
            make_up_inputs(Request::new().noise(has_noise), self.flags.allow_random_input);
        for input in &model.inputs {
            let name = input.name();
            if let Some(array) = self.arrays.get(&turn_key(turn, name)).or(self.arrays.get(name)) {
                request = request.input(name, array.clone());
                continue;
            }
            let is_seed = model.seed_input().is_some_and(|seed| seed.name() == name);
            let problem = match &self.flags.input_from_npz {
                _ if is_seed && (is_seeded || !has_noise || model.random_nodes.is_empty()) => {
                    continue;
                }
                _ if is_seed => {
                    "it is the seed, which is not made up: give it in --input-from-npz".into()
                }
                _ if self.flags.allow_random_input => continue,
                Some(path) => {
                    format!("it is missing from {}, whose keys are {:?}", path.display(), self.keys)
                }
                None => "it is missing: give --input-from-npz or --allow-random-input".into(),
            };
            bail!("the input {name:?} ({input}): {problem}");
        }
        Ok(request)
    }
}
