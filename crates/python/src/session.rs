//! The runtime crate's options, sessions and conversion.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tract_random_runtime::internal::run_uncommitted;
use tract_random_runtime::{
    self as runtime, Dim, Model, Request, SavedState, Seed, SeedInput, Source, Step, Tensor,
    TensorInfo, WarningKind,
};

use crate::arrays::{array, tensor};
use crate::errors::{exception, invalid, worded};
use crate::interrupt::Interrupt;
use crate::profile::Profile;

#[pyclass(frozen, module = "tract_random._native")]
pub(crate) struct Options(runtime::Options);

#[pymethods]
impl Options {
    #[new]
    #[allow(clippy::too_many_arguments)]
    fn new(
        dims: Vec<(String, u32)>,
        generator: Option<String>,
        time_axes: Vec<(Option<String>, i64)>,
        seed_input_per_row: Option<bool>,
        f32_to_f16: bool,
        noise: bool,
        carry_state: Option<bool>,
        workarounds: bool,
        optimize: bool,
        threads: Option<usize>,
        max_tensor_bytes: Option<u64>,
    ) -> Self {
        let mut options = runtime::Options::new()
            .f32_to_f16(f32_to_f16)
            .noise(noise)
            .workarounds(workarounds)
            .optimize(optimize);
        if let Some(count) = threads {
            options = options.threads(count);
        }
        for (symbol, value) in dims {
            options = options.set(symbol, value);
        }
        for (stream, axis) in time_axes {
            options = options.time_axis(stream.as_deref(), axis);
        }
        if let Some(name) = generator {
            options = options.generator(name);
        }
        if let Some(per_row) = seed_input_per_row {
            options = options.seed_input(if per_row {
                SeedInput::per_row()
            } else {
                SeedInput::default()
            });
        }
        if let Some(carry) = carry_state {
            options = options.carry_state(carry);
        }
        if let Some(bytes) = max_tensor_bytes {
            options = options.max_tensor_bytes(bytes);
        }
        Options(options)
    }
}

/// A model's path or bytes, and the names and the bytes of its external data.
#[derive(FromPyObject)]
pub(crate) struct Given<'py>(Bound<'py, PyAny>, Vec<(String, Bound<'py, PyBytes>)>);

impl Given<'_> {
    fn source(&self) -> PyResult<Source<'_>> {
        let source: Source = match self.0.cast::<PyBytes>() {
            Ok(bytes) => bytes.as_bytes().into(),
            Err(_) => self.0.extract::<PathBuf>()?.into(),
        };
        Ok(self.1.iter().fold(source, |source, (name, bytes)| {
            source.with_external_data(name, bytes.as_bytes())
        }))
    }
}

/// Writes a model as NNEF, and returns its number of random nodes.
#[pyfunction]
pub(crate) fn convert(
    model: Given,
    options: &Options,
    out: PathBuf,
    stock: bool,
) -> PyResult<usize> {
    let (source, write) =
        (model.source()?, if stock { runtime::convert_for_stock } else { runtime::convert });
    let written = model.0.py().detach(|| write(source, &options.0, out)).map_err(exception)?;
    Ok(written.random_nodes.len())
}

/// A seed or a step.
#[derive(FromPyObject)]
pub(crate) enum Numbers {
    One(u64),
    Rows(Vec<u64>),
}

impl Numbers {
    pub(crate) fn convert<T: From<u64> + From<Vec<u64>>>(self) -> T {
        match self {
            Numbers::One(one) => one.into(),
            Numbers::Rows(rows) => rows.into(),
        }
    }
}

type Named<'py> = Vec<(String, Bound<'py, PyAny>)>;
/// A name, tract's name of a type, and a shape.
type Info<'py> = (String, String, Vec<Bound<'py, PyAny>>);
/// An output, a distribution, a generator, a seed, whether the node repeats, and its line of text.
type Node<'py> = (Info<'py>, &'static str, String, Option<String>, bool, String);
/// The outputs, the captured noise, and how many injected arrays each stream left unused.
type Answer<'py> = (Vec<Bound<'py, PyAny>>, Named<'py>, Vec<(String, usize)>);

#[pyclass(frozen, module = "tract_random._native")]
pub(crate) struct Session(runtime::Session);

#[pymethods]
impl Session {
    #[new]
    fn new(model: Given, options: &Options) -> PyResult<Self> {
        let source = model.source()?;
        model
            .0
            .py()
            .detach(|| Model::load_with(source, &options.0)?.session())
            .map(Session)
            .map_err(exception)
    }

