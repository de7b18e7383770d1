//! The runtime crate's profile.

use std::io::Write as _;
use std::path::PathBuf;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use tract_random_runtime::internal::Staged;

#[pyclass(frozen, module = "tract_random._native")]
pub(crate) struct Profile(pub(crate) tract_random_runtime::Profile);

#[pymethods]
impl Profile {
    #[new]
    fn new() -> Self {
        Profile(tract_random_runtime::Profile::new())
    }

    fn table(&self) -> String {
        self.0.to_string()
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| {
            Staged::write(&path, |file| Ok(file.write_all(self.0.to_json().as_bytes())?))?.commit()
        })
        .map_err(|error| PyOSError::new_err(format!("{error:#}")))
    }
}
