//! Fills arrays from a distribution, for the package's `Generator`.

use numpy::prelude::*;
use numpy::{PyArrayDyn, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use tract_random_runtime::internal::{Number, Sample, SamplingError, Value};

use crate::arrays::{tensor, with_element_type};
use crate::errors::invalid;

fn value(given: &Bound<PyAny>) -> PyResult<Value> {
    Ok(if given.is_instance_of::<PyFloat>() {
        Value::Number(Number::Real(given.extract()?))
    } else if given.is_instance_of::<PyInt>() {
        Value::Number(
            given.extract().map(Number::Whole).or_else(|_| given.extract().map(Number::Real))?,
        )
    } else {
        Value::Tensor(tensor(given)?.into())
    })
}

/// Fills the contiguous `out` with runs of equal length, one from each of `starts`, of the draw
/// `stream` (a key, a draw number and a generator) of this shape.
///
/// A parameter is its name in the distribution, the name that errors show, and its value.
#[pyfunction]
pub(crate) fn fill(
    distribution: &str,
    parameters: Vec<(String, String, Bound<PyAny>)>,
    stream: (u64, u64, String),
    shape: Vec<usize>,
    starts: Vec<usize>,
    out: &Bound<PyUntypedArray>,
) -> PyResult<()> {
    let refusal = |error: anyhow::Error| {
        let (Some(SamplingError::Parameter { name, .. })
        | Some(SamplingError::ParameterShape { name, .. })) = error.downcast_ref()
        else {
            return invalid(error);
        };
        let shown =
            parameters.iter().find(|(own, ..)| own == name).map_or(*name, |(_, shown, _)| shown);
        invalid(error.to_string().replacen(name, shown, 1))
    };
    let values = parameters.iter().map(|(name, _, given)| Ok((name.clone(), value(given)?)));
    let (values, (key, draw, generator)) = (values.collect::<PyResult<Vec<_>>>()?, stream);
    let sample =
        Sample::new(distribution, &values, [key, draw], Some(&generator)).map_err(refusal)?;
    let dtype = out.dtype();
    with_element_type!(dtype, T => {
        let mut elements = out.cast::<PyArrayDyn<T>>()?.try_readwrite()?;
        let elements = elements.as_slice_mut()?;
        out.py().detach(|| sample.fill_runs(&shape, &starts, elements)).map_err(refusal)
    }, else Err(pyo3::exceptions::PyTypeError::new_err(format!("{distribution} cannot give {dtype}"))))
}
