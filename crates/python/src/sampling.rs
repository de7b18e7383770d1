//! Fills arrays from a distribution, for the package's `Generator`.

use numpy::prelude::*;
use numpy::{PyArrayDyn, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use tract_nnef::prelude::Tensor;
use tract_random::kernels::{Element, Error, Number, Parameter, Sampler, Stream};

use crate::arrays::{tensor, with_element_type};
use crate::errors::invalid;

enum Value {
    Number(Number),
    Tensor(Box<Tensor>),
}

impl Value {
    fn new(value: &Bound<PyAny>) -> PyResult<Value> {
        Ok(if value.is_instance_of::<PyFloat>() {
            Value::Number(Number::Real(value.extract()?))
        } else if value.is_instance_of::<PyInt>() {
            Value::Number(
                value
                    .extract()
                    .map(Number::Whole)
                    .or_else(|_| value.extract().map(Number::Real))?,
            )
        } else {
            Value::Tensor(tensor(value)?.into())
        })
    }

    fn parameter(&self) -> PyResult<Parameter<'_>> {
        match self {
            Value::Number(number) => Ok((*number).into()),
            Value::Tensor(tensor) => tract_random::parameter(tensor).map_err(invalid),
        }
    }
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
    // A message about a parameter starts with its name.
    let refusal = |error: Error| {
        let message = error.to_string();
        let (word, rest) = message.split_at(message.find([' ', '[']).unwrap_or(0));
        let shown =
            parameters.iter().find(|(own, ..)| own == word).map_or(word, |(_, shown, _)| shown);
        invalid(format!("{shown}{rest}"))
    };
    let values =
        parameters.iter().map(|(.., value)| Value::new(value)).collect::<PyResult<Vec<_>>>()?;
    let named =
        parameters.iter().zip(&values).map(|((name, ..), value)| Ok((&**name, value.parameter()?)));
    let sampler =
        Sampler::named(distribution, named.collect::<PyResult<Vec<_>>>()?).map_err(refusal)?;
    let (key, draw, generator) = stream;
    let stream =
        Stream::new(key).with_draw(draw).with_generator(generator.parse().map_err(invalid)?);
    let dtype = out.dtype();
    with_element_type!(dtype, T => {
        let mut elements = out.cast::<PyArrayDyn<T>>()?.try_readwrite()?;
        let elements = elements.as_slice_mut()?;
        out.py().detach(|| fill_runs(&sampler, stream, &shape, &starts, elements)).map_err(refusal)
    }, else Err(pyo3::exceptions::PyTypeError::new_err(format!("{distribution} cannot give {dtype}"))))
}

fn fill_runs<T: Element>(
    sampler: &Sampler,
    stream: Stream,
    shape: &[usize],
    starts: &[usize],
    out: &mut [T],
) -> Result<(), Error> {
    sampler.check_dtype(T::DTYPE)?;
    if out.is_empty() {
        return sampler.check_shape(shape).map(drop);
    }
    let runs = out.chunks_mut(out.len().div_ceil(starts.len().max(1)));
    runs.zip(starts).try_for_each(|(run, &start)| sampler.fill_range(stream, shape, start, run))
}
