//! The runtime crate's token sampler.

use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyUntypedArray};
use pyo3::prelude::*;
use tract_random_runtime::internal::{BatchSettings, Element};
use tract_random_runtime::{Seed, Step, Token, TokenSettings};

use crate::errors::{exception, invalid};
use crate::session::Numbers;

type Drawn<'py> = (Bound<'py, PyArray1<i64>>, Bound<'py, PyArray1<f32>>);

fn draw<T: Element + numpy::Element>(
    logits: &Bound<PyArray2<T>>,
    settings: &[TokenSettings],
    seed: Seed,
    step: Step,
) -> PyResult<Vec<Token>> {
    let view = logits.try_readonly()?;
    let values = view.as_slice()?;
    logits
        .py()
        .detach(|| tract_random_runtime::sample_tokens(values, settings, seed, step))
        .map_err(exception)
}

/// Takes a contiguous matrix of `float32` or `float64`.
#[pyfunction]
pub(crate) fn sample_tokens<'py>(
    logits: &Bound<'py, PyUntypedArray>,
    seed: Numbers,
    step: Numbers,
    numbers: Vec<(String, Vec<f64>)>,
    history: Option<Vec<Vec<i64>>>,
    bias: Vec<Vec<(i64, f64)>>,
) -> PyResult<Drawn<'py>> {
    let (batch, seed, step) =
        (BatchSettings { numbers, history, bias }, seed.convert(), step.convert());
    let settings = batch.rows(logits.shape().first().copied().unwrap_or(0)).map_err(invalid)?;
    let tokens = match logits.cast::<PyArray2<f32>>() {
        Ok(logits) => draw(logits, &settings, seed, step),
        Err(_) => draw(logits.cast::<PyArray2<f64>>()?, &settings, seed, step),
    }?;
    let (ids, logprobs): (Vec<_>, Vec<_>) =
        tokens.iter().map(|token| (token.id, token.logprob)).unzip();
    Ok((PyArray1::from_slice(logits.py(), &ids), PyArray1::from_slice(logits.py(), &logprobs)))
}
