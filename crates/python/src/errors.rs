//! Our errors as Python's built-in exceptions.

use pyo3::PyErr;
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use tract_random_runtime::internal::with_remedy;
use tract_random_runtime::{Error, ErrorKind, Remedy};

/// A problem, with its remedy in terms of the package's keywords.
pub(crate) fn worded(problem: &str, remedy: Option<&Remedy>) -> String {
    let advice = |remedy: &Remedy| match remedy {
        Remedy::SetSymbol(Some(symbol)) => format!("Give dims={{{symbol:?}: N}}"),
        Remedy::SetSymbol(None) => "Fix the input dimensions with dims=".into(),
        Remedy::UseGenerator(name) => format!("If so, give generator={name:?}"),
        other => other.to_string(),
    };
    with_remedy(problem, remedy.map(advice))
}

pub(crate) fn exception(error: Error) -> PyErr {
    let message = worded(error.problem(), error.remedy());
    match (error.kind(), error.os_error()) {
        // From the code, Python picks the subclass, such as `FileNotFoundError`.
        (ErrorKind::File, Some(code)) => PyOSError::new_err((code, message)),
        (ErrorKind::Model | ErrorKind::Request, _) => PyValueError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

pub(crate) fn invalid(error: impl std::fmt::Display) -> PyErr {
    PyValueError::new_err(format!("{error:#}"))
}