    fn inputs<'py>(&self, py: Python<'py>) -> PyResult<Vec<Info<'py>>> {
        self.0.model().description().inputs.iter().map(|input| info(py, input)).collect()
    }

    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Vec<Info<'py>>> {
        self.0.model().description().outputs.iter().map(|output| info(py, output)).collect()
    }

    fn random_nodes<'py>(&self, py: Python<'py>) -> PyResult<Vec<Node<'py>>> {
        let nodes = self.0.model().description().random_nodes.iter().map(|node| {
            let seed = node.seed.map(|seed| seed.to_string());
            Ok((
                info(py, &node.output)?,
                node.distribution,
                node.generator.clone(),
                seed,
                node.repeats,
                node.to_string(),
            ))
        });
        nodes.collect()
    }

    fn metadata(&self) -> BTreeMap<String, String> {
        self.0.model().description().metadata.clone()
    }

    /// Each warning, and whether it is about ONNX Runtime's Bernoulli.
    fn warnings(&self) -> Vec<(String, bool)> {
        let warnings = self.0.model().description().warnings.iter();
        warnings
            .map(|warning| {
                (
                    worded(&warning.problem, warning.remedy.as_ref()),
                    warning.kind == WarningKind::ReversedBernoulli,
                )
            })
            .collect()
    }

    #[allow(clippy::too_many_arguments)]
    fn run<'py>(
        &self,
        py: Python<'py>,
        feed: Named<'py>,
        seed: Option<Numbers>,
        step: Option<Numbers>,
        has_noise: bool,
        noise: Option<Named<'py>>,
        allow_missing_noise: bool,
        capture: bool,
        run_options: Option<Py<PyAny>>,
        profile: Option<&Profile>,
    ) -> PyResult<Answer<'py>> {
        let interrupt = Arc::new(Interrupt::new(run_options));
        let asked = interrupt.clone();
        let mut request = Request::new()
            .noise(has_noise)
            .capture_noise(capture)
            .allow_missing_noise(allow_missing_noise)
            .stop_when(move || asked.is_due());
        for (name, tensor) in tensors("input", feed)? {
            request = request.input(name, tensor);
        }
        if let Some(seed) = seed {
            request = request.seed(seed.convert::<Seed>());
        }
        if let Some(step) = step {
            request = request.step(step.convert::<Step>());
        }
        if let Some(profile) = profile {
            request = request.profile(&profile.0);
        }
        if let Some(noise) = noise {
            request = request.inject_noise(tensors("noise", noise)?);
        }
        let (outputs, turn) = py
            .detach(|| run_uncommitted(&self.0, request))
            .map_err(|error| interrupt.take_raised().unwrap_or_else(|| exception(error)))?;
        let (noise, unused) = (outputs.noise().to_vec(), outputs.unused_noise().to_vec());
        let arrays =
            outputs.into_iter().map(|tensor| array(py, tensor)).collect::<PyResult<_>>()?;
        let noise = noise.into_iter().map(|(key, tensor)| Ok((key, array(py, tensor)?)));
        let answer = (arrays, noise.collect::<PyResult<_>>()?, unused);
        // A Ctrl-C that came during the last nodes would be raised after the request has counted.
        py.check_signals()?;
        turn.commit();
        Ok(answer)
    }

    fn reseed(&self, py: Python, seed: Numbers) -> PyResult<()> {
        py.detach(|| self.0.reseed(seed.convert::<Seed>())).map_err(exception)
    }

    fn reseed_from_entropy(&self, py: Python) -> PyResult<u64> {
        py.detach(|| self.0.reseed_from_entropy()).map_err(exception)
    }

    fn save_state(&self, py: Python) -> PyResult<String> {
        Ok(py.detach(|| self.0.save_state()).map_err(exception)?.to_json())
    }

    fn load_state(&self, py: Python, json: &str) -> PyResult<()> {
        let state = SavedState::from_json(json)
            .map_err(|error| invalid(error.context("it is no saved state")))?;
        py.detach(|| self.0.load_state(&state)).map_err(exception)
    }
}

/// Converts arrays, with the name of the one that fails in the exception.
fn tensors(kind: &str, arrays: Named) -> PyResult<Vec<(String, Tensor)>> {
    let convert = |(name, value): (String, Bound<PyAny>)| match tensor(&value) {
        Ok(tensor) => Ok((name, tensor)),
        Err(error) if error.is_instance_of::<pyo3::exceptions::PyException>(value.py()) => {
            Err(invalid(format!("the {kind} {name:?}: {}", error.value(value.py()))))
        }
        Err(interruption) => Err(interruption),
    };
    arrays.into_iter().map(convert).collect()
}

fn info<'py>(py: Python<'py>, info: &TensorInfo) -> PyResult<Info<'py>> {
    let dims = info.shape().iter().map(|dim| match dim {
        Dim::Fixed(len) => len.into_bound_py_any(py),
        Dim::Named(name) => name.into_bound_py_any(py),
        Dim::Unknown => Ok(py.None().into_bound(py)),
    });
    Ok((
        info.name().into(),
        format!("{:?}", info.datum_type().unquantized()),
        dims.collect::<PyResult<_>>()?,
    ))
}
