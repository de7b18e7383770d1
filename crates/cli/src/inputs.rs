//! A run's inputs: from an .npz file, or made up.

use std::path::PathBuf;

use clap::Args;
use tract_nnef::internal::*;
use tract_random_runtime::{Description, Request};

use crate::arrays::{Arrays, is_key_of, read_npz_where, split_turn_key, turn_key};
use crate::report::warn;

#[derive(Args)]
pub(crate) struct InputFlags {
    /// Read the inputs, keyed by NAME, or for one turn by turn_0/NAME...
    #[arg(long, value_name = "F.npz")]
    input_from_npz: Option<PathBuf>,

    /// Make up the inputs that are not given: floats in [0, 1), others 0 or 1, whatever the seed
    #[arg(long)]
    allow_random_input: bool,
}

pub(crate) struct Inputs<'a> {
    flags: &'a InputFlags,
    arrays: Arrays,
    /// The file's keys, also those that no input has.
    keys: Vec<String>,
}

impl InputFlags {
    /// Reads the arrays that the model needs, and warns of the others.
    pub(crate) fn read(&self, model: &Description) -> TractResult<Inputs<'_>> {
        let names: Vec<_> = model.inputs.iter().map(|input| input.name().to_owned()).collect();
        let read = |path| read_npz_where(path, |key| is_key_of(&names, key));
        let (arrays, keys) =
            self.input_from_npz.as_deref().map(read).transpose()?.unwrap_or_default();
        let unused: Vec<_> = keys.iter().filter(|key| !arrays.contains_key(*key)).collect();
        if !unused.is_empty() {
            warn(format!(
                "the arrays {unused:?} are ignored: the model's inputs are {names:?}. In tract, an ONNX input that has an initializer is a constant"
            ));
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
    pub(crate) fn for_turn(&self, model: &Description, turn: usize) -> TractResult<Request> {
        let mut request = Request::new().make_up_inputs(self.flags.allow_random_input);
        for input in &model.inputs {
            let name = input.name();
            if let Some(array) = self.arrays.get(&turn_key(turn, name)).or(self.arrays.get(name)) {
                request = request.input(name, array.clone());
                continue;
            }
            let problem = match &self.flags.input_from_npz {
                _ if model.seed_input().is_some_and(|seed| seed.name() == name) => {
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
