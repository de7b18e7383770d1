//! Our errors as Python's built-in exceptions.

use pyo3::PyErr;
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use tract_random_runtime::{Error, ErrorKind};

pub(crate) fn exception(error: Error) -> PyErr {
    match (error.kind(), error.os_error()) {
        // From the code, Python picks the subclass, such as `FileNotFoundError`.
        (ErrorKind::File, Some(code)) => PyOSError::new_err((code, error.to_string())),
        (ErrorKind::Model | ErrorKind::Request, _) => PyValueError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

pub(crate) fn invalid(error: impl std::fmt::Display) -> PyErr {
    PyValueError::new_err(format!("{error:#}"))
}
