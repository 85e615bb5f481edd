//! What a process needs once: the engine, the executor and the mailbox.
//!
//! Invariant: a forked child neither uses nor drops what it inherited, since the threads behind that are not there.

use std::mem::ManuallyDrop;
use std::path::PathBuf;

use pyo3::prelude::*;
use pysolate::{Engine, Package, Requirements};

use crate::mailbox::{Mailbox, Request};
use crate::{error, gil, library_error};

/// It is never dropped, so nothing waits for a thread at exit.
pub struct Shared {
    pub engine: Engine,
    pub executor: tokio::runtime::Runtime,
    pub mailbox: Mailbox,
}

/// Something that belongs to the process that made it.
pub struct Unforked<T> {
    value: ManuallyDrop<T>,
    pid: u32,
}

impl<T> Unforked<T> {
    pub fn new(value: T) -> Self {
        Self { value: ManuallyDrop::new(value), pid: std::process::id() }
    }

    pub fn get(&self) -> PyResult<&T> {
        if self.pid != std::process::id() {
            return Err(error("this was made before the process forked; make a new one in the child"));
        }
        Ok(&self.value)
    }
}

impl<T> Drop for Unforked<T> {
    fn drop(&mut self) {
        if self.pid == std::process::id() {
            // SAFETY: this is the only place that drops the value, and nothing uses it afterwards.
            unsafe { ManuallyDrop::drop(&mut self.value) }
        }
    }
}

#[pyclass(frozen, module = "pysolate._native")]
pub struct Process(pub &'static Shared);

#[pymethods]
impl Process {
    #[new]
    fn new(py: Python<'_>) -> PyResult<Self> {
        let engine = gil::interruptible(py, Engine::new)?.map_err(library_error)?;
        pysolate::allow_blocking_in_place();
        // A busy guest keeps its thread for a millisecond at a time, so timers need a look after every few turns.
        let executor = tokio::runtime::Builder::new_multi_thread()
            .thread_name("pysolate")
            .event_interval(4)
            .enable_all()
            .build()?;
        Ok(Self(Box::leak(Box::new(Shared { engine, executor, mailbox: Mailbox::new() }))))
    }

    /// The next message, and whether no other thread is left to take one. `None` tells a spare thread to end.
    fn take(&self, py: Python<'_>) -> Option<(Request, bool)> {
        gil::released(py, || self.0.mailbox.take())
    }

    fn set_up(
        &self,
        py: Python<'_>,
        packages: Vec<String>,
        files: Vec<PathBuf>,
        remove: Vec<String>,
        export: Option<PathBuf>,
    ) -> PyResult<String> {
        let mut wanted = Requirements::from_iter(packages);
        (wanted.files, wanted.remove) = (files, remove);
        let set_up = || self.0.engine.set_up_all(wanted, export.as_deref(), |step| println!("{step}"));
        gil::released(py, set_up).map_err(library_error)
    }

    fn import_guest(&self, py: Python<'_>, file: PathBuf) -> PyResult<&'static str> {
        let import = || self.0.engine.import_guest(&file, |step| println!("{step}"));
        gil::released(py, import).map(Package::name).map_err(library_error)
    }
}

#[pyfunction]
pub fn packages() -> PyResult<Vec<String>> {
    let pure = pysolate::distributions(None).map_err(library_error)?.into_iter().filter(|it| !it.modules.is_empty());
    Ok(pysolate::packages().iter().map(Package::to_string).chain(pure.map(|it| it.name)).collect())
}
