//! NumPy arrays to tensors, and back.

use std::sync::Arc;

use numpy::ndarray::ArrayViewD;
use numpy::prelude::*;
use numpy::{PyArray1, PyArrayDyn, PyUntypedArray};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use tract_random_runtime::internal::IntoTensor;
use tract_random_runtime::internal::{Datum, f16, tensor1};
use tract_random_runtime::{DatumType, Tensor};

use crate::errors::invalid;

/// Evaluates `$body` with `$T` as the element type of a NumPy `$dtype`, or else `$other`.
macro_rules! with_element_type {
    ($dtype:expr, $T:ident => $body:expr, else $other:expr) => {
        with_element_type!(@match $dtype, $T, $body, $other; b'b' 1 bool,
            b'u' 1 u8, b'u' 2 u16, b'u' 4 u32, b'u' 8 u64, b'i' 1 i8, b'i' 2 i16, b'i' 4 i32, b'i' 8 i64,
            b'f' 2 tract_random_runtime::internal::f16, b'f' 4 f32, b'f' 8 f64)
    };
    (@match $dtype:expr, $T:ident, $body:expr, $other:expr; $($kind:literal $size:literal $element:ty),*) => {
        match ($dtype.kind(), $dtype.itemsize()) {
            $(($kind, $size) => {
                type $T = $element;
                $body
            })*
            _ => $other,
        }
    };
}
pub(crate) use with_element_type;

/// rust-numpy's limit.
const MOST_AXES: usize = 32;

/// A copy of an array, or of whatever NumPy makes one from.
pub(crate) fn tensor(value: &Bound<PyAny>) -> PyResult<Tensor> {
    let array = plain_array(value)?;
    let (dtype, shape) = (array.dtype(), array.shape());
    if dtype.kind() == b'b' {
        // NumPy takes any byte but 0 for true, and Rust only 1.
        let bytes = array.call_method1("view", ("u1",))?.cast_into::<PyArrayDyn<u8>>()?;
        let mut flags = Tensor::zero_dt(DatumType::Bool, shape).map_err(invalid)?;
        for (flag, &byte) in flags.as_bytes_mut().iter_mut().zip(bytes.try_readonly()?.as_slice()?)
        {
            *flag = u8::from(byte != 0);
        }
        return Ok(flags);
    }
    with_element_type!(dtype, T => {
        Tensor::from_shape(shape, array.cast::<PyArrayDyn<T>>()?.try_readonly()?.as_slice()?).map_err(invalid)
    }, else {
        let refusal = |_| PyTypeError::new_err(format!("its array is {dtype}, and holds neither real numbers nor text"));
        let texts: Vec<String> = array.call_method0("ravel")?.call_method0("tolist")?.extract().map_err(refusal)?;
        tensor1(&texts).into_shape(shape).map_err(invalid)
    })
}

/// The value as an aligned array in C order and in this machine's byte order.
fn plain_array<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyUntypedArray>> {
    if let Ok(array) = value.cast::<PyUntypedArray>()
        && array.is_c_contiguous()
        && array.is_aligned()
        && array.dtype().is_native_byteorder() != Some(false)
    {
        return Ok(array.clone());
    }
    let numpy = value.py().import("numpy")?;
    let array = value.py().import("tract_random._arrays")?.call_method1("exact_array", (value,))?;
    let native = array.getattr("dtype")?.call_method1("newbyteorder", ("=",))?;
    Ok(numpy.call_method1("require", (array, native, "CA"))?.cast_into()?)
}

/// Owns the memory of an output array.
#[pyclass(frozen, module = "tract_random._native")]
struct Buffer(Tensor);

/// A tensor as a writable array. Only one that something else still holds, a constant say, is copied.
pub(crate) fn array(py: Python<'_>, tensor: Arc<Tensor>) -> PyResult<Bound<'_, PyAny>> {
    let tensor = tensor.into_tensor();
    if tensor.rank() > MOST_AXES {
        return Err(invalid(format!(
            "an output has {} axes, more than {MOST_AXES}",
            tensor.rank()
        )));
    }
    match tensor.datum_type().unquantized() {
        DatumType::Bool => lend::<bool>(py, tensor),
        DatumType::U8 => lend::<u8>(py, tensor),
        DatumType::U16 => lend::<u16>(py, tensor),
        DatumType::U32 => lend::<u32>(py, tensor),
        DatumType::U64 => lend::<u64>(py, tensor),
        DatumType::I8 => lend::<i8>(py, tensor),
        DatumType::I16 => lend::<i16>(py, tensor),
        DatumType::I32 => lend::<i32>(py, tensor),
        DatumType::I64 => lend::<i64>(py, tensor),
        DatumType::F16 => lend::<f16>(py, tensor),
        DatumType::F32 => lend::<f32>(py, tensor),
        DatumType::F64 => lend::<f64>(py, tensor),
        DatumType::String => {
            let texts: ArrayViewD<String> = tensor.to_plain_array_view().map_err(invalid)?;
            let objects =
                texts.iter().map(|text| pyo3::types::PyString::new(py, text).into_any().unbind());
            Ok(PyArray1::from_iter(py, objects).reshape(tensor.shape())?.into_any())
        }
        other => Err(PyTypeError::new_err(format!("an output is {other:?}, which NumPy lacks"))),
    }
}

#[allow(unsafe_code)]
fn lend<T: Datum + numpy::Element>(py: Python<'_>, tensor: Tensor) -> PyResult<Bound<'_, PyAny>> {
    let buffer = Bound::new(py, Buffer(tensor))?;
    let view = buffer.get().0.to_plain_array_view::<T>().map_err(invalid)?;
    // SAFETY: the array keeps the buffer alive, and nothing else reads, changes or moves its tensor.
    Ok(unsafe { PyArrayDyn::borrow_from_array(&view, buffer.clone().into_any()) }.into_any())
}
