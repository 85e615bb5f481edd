//! A session's state, and its files.

use pyo3::exceptions::{PyFileNotFoundError, PyIsADirectoryError, PyOSError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pysolate::{Errno, Error, Kept, RunResult, State};

use crate::outcome::Outcome;
use crate::process::Unforked;
use crate::runtime::Runtime;
use crate::{config_error, gil, library_error, values};

#[pyclass(frozen, module = "pysolate._native")]
pub struct Session(pub Unforked<pysolate::Session>);

fn file_error(error: Error) -> PyErr {
    match error {
        Error::File { errno: Errno::NoEntry, .. } => PyFileNotFoundError::new_err(error.to_string()),
        Error::File { errno: Errno::IsDirectory, .. } => PyIsADirectoryError::new_err(error.to_string()),
        Error::File { .. } => PyOSError::new_err(error.to_string()),
        _ => library_error(error),
    }
}

#[pymethods]
impl Session {
    #[new]
    fn new(py: Python<'_>, runtime: &Runtime, saved: Option<&[u8]>) -> PyResult<Self> {
        let state = gil::released(py, || saved.map(State::from_bytes).transpose()).map_err(library_error)?;
        Ok(Self(Unforked::new(runtime.open()?.session_from(state.unwrap_or_default()))))
    }

    fn fork(&self) -> PyResult<Self> {
        Ok(Self(Unforked::new(self.0.get()?.fork())))
    }

    fn save<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let session = self.0.get()?;
        Ok(PyBytes::new(py, &gil::released(py, || session.save())))
    }

    fn restore(&self, other: &Self) -> PyResult<()> {
        self.0.get()?.restore(other.0.get()?.state()).map_err(library_error)
    }

    fn declare(&self, tools: &Bound<'_, PyAny>) -> PyResult<()> {
        let tools = pysolate_config::client_tools(&values::settings(tools, "tools")?).map_err(config_error)?;
        self.0.get()?.declare(tools).map_err(library_error)
    }

    fn stubs(&self, runtime: &Runtime, budget: Option<usize>) -> PyResult<String> {
        let (mut config, state) = (runtime.config()?, self.0.get()?.state());
        let tenant = runtime.open()?.tenant().narrowed(None, Some(&state)).map_err(library_error)?;
        config.tools = tenant.broker.tools().iter().cloned().collect();
        pysolate::stubs_within(&config, Kept::Session, budget.unwrap_or(pysolate::STUB_BUDGET)).map_err(library_error)
    }

    /// As a result that has nothing else.
    fn pending(&self) -> PyResult<Outcome> {
        let mut result = RunResult::default();
        result.pending = self.0.get()?.state().pending().map_err(library_error)?;
        Ok(Outcome(result))
    }

    fn abandon(&self) -> PyResult<()> {
        self.0.get()?.abandon().map_err(library_error)
    }

    fn files(&self) -> PyResult<Vec<(String, u64)>> {
        Ok(self.0.get()?.state().files().into_iter().map(|file| (file.path, file.bytes)).collect())
    }

    fn read_file<'py>(&self, py: Python<'py>, path: &str) -> PyResult<Bound<'py, PyBytes>> {
        let contents = self.0.get()?.read_file(path).map_err(file_error)?;
        Ok(PyBytes::new(py, &contents))
    }

    fn write_file(&self, py: Python<'_>, path: &str, contents: &[u8]) -> PyResult<()> {
        let session = self.0.get()?;
        gil::released(py, || session.write_file(path, contents)).map_err(file_error)
    }
}
