//! The runtime crate's session.

use std::sync::Arc;

use anyhow::Result;
use js_sys::Array;
use serde_json::{Value, json};
use tract_random_runtime::internal::make_up_inputs;
use tract_random_runtime::{
    self as runtime, Dim, Model, Options, Request, SavedState, Seed, Source, Step, Tensor,
    TensorInfo,
};
use wasm_bindgen::prelude::*;

use crate::tensors::{Packed, pack, type_name, unpack};
use crate::{refusal, worded};

/// A model, with streams that go on from run to run.
#[wasm_bindgen]
pub struct Session(runtime::Session);

/// A seed or a step: one, one for each row, or none.
pub(crate) fn one_or_rows<T: From<u64> + From<Vec<u64>>>(
    one: Option<u64>,
    rows: Option<Vec<u64>>,
) -> Option<T> {
    one.map(T::from).or(rows.map(T::from))
}

fn describe(info: &TensorInfo) -> Value {
    let dim = |dim: &Dim| match dim {
        Dim::Fixed(len) => json!(len),
        Dim::Named(name) => json!(name),
        Dim::Unknown => json!(""),
    };
    let shape = Vec::from_iter(info.shape().iter().map(dim));
    let type_name = type_name(info.datum_type()).unwrap_or("unsupported");
    json!({ "name": info.name(), "isTensor": true, "type": type_name, "shape": shape })
}

#[wasm_bindgen]
impl Session {
    /// Loads a model, with the bytes of each of `file_names` and a value for each of `symbols`.
    #[wasm_bindgen(constructor)]
    pub fn new(
        model: Vec<u8>,
        file_names: Vec<String>,
        files: Vec<js_sys::Uint8Array>,
        symbols: Vec<String>,
        values: &[u32],
        generator: Option<String>,
    ) -> Result<Session, String> {
        let mut options = Options::new();
        for (symbol, &value) in symbols.into_iter().zip(values) {
            options = options.set(symbol, value);
        }
        let options = generator.into_iter().fold(options, Options::generator);
        let files = file_names.into_iter().zip(files);
        let source = files.fold(Source::from(model), |source, (name, file)| {
            source.with_external_data(name, file.to_vec())
        });
        Model::load_with(source, &options)
            .and_then(|model| model.session())
            .map(Session)
            .map_err(refusal)
    }

    /// The model's inputs, outputs and warnings, as JSON.
    pub fn describe(&self) -> String {
        let (model, description) = (self.0.model(), self.0.model().description());
        let warnings = description.warnings.iter();
        json!({
            "inputs": Vec::from_iter(description.inputs.iter().map(describe)),
            "outputs": Vec::from_iter(description.outputs.iter().map(describe)),
            "warnings": Vec::from_iter(warnings.map(|warning| worded(&warning.problem, warning.remedy.as_ref()))),
            "seedInput": description.seed_input().map(TensorInfo::name),
            "hasOwnSeeds": description.random_nodes.iter().any(|node| node.seed.is_some()),
            "carriesState": model.carries_state(),
        })
        .to_string()
    }

    /// Starts the streams over, if a seed is given.
    pub fn reseed(&self, one: Option<u64>, rows: Option<Vec<u64>>) -> Result<(), String> {
        one_or_rows::<Seed>(one, rows).map_or(Ok(()), |seed| self.0.reseed(seed)).map_err(refusal)
    }

    /// The position of the streams, as JSON.
    pub fn save(&self) -> Result<String, String> {
        self.0.save_state().map(|state| state.to_json()).map_err(refusal)
    }

    /// Continues from what `save` gave.
    pub fn restore(&self, json: &str) -> Result<(), String> {
        self.0.load_state(&SavedState::from_json(json).map_err(refusal)?).map_err(refusal)
    }

    /// Gives `[outputs, noise, checksum]`: the packed outputs in order, and `[key, packed]` for each
    /// array of captured noise.
    #[allow(clippy::too_many_arguments)]
    pub fn run(
        &self,
        inputs: Vec<Packed>,
        one: Option<u64>,
        rows: Option<Vec<u64>>,
        step: Option<u64>,
        steps: Option<Vec<u64>>,
        has_noise: bool,
        captures: bool,
        makes_up_inputs: bool,
    ) -> Result<Array, String> {
        let work = || -> Result<Array> {
            let request = Request::new().noise(has_noise).capture_noise(captures);
            let mut request = make_up_inputs(request, makes_up_inputs);
            for input in inputs.iter().map(unpack) {
                let (name, tensor) = input?;
                request = request.input(name, tensor);
            }
            let request = one_or_rows::<Step>(step, steps).into_iter().fold(request, Request::step);
            let outputs = self
                .0
                .run(one_or_rows::<Seed>(one, rows).into_iter().fold(request, Request::seed))?;
            let keyed = |(key, tensor): &(String, Arc<Tensor>)| {
                Ok(Array::of2(&key.into(), &*pack(key, tensor)?))
            };
            let noise: Array = outputs.noise().iter().map(keyed).collect::<Result<_>>()?;
            let checksum = if captures {
                format!("{:016x}", outputs.noise_checksum()).into()
            } else {
                JsValue::NULL
            };
            let named = self.0.model().description().outputs.iter().zip(outputs);
            let packed: Array =
                named.map(|(info, tensor)| pack(info.name(), &tensor)).collect::<Result<_>>()?;
            Ok(Array::of3(&packed, &noise, &checksum))
        };
        work().map_err(refusal)
    }
}
