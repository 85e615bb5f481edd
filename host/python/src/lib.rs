//! The native part of the `pysolate` Python package. `python/pysolate/_native.pyi` lists what it offers.
//!
//! Invariant: no thread of Rust's ever enters the interpreter. Whatever a run needs of Python is a message, which
//! Python's own threads fetch from the `mailbox`. So the interpreter may exit at any time.

mod family;
mod gil;
mod mailbox;
mod outcome;
mod process;
mod run;
mod runtime;
mod session;
mod tool;
mod values;

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(pysolate, Error, PyException, "Pysolate could not run a program.");
pyo3::import_exception!(pysolate, ConfigError);

fn error(cause: impl ToString) -> PyErr {
    Error::new_err(cause.to_string())
}

fn config_error(cause: impl ToString) -> PyErr {
    ConfigError::new_err(cause.to_string())
}

fn library_error(cause: pysolate::Error) -> PyErr {
    use pysolate::Error::*;
    match cause {
        Tool(_) | NoSuchTool(_) | Mount(_) => config_error(cause),
        Inputs(_) | Answer(_) => PyValueError::new_err(cause.to_string()),
        NotSetUp(package) => error(format!("{cause}, with `python -m pysolate setup {package}`")),
        _ => error(cause),
    }
}

/// No code that can panic runs under these locks while their contents are half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", module.py().get_type::<Error>())?;
    module.add_class::<mailbox::Request>()?;
    module.add_class::<family::Family>()?;
    module.add_class::<outcome::Outcome>()?;
    module.add_class::<process::Process>()?;
    module.add_class::<run::Run>()?;
    module.add_class::<runtime::Runtime>()?;
    module.add_class::<runtime::Settings>()?;
    module.add_class::<session::Session>()?;
    module.add_class::<tool::Tool>()?;
    module.add_function(wrap_pyfunction!(gil::before_exit, module)?)?;
    module.add_function(wrap_pyfunction!(gil::after_fork, module)?)?;
    module.add_function(wrap_pyfunction!(process::packages, module)?)?;
    module.add_function(wrap_pyfunction!(values::check_value, module)?)
}
