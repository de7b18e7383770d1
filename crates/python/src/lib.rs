//! The module `tract_random._native`. The package's API and its docstrings are in `../python`.
#![cfg(feature = "python")]

mod arrays;
mod errors;
mod interrupt;
mod profile;
mod sampling;
mod session;
mod tokens;

use pyo3::prelude::*;
use tract_random_runtime::internal::tensor0;

/// mimalloc reuses freed pages. The system's allocator faults each large tensor in again on every run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    // A panic inside tract reaches the caller as an exception, which says it all.
    std::panic::set_hook(Box::new(|_| ()));
    // rust-numpy imports NumPy's C API on first use, and panics if a Ctrl-C interrupts that.
    module.py().import("numpy")?;
    arrays::array(module.py(), tensor0(0u8).into()).and_then(|array| arrays::tensor(&array))?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<session::Options>()?;
    module.add_class::<profile::Profile>()?;
    module.add_class::<session::Session>()?;
    module.add_function(wrap_pyfunction!(session::convert, module)?)?;
    module.add_function(wrap_pyfunction!(tokens::sample_tokens, module)?)?;
    module.add_function(wrap_pyfunction!(sampling::fill, module)?)
}
