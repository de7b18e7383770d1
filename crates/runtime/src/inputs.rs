//! Turns a request's named tensors into the inputs of a plan.

use tract_nnef::internal::*;
use tract_random::RandomTensor;
use tract_random::distributions::{bernoulli, uniform};
use tract_random::kernels::Number;
use tract_random::kernels::keys::name_hash;
use tract_random_engine::errors::{Remedy, diagnosed};

use crate::description::{Description, TensorInfo, type_name};
use crate::request::{Request, Seed};
use crate::sampling::numbers;

/// Takes the inputs out of a request, and its seed too if the model has an input for that.
pub(crate) fn take(model: &Description, request: &mut Request) -> TractResult<TVec<TValue>> {
    request.step.iter().try_for_each(|step| step.checked(request.seed.as_ref()).map(drop))?;
    let mut given: TVec<Option<Arc<Tensor>>> = tvec![None; model.inputs.len()];
    let names = || model.inputs.iter().map(TensorInfo::name);
    for (position, (name, tensor)) in request.inputs.drain(..).enumerate() {
        let in_order = names().nth(position).is_some_and(|own| own == name).then_some(position);
        let slot = in_order.or_else(|| names().position(|own| own == name)).with_context(|| {
            format!(
                "the model has no input {name:?}: its inputs are {:?}. An ONNX input that has an initializer is a constant",
                Vec::from_iter(names())
            )
        })?;
        given[slot] = Some(tensor);
    }
    if let Some(input) = model.seed_input()
        && let Some(seed) = request.seed.take()
    {
        let earlier = given[model.inputs.len() - 1].replace(seed_tensor(seed, input)?);
        ensure!(earlier.is_none(), "the request has a seed, and the input {:?} too", input.name());
    }

    let mut symbols = SymbolValues::default();
    for (input, tensor) in model.inputs.iter().zip(&given) {
        if let Some(tensor) = tensor {
            bind(input, tensor.shape(), &mut symbols)
                .with_context(|| format!("the input {:?}", input.name()))?;
        }
    }
    let value = |(input, tensor): (&TensorInfo, Option<Arc<Tensor>>)| {
        let is_seed = model.seed_input().is_some_and(|seed| seed.name() == input.name());
        let tensor = match tensor {
            Some(tensor) => convert(tensor, input.fact.datum_type),
            None if is_seed && (request.is_noiseless || model.random_nodes.is_empty()) => {
                make_up(input, &symbols).map(Arc::new)
            }
            None if is_seed => Err(format_err!("it is missing: give the request a seed")),
            None if request.makes_up_inputs => make_up(input, &symbols).map(Arc::new),
            None => Err(format_err!("it is missing")),
        };
        tensor
            .map(IntoTValue::into_tvalue)
            .with_context(|| format!("the input {:?} ({input})", input.name()))
    };
    model.inputs.iter().zip(given).map(value).collect()
}

fn seed_tensor(seed: Seed, input: &TensorInfo) -> TractResult<Arc<Tensor>> {
    match (seed, input.fact.rank()) {
        (Seed::One(seed), 0) => Ok(rctensor0(seed.cast_signed())),
        (Seed::Rows(seeds), 1) => {
            Ok(rctensor1(&Vec::from_iter(seeds.into_iter().map(u64::cast_signed))))
        }
        (Seed::One(_), _) => bail!("the input {:?} takes a seed per row, not one", input.name()),
        (Seed::Rows(_), _) => bail!("the input {:?} takes one seed, not one per row", input.name()),
    }
}

/// Checks a shape against an input's, and learns the symbols' values from it.
fn bind(input: &TensorInfo, shape: &[usize], symbols: &mut SymbolValues) -> TractResult<()> {
    let mut fits = input.fact.rank() == shape.len();
    for (dim, &given) in input.fact.shape.iter().zip(shape) {
        match dim.eval(symbols) {
            TDim::Sym(symbol) => symbols.set(&symbol, given as i64),
            known => fits &= known.as_i64().is_none_or(|known| known == given as i64),
        }
    }
    ensure!(
        fits,
        "its array has the shape {shape:?}, and the model takes {input} with the same value for each symbol throughout"
    );
    Ok(())
}

fn make_up(input: &TensorInfo, symbols: &SymbolValues) -> TractResult<Tensor> {
    let (fact, drawn) = (&input.fact, input.datum_type());
    if let Some(symbol) = fact.shape.iter().flat_map(|dim| dim.eval(symbols).symbols()).next() {
        return Err(diagnosed(
            "its shape is not known",
            Remedy::SetSymbol(Some(symbol.to_string())),
        ));
    }
    let sampler = if drawn.is_float() { uniform(0, 1) } else { bernoulli(0.5) };
    let shape = fact.shape.eval_to_usize(symbols)?;
    let tensor = Tensor::random(&shape, &sampler?, drawn, name_hash(input.name()))?;
    Ok(tensor.cast_to_dt(fact.datum_type)?.into_owned())
}

/// Converts an array to the input's type. Floats may round; no integer may change.
fn convert(array: Arc<Tensor>, to: DatumType) -> TractResult<Arc<Tensor>> {
    let from = array.datum_type();
    if from == to {
        return Ok(array);
    }
    let is_numeric = |of: DatumType| of.is_number() || of == DatumType::Bool;
    ensure!(
        is_numeric(from) && (is_numeric(to) || to.is_tdim()),
        "its array is {}",
        type_name(from)
    );
    let converted = array.cast_to_dt(if to.is_tdim() { DatumType::I64 } else { to })?.into_owned();
    let rounds = from.is_float() && to.is_float();
    let survives = |(before, after): &(Number, Number)| match rounds {
        true => before.to_f64().is_finite() == after.to_f64().is_finite(),
        false => before.to_whole().is_some() && before.to_whole() == after.to_whole(),
    };
    if let Some((index, (value, _))) =
        numbers(&array)?.zip(numbers(&converted)?).enumerate().find(|(_, pair)| !survives(pair))
    {
        bail!(
            "its array is {}, and {} cannot hold the value {value} (element {index})",
            type_name(from),
            type_name(to)
        );
    }
    Ok(Arc::new(if to.is_tdim() { converted.cast_to_dt(to)?.into_owned() } else { converted }))
}
