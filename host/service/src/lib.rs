//! Pysolate over HTTP, for many tenants: one `Engine`, and a `Runtime` for each tenant.
//!
//! Internal to Pysolate: any release may change it. The stable interface is the HTTP one, in `openapi.json`.
//!
//! Invariant: a request reaches only the runtime that its token names, and nothing of a run outlives its request.

mod admission;
mod connection;
mod effects;
mod events;
mod log;
mod metrics;
mod openapi;
mod prompt;
mod refusal;
mod request;
mod routes;
mod runs;
mod session_routes;
mod sessions;
mod socket;
mod store;
mod telemetry;
mod tenants;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pysolate::{ConfigError, Engine, Plm};
use pysolate_config::{ServiceConfig, ServiceOptions, SessionStore};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;

pub use crate::log::flush_log;
use crate::log::{Subject, log};
use crate::metrics::Metrics;
use crate::refusal::Refusal;
use crate::sessions::Sessions;
use crate::store::Store;
use crate::telemetry::Telemetry;
use crate::tenants::Tenants;

/// How long a stopping service waits for cancelled runs to answer, and again for those answers to be read.
const GRACE: Duration = Duration::from_secs(5);

/// Why the service cannot start, or cannot reload.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("tenant {0:?}: {1}")]
    Tenant(String, pysolate::Error),
    #[error(
        "{0} is not a loopback address, and with no tenants anyone could run programs; \
         add [tenants.NAME] with a token to the configuration, or listen on 127.0.0.1"
    )]
    Exposed(SocketAddr),
    #[error("cannot listen on {0}: {1}; give --listen a free port at one of this machine's addresses")]
    Listen(SocketAddr, io::Error),
    #[error("{0}")]
    Setting(String),
}

/// A service that has its configuration and its port, and still needs an engine.
pub struct Bound {
    file: Option<PathBuf>,
    config: ServiceConfig,
    listener: TcpListener,
    address: SocketAddr,
}

/// A service that is taking requests. It needs tokio's multi-threaded runtime.
pub struct Service {
    shared: Arc<Shared>,
    file: Option<PathBuf>,
    address: SocketAddr,
    /// As they were at the start.
    options: ServiceOptions,
    /// Set to close the connections, each of which holds a receiver.
    closing: watch::Sender<bool>,
    telemetry: Option<Telemetry>,
}

/// What every request uses.
struct Shared {
    engine: Engine,
    tenants: Mutex<Arc<Tenants>>,
    /// One permit for each run that the process may have under way.
    vacancies: Arc<Semaphore>,
    store: Option<Arc<Store>>,
    /// Or else why the default folder cannot be used.
    sessions: Result<Arc<Sessions>, String>,
    metrics: Metrics,
    /// The most that a request may ask for.
    plm: Plm,
    /// Each request for a run holds a receiver until it is answered.
    phase: watch::Sender<Phase>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Serving,
    Draining,
    Cancelling,
}

impl Shared {
    fn tenants(&self) -> Arc<Tenants> {
        self.tenants.lock().clone()
    }

    /// A request that has just come. A session's id is logged only if it could be one.
    fn subject(&self, route: &'static str, session: Option<&str>) -> Subject {
        let session = session.and_then(|id| sessions::Key::parse("", id)).map(|key| key.id);
        Subject { id: pysolate::random_id(), route, tenant: None, session, level: self.tenants().options.log }
    }

    /// Counts and logs a refusal.
    fn refuse(&self, subject: &Subject, tenant: Option<&tenants::Tenant>, refusal: &Refusal) {
        tenant.inspect(|tenant| tenant.counters.refused(refusal));
        self.metrics.total.refused(refusal);
        subject.refused(refusal);
    }

    fn sessions(&self) -> Result<Arc<Sessions>, Refusal> {
        self.sessions.clone().map_err(log).map_err(|()| Refusal::SessionsUnavailable)
    }

    /// The default expiry of sessions, and each tenant's.
    fn expiries(&self) -> (Duration, Vec<(String, Duration)>) {
        let tenants = self.tenants();
        let each = tenants.iter().map(|tenant| (tenant.name.clone(), tenant.sessions.lock().session_expiry));
        (tenants.options.session_quota.session_expiry, each.collect())
    }
}

impl Bound {
    /// Reads the file, if there is one, and takes the port.
    pub async fn new(file: Option<PathBuf>, address: SocketAddr) -> Result<Self, Error> {
        let config = load(file.as_ref(), address)?;
        let listen = || connection::listen(address).and_then(|listener| Ok((listener.local_addr()?, listener)));
        let (address, listener) = listen().map_err(|error| Error::Listen(address, error))?;
        Ok(Self { file, config, listener, address })
    }

    /// How many guests its engine needs room for.
    pub fn guests(&self) -> u32 {
        // Scouts need room even where few runs are allowed.
        self.config.options.max_runs.max(64)
    }

