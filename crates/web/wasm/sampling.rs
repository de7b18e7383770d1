//! Sampling without a graph.

use anyhow::Result;
use js_sys::Array;
use tract_random_runtime::internal::{Sample, Value, dtype};
use wasm_bindgen::prelude::*;

use crate::refusal;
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
