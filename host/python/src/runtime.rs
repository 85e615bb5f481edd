//! A runtime, and its configuration: a file's, with what Python adds to it.
//!
//! Invariant: limits, contracts and prepared files are read by the configuration file's own reader.

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use futures::executor::block_on;
use pyo3::prelude::*;
use pysolate::{Access, Config, Limits, Mount};

use crate::process::{Process, Shared, Unforked};
use crate::tool::Tool;
use crate::{config_error, error, gil, library_error, lock, values};

/// The process that has the library's threads for MCP servers. They are started once, so a child of it has none.
static MCP_PROCESS: OnceLock<u32> = OnceLock::new();

/// `limits`, with what a dict says instead.
pub fn adjusted(limits: Limits, keys: &Bound<'_, PyAny>) -> PyResult<Limits> {
    pysolate_config::adjust_limits(limits, &values::settings(keys, "limits")?).map_err(config_error)
}

/// A configuration that is ready to use.
#[pyclass(frozen, module = "pysolate._native")]
pub struct Settings(Unforked<Config>);

#[pymethods]
impl Settings {
    #[new]
    #[expect(clippy::too_many_arguments, reason = "they are the keywords of a Runtime")]
    fn new(
        py: Python<'_>,
        file: Option<PathBuf>,
        tools: Vec<PyRef<'_, Tool>>,
        mounts: Vec<(PathBuf, String, String)>,
        limits: &Bound<'_, PyAny>,
        prepared: &Bound<'_, PyAny>,
        packages: Option<Vec<String>>,
        previous: Option<&Runtime>,
    ) -> PyResult<Self> {
        let mut config = match file {
            Some(file) => gil::interruptible(py, || Config::load(file))?.map_err(config_error)?,
            None => Config::default(),
        };
        (config.limits, config.packages) = (adjusted(config.limits, limits)?, packages.or(config.packages));
        config
            .prepared
            .extend(pysolate_config::prepared_files(&values::settings(prepared, "prepared")?).map_err(config_error)?);
        for (host, guest, access) in mounts {
            let access: Access = access.parse().map_err(config_error)?;
            config.mounts.push(Mount::open(host, &guest, access).map_err(config_error)?);
        }
        if config.servers.unconnected().is_some() {
            if *MCP_PROCESS.get_or_init(std::process::id) != std::process::id() {
                return Err(error("the parent of this forked process used MCP servers; fork first, or use \"spawn\""));
            }
            if let Some(previous) = previous {
                config = config.reusing(&previous.config()?);
            }
        }
        if config.unconnected().is_some() {
            config = gil::interruptible(py, || block_on(config.connect()))?.map_err(config_error)?;
        }
        config.tools.extend(tools.iter().map(|tool| tool.0.clone()));
        Ok(Self(Unforked::new(config)))
    }

    fn warnings(&self) -> PyResult<Vec<String>> {
        Ok(self.0.get()?.warnings.clone())
    }
}

#[pyclass(frozen, module = "pysolate._native")]
pub struct Runtime {
    pub shared: &'static Shared,
    runtime: Unforked<pysolate::Runtime>,
    /// Absent once it is closed.
    config: Unforked<Mutex<Option<Config>>>,
}

fn closed() -> PyErr {
    error("this Runtime is closed; make a new one")
}

impl Runtime {
    pub fn open(&self) -> PyResult<&pysolate::Runtime> {
        if lock(self.config.get()?).is_none() { Err(closed()) } else { self.runtime.get() }
    }

    pub fn config(&self) -> PyResult<Config> {
        lock(self.config.get()?).clone().ok_or_else(closed)
    }
}

#[pymethods]
impl Runtime {
    #[new]
    fn new(process: &Process, settings: &Settings) -> PyResult<Self> {
        let (shared, config) = (process.0, settings.0.get()?.clone());
        let _entered = shared.executor.enter();
        let runtime = pysolate::Runtime::new(&shared.engine, config.clone()).map_err(library_error)?;
        Ok(Self { shared, runtime: Unforked::new(runtime), config: Unforked::new(Some(config).into()) })
    }

    /// The names of the tools added, changed and removed, and how many plans were kept and dropped.
    fn reload(&self, settings: &Settings) -> PyResult<([Vec<String>; 3], usize, usize)> {
        let (config, _entered) = (settings.0.get()?, self.shared.executor.enter());
        let done = self.open()?.reload(config.clone()).map_err(library_error)?;
        *lock(self.config.get()?) = Some(config.clone());
        let names =
            [done.added, done.changed, done.removed].map(|names| names.iter().map(|it| it.to_string()).collect());
        Ok((names, done.plans_kept, done.plans_dropped))
    }

    fn revoke(&self, tool: &str) -> PyResult<()> {
        self.open()?.revoke(tool).map_err(library_error)
    }

    fn grant(&self, tool: &str) -> PyResult<()> {
        self.open()?.grant(tool).map_err(library_error)
    }

    fn stubs(&self, budget: Option<usize>) -> PyResult<String> {
        pysolate::stubs_within(&self.config()?, pysolate::Kept::Nothing, budget.unwrap_or(pysolate::STUB_BUDGET))
            .map_err(library_error)
    }

    fn explain(&self, py: Python<'_>, source: &[u8]) -> PyResult<String> {
        let config = self.config()?;
        if source.len() as u64 > config.limits.source {
            let fix = "raise it with `limits[\"source\"]`";
            return Err(error(format!("the program passes the source limit of {} bytes; {fix}", config.limits.source)));
        }
        gil::released(py, || pysolate::explain(&config, source).map(|it| it.to_string())).map_err(library_error)
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        // A forked child has nothing of its own to close.
        let Some(config) = self.config.get().ok().and_then(|config| lock(config).take()) else { return Ok(()) };
        self.runtime.get()?.reload(Config::default()).map_err(library_error)?;
        gil::released(py, move || block_on(config.servers.close()));
        Ok(())
    }
}
