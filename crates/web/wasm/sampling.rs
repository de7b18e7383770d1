//! Sampling without a graph.

use js_sys::Array;
use tract_nnef::internal::*;
use tract_random::kernels::{Sampler, Stream};
use tract_random::{RandomTensor, datum_type, parameter};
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
        let tensors = parameters.iter().map(unpack).collect::<TractResult<Vec<_>>>()?;
        let named = tensors.iter().map(|(name, tensor)| Ok((&**name, parameter(tensor)?)));
        let sampler = Sampler::named(distribution, named.collect::<TractResult<Vec<_>>>()?)?;
        let of_data = || sampler.parameters().first()?.dtype();
        let chosen = match (type_name, sampler.distribution().default_dtype().or_else(of_data)) {
            (Some(name), _) => type_named(&name)?,
            (None, default) => datum_type(default.context("give a type")?)?,
        };
        let stream = Stream::new(seed).with_draw(draw).with_generator(generator.parse()?);
        pack(distribution, &Tensor::random(dims, &sampler, chosen, stream)?)
    };
    work().map_err(refusal)
}
