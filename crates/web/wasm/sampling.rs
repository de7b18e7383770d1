//! Sampling without a graph.

use anyhow::{Context, Result};
use js_sys::{Array, Float64Array};
use tract_random_runtime::internal::{BatchSettings, Sample, Value, dtype, tensor1};
use tract_random_runtime::{self as runtime, DatumType, Seed, Step};
use wasm_bindgen::prelude::*;

use crate::refusal;
use crate::session::one_or_rows;
use crate::tensors::{Packed, pack, type_named, unpack};

/// Draws a tensor, and gives it as `[type, dims, bytes]`.
#[wasm_bindgen]
pub fn sample(
    distribution: &str,
    parameters: Vec<Packed>,
    dims: &[usize],
    type_name: Option<String>,
    seed: u64,
    draw: u64,
    generator: &str,
) -> Result<Array, String> {
    let work = || {
        let value =
            |packed| unpack(packed).map(|(name, tensor)| (name, Value::Tensor(tensor.into())));
        let values = parameters.iter().map(value).collect::<Result<Vec<_>>>()?;
        let sample = Sample::new(distribution, &values, [seed, draw], Some(generator))?;
        let chosen =
            type_name.map_or_else(|| sample.default_dtype(), |name| dtype(type_named(&name)?))?;
        pack(
            distribution,
            &sample.tensor(&Vec::from_iter(dims.iter().map(|&len| len as i64)), chosen, 1)?,
        )
    };
    work().map_err(refusal)
}

/// Draws a token for each row of logits, and gives the tokens and their log-probabilities, both packed. A row's
/// bias holds tokens and their terms in turn.
#[wasm_bindgen(js_name = sampleTokens)]
#[allow(clippy::too_many_arguments)]
pub fn sample_tokens(
    logits: &Packed,
    seed: Option<u64>,
    seeds: Option<Vec<u64>>,
    step: Option<u64>,
    steps: Option<Vec<u64>>,
    names: Vec<String>,
    numbers: Vec<Float64Array>,
    history: Option<Vec<Float64Array>>,
    bias: Vec<Float64Array>,
) -> Result<Array, String> {
    let work = || {
        let tokens =
            |row: &Float64Array| row.to_vec().into_iter().map(|token| token as i64).collect();
        let pairs = |row: &Float64Array| {
            row.to_vec().chunks_exact(2).map(|pair| (pair[0] as i64, pair[1])).collect()
        };
        let batch = BatchSettings {
            numbers: names.into_iter().zip(numbers.iter().map(Float64Array::to_vec)).collect(),
            history: history.map(|rows| rows.iter().map(tokens).collect()),
            bias: bias.iter().map(pairs).collect(),
        };
        let (_, logits) = unpack(logits)?;
        let settings = batch.rows(logits.shape()[0])?;
        let seed: Seed = one_or_rows(seed, seeds).context("it needs a seed")?;
        let step = one_or_rows(step, steps).unwrap_or(Step::One(0));
        let drawn = match logits.datum_type() {
            DatumType::F32 => runtime::sample_tokens(
                logits.try_as_plain_ram()?.as_slice::<f32>()?,
                &settings,
                seed,
                step,
            ),
            _ => runtime::sample_tokens(
                logits.cast_to::<f64>()?.try_as_plain_ram()?.as_slice::<f64>()?,
                &settings,
                seed,
                step,
            ),
        }?;
        let (ids, logprobs): (Vec<_>, Vec<_>) =
            drawn.iter().map(|token| (token.id, token.logprob)).unzip();
        anyhow::Ok(Array::of2(
            &*pack("tokens", &tensor1(&ids))?,
            &*pack("logprobs", &tensor1(&logprobs))?,
        ))
    };
    work().map_err(refusal)
}