    /// Starts each tenant's MCP servers, and then takes requests. No run starts more early work than `plm` does.
    pub async fn start(self, engine: Engine, plm: Plm) -> Result<Service, Error> {
        let Self { file, config, listener, address } = self;
        let (options, open_files) = (config.options.clone(), connection::raise_file_limit());
        let telemetry = Telemetry::start(options.otlp.as_deref())?;
        let store = match &options.store {
            Some(url) => Some(Store::open(url, options.store_lease).await?),
            None => None,
        };
        let sessions = Sessions::open(&options.sessions, options.store_lease).await.map_err(|cause| {
            format!("cannot keep sessions: {cause}; set sessions under [service] to a folder or bucket that works")
        });
        // A service that names no place for them may well have no use for them.
        if let (Err(problem), SessionStore::Folder(_) | SessionStore::S3(_)) = (&sessions, &options.sessions) {
            return Err(Error::Setting(problem.clone()));
        }
        let (tenants, _) = Tenants::empty(options.clone()).succeed(config, &engine).await?;
        let shared = Arc::new(Shared {
            engine,
            tenants: Mutex::new(Arc::new(tenants)),
            vacancies: Arc::new(Semaphore::new(options.max_runs as usize)),
            store,
            sessions,
            metrics: Metrics::default(),
            plm,
            phase: watch::Sender::new(Phase::Serving),
        });
        if let (Ok(sessions), swept) = (shared.sessions.clone(), shared.clone()) {
            tokio::spawn(sessions::sweep(sessions, move || swept.expiries()));
        }
        // The other descriptors are for tools and for the files of runs.
        let connections = u64::from(options.max_connections).min(open_files / 2).max(1);
        let closing = watch::Sender::new(false);
        tokio::spawn(connection::accept(listener, connections as usize, shared.clone(), closing.subscribe()));
        Ok(Service { shared, file, address, options, closing, telemetry })
    }
}

impl Service {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Reads the file again, and reports what changed. If it fails or is dropped, nothing changes.
    pub async fn reload(&mut self) {
        let outcome = self.try_reload().await;
        self.shared.metrics.reloaded(outcome.is_ok());
        match outcome {
            Ok(changes) => {
                changes.iter().for_each(log);
                log("reloaded the configuration");
            }
            Err(error) => log(format_args!("cannot reload, so the old configuration still serves: {error}")),
        }
    }

    async fn try_reload(&self) -> Result<Vec<String>, Error> {
        let mut config = tokio::task::block_in_place(|| load(self.file.as_ref(), self.address))?;
        let (old, mut notes) = (self.shared.tenants(), Vec::new());
        // A proxy may stand before a loopback port, so a file that was cut short must not open the service to all.
        if config.is_anonymous() && !old.is_anonymous() {
            config.tenants.clear();
            notes.push("no tenant is left, so every run is refused; restart to serve without tokens".into());
        }
        let (was, now) = (&self.options, &config.options);
        // The file was checked against the folder that it names, which is not the one in use.
        if was.sessions != now.sessions && self.shared.sessions.is_ok() {
            let problem = "the place for sessions has changed, or a tenant can reach it; restart to change it";
            return Err(Error::Setting(problem.into()));
        }
        let fixed = [
            ("max_runs", was.max_runs == now.max_runs),
            ("max_connections", was.max_connections == now.max_connections),
            ("store", was.store == now.store),
            ("store_lease", was.store_lease == now.store_lease),
            ("otlp", was.otlp == now.otlp),
        ];
        let changed = fixed.iter().filter(|(_, same)| !same);
        notes
            .extend(changed.map(|(key, _)| format!("{key} under [service] keeps its old value; restart to change it")));

        let (new, changes) = old.succeed(config, &self.shared.engine).await?;
        *self.shared.tenants.lock() = Arc::new(new);
        Ok([changes, notes].concat())
    }

    /// Refuses new runs, and lets the others finish until `drain_timeout` passes or `hurry` completes. Then it
    /// cancels what is left, and stops.
    pub async fn drain(self, hurry: impl Future<Output = ()>) {
        let (phase, tenants) = (&self.shared.phase, self.shared.tenants());
        phase.send_replace(Phase::Draining);
        let patience = tenants.options.drain_timeout;
        log(format_args!("draining for up to {patience:?}; signal again to cancel the runs"));
        tokio::select! {
            _ = timeout(patience, phase.closed()) => {}
            () = hurry => {}
        }
        phase.send_replace(Phase::Cancelling);
        let _ = timeout(GRACE, phase.closed()).await;
        self.closing.send_replace(true);
        let _ = timeout(GRACE, self.closing.closed()).await;
        tenants.close().await;
        if let Some(telemetry) = self.telemetry {
            telemetry.flush().await;
        }
    }
}

fn load(file: Option<&PathBuf>, address: SocketAddr) -> Result<ServiceConfig, Error> {
    let config = file.map(ServiceConfig::load).transpose()?.unwrap_or_default();
    if config.is_anonymous() && !address.ip().to_canonical().is_loopback() {
        return Err(Error::Exposed(address));
    }
    config.warnings.iter().for_each(|warning| log(format_args!("warning: {warning}")));
    Ok(config)
}

/// Does work whose cost grows with `bytes`, without holding up the other tasks of this thread.
fn sized<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes > 256 << 10 { tokio::task::block_in_place(work) } else { work() }
}
