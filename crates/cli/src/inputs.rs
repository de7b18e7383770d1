//! A run's inputs: from an .npz file, or made up.

use std::path::PathBuf;

use clap::Args;
use tract_nnef::internal::*;
use tract_random::RandomTensor;
use tract_random::distributions::{bernoulli, uniform};
use tract_random::kernels::Number;
use tract_random::kernels::keys::name_hash;
use tract_random::{input_names, streams};

use crate::arrays::{Arrays, is_key_of, read_npz_where, split_turn_key, turn_key};
use crate::report::{self, type_name, warn};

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
    /// Whether the last input is the seed.
    takes_seed: bool,
}

impl InputFlags {
    /// Reads the arrays that the model needs, and warns of the others.
    pub(crate) fn read(&self, model: &TypedModel) -> TractResult<Inputs<'_>> {
        let names = input_names(model);
        let read = |path| read_npz_where(path, |key| is_key_of(&names, key));
        let (arrays, keys) =
            self.input_from_npz.as_deref().map(read).transpose()?.unwrap_or_default();
        let unused: Vec<_> = keys.iter().filter(|key| !arrays.contains_key(*key)).collect();
        if !unused.is_empty() {
            warn(format!(
                "the arrays {unused:?} are ignored: the model's inputs are {names:?}. In tract, an ONNX input that has an initializer is a constant"
            ));
        }
        let takes_seed = streams(model)?.iter().any(|info| info.draw.has_seed_input());
        Ok(Inputs { flags: self, arrays, keys, takes_seed })
    }
}

impl Inputs<'_> {
    /// The number of turns that the file has inputs for.
    pub(crate) fn turns(&self) -> usize {
        let turns = self.keys.iter().filter_map(|key| split_turn_key(key));
        turns.map(|(turn, _)| turn.saturating_add(1)).max().unwrap_or(1)
    }

    pub(crate) fn for_turn(&self, model: &TypedModel, turn: usize) -> TractResult<TVec<TValue>> {
        let names = input_names(model);
        let given: Vec<_> = names
            .iter()
            .map(|name| self.arrays.get(&turn_key(turn, name)).or(self.arrays.get(name)))
            .collect();
        let mut symbols = SymbolValues::default();
        for (slot, array) in given.iter().enumerate() {
            if let Some(array) = array {
                bind(model.input_fact(slot)?, array.shape(), &mut symbols)
                    .with_context(|| format!("the input {:?}", names[slot]))?;
            }
        }
        let is_seed = |slot: usize| self.takes_seed && slot + 1 == names.len();
        let value = |(slot, name): (usize, &String)| {
            let fact = model.input_fact(slot)?;
            let tensor = match (given[slot], &self.flags.input_from_npz) {
                (Some(array), _) => convert(array, fact.datum_type),
                (None, _) if is_seed(slot) => Err(format_err!(
                    "it is the seed, which is not made up: give it in --input-from-npz"
                )),
                (None, _) if self.flags.allow_random_input => {
                    make_up(name, fact, &symbols).map(Arc::new)
                }
                (None, Some(path)) => Err(format_err!(
                    "it is missing from {}, whose keys are {:?}",
                    path.display(),
                    self.keys
                )),
                (None, None) => {
                    Err(format_err!("it is missing: give --input-from-npz or --allow-random-input"))
                }
            };
            tensor
                .map(|tensor| tensor.into_tvalue())
                .with_context(|| format!("the input {name:?} ({})", report::fact(fact)))
        };
        names.iter().enumerate().map(value).collect()
    }
}

/// Checks a shape against a fact, and learns the symbols' values from it.
fn bind(fact: &TypedFact, shape: &[usize], symbols: &mut SymbolValues) -> TractResult<()> {
    let mut fits = fact.rank() == shape.len();
    for (dim, &given) in fact.shape.iter().zip(shape) {
        match dim.eval(symbols) {
            TDim::Sym(symbol) => symbols.set(&symbol, given as i64),
            known => fits &= known.as_i64().is_none_or(|known| known == given as i64),
        }
    }
    ensure!(
        fits,
        "its array has the shape {shape:?}, and the model takes {} with the same value for each symbol throughout",
        report::fact(fact)
    );
    Ok(())
}

fn make_up(name: &str, fact: &TypedFact, symbols: &SymbolValues) -> TractResult<Tensor> {
    if let Some(symbol) = fact.shape.iter().flat_map(|dim| dim.eval(symbols).symbols()).next() {
        bail!("its shape is not known: give --set {symbol}=N");
    }
    let sampler = if fact.datum_type.is_float() { uniform(0, 1) } else { bernoulli(0.5) };
    let drawn = if fact.datum_type.is_tdim() { DatumType::I64 } else { fact.datum_type };
    Ok(Tensor::random(&fact.shape.eval_to_usize(symbols)?, &sampler?, drawn, name_hash(name))?
        .cast_to_dt(fact.datum_type)?
        .into_owned())
}

/// Converts an array to the input's type. Floats may round; no integer may change.
fn convert(array: &Arc<Tensor>, to: DatumType) -> TractResult<Arc<Tensor>> {
    if array.datum_type() == to {
        return Ok(array.clone());
    }
    let converted = array.cast_to_dt(if to.is_tdim() { DatumType::I64 } else { to })?.into_owned();
    let rounds = array.datum_type().is_float() && to.is_float();
    let survives = |(before, after): &(Number, Number)| match rounds {
        true => before.to_f64().is_finite() == after.to_f64().is_finite(),
        false => before.to_whole().is_some() && before.to_whole() == after.to_whole(),
    };
    if let Some((index, (value, _))) =
        numbers(array)?.zip(numbers(&converted)?).enumerate().find(|(_, pair)| !survives(pair))
    {
        bail!(
            "its array is {}, and {} cannot hold the value {value} (element {index})",
            type_name(array.datum_type()),
            type_name(to)
        );
    }
    Ok(Arc::new(if to.is_tdim() { converted.cast_to_dt(to)?.into_owned() } else { converted }))
}

type Numbers<'t> = Box<dyn Iterator<Item = Number> + 't>;

/// A tensor's elements, one at a time.
fn numbers(tensor: &Tensor) -> TractResult<Numbers<'_>> {
    fn of<T: Datum + Copy + Into<Number>>(tensor: &Tensor) -> TractResult<Numbers<'_>> {
        Ok(Box::new(tensor.try_as_plain_ram()?.as_slice::<T>()?.iter().map(|&value| value.into())))
    }
    match tensor.datum_type() {
        DatumType::Bool => of::<bool>(tensor),
        number => dispatch_numbers!(of(number)(tensor)),
    }
}
