//! Reads `[service]`.
//!
//! Invariant: a token is kept only as its digest, and nothing here shows a URL, which may hold a password.

use std::fmt;
use std::time::Duration;

use pysolate_tools::{Env, expand};

use super::sessions::{SessionQuota, SessionStore};
use crate::error::Fault;
use crate::source::{self, File};
use crate::table::{Entry, Table};

const KEYS: [&str; 16] = [
    "max_runs",
    "max_connections",
    "max_body",
    "queue_timeout",
    "client_timeout",
    "drain_timeout",
    "metrics_token",
    "shared_folders",
    "store",
    "store_lease",
    "otlp",
    "log",
    "sessions",
    "max_sessions",
    "session_bytes",
    "session_expiry",
];
/// Each guest reserves 4 GiB of address space, and a process has 128 TiB.
const MOST_RUNS: u32 = 16_384;
const LONGEST: Duration = Duration::from_secs(365 * 86_400);

const LOG: [(&str, LogLevel); 3] =
    [("off", LogLevel::Off), ("events", LogLevel::Events), ("arguments", LogLevel::Arguments)];

/// What the service says of its runs, refusals and effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    /// Nothing.
    Off,
    /// A line for each, with none of a program's data.
    Events,
    /// Also the arguments of effects.
    Arguments,
}

/// What holds for a whole process. Each field's name is its key in `[service]`.
#[derive(Clone)]
#[non_exhaustive]
pub struct ServiceOptions {
    /// Runs under way at once, of all tenants together.
    pub max_runs: u32,
    /// Open connections.
    pub max_connections: u32,
    /// The size of a JSON request.
    pub max_body: u64,
    /// How long a request may wait for its turn.
    pub queue_timeout: Duration,
    /// How long a client may take over its headers or its JSON, stay idle, or read nothing.
    pub client_timeout: Duration,
    /// How long runs may go on once the service is told to stop.
    pub drain_timeout: Duration,
    /// The digest of the token that reads every tenant's metrics.
    pub metrics_token: Option<blake3::Hash>,
    /// The URL of the Valkey or Redis server that holds the quotas.
    pub store: Option<String>,
    /// How long a slot or a session is held for a process that has fallen silent.
    pub store_lease: Duration,
    /// The URL of an OTLP/HTTP collector.
    pub otlp: Option<String>,
    /// What goes to standard error.
    pub log: LogLevel,
    /// Where sessions are kept.
    pub sessions: SessionStore,
    /// What a tenant may keep there, unless its own table says.
    pub session_quota: SessionQuota,
}

impl Default for ServiceOptions {
    fn default() -> Self {
        Self {
            max_runs: 1024,
            max_connections: 16_384,
            max_body: 16 << 20,
            queue_timeout: Duration::from_secs(60),
            client_timeout: Duration::from_secs(60),
            drain_timeout: Duration::from_secs(30),
            metrics_token: None,
            store: None,
            store_lease: Duration::from_secs(15),
            otlp: None,
            log: LogLevel::Events,
            sessions: SessionStore::of_user(&source::variable),
            session_quota: SessionQuota::default(),
        }
    }
}

impl ServiceOptions {
    /// Without the `file`, the keys that take variables are checked and left out.
    pub(super) fn read(root: &Table<'_>, file: Option<&File<'_>>) -> Result<Self, Fault> {
        let mut options = Self::default();
        let Some(table) = table(root)? else { return Ok(options) };
        table.set("max_runs", &mut options.max_runs, |entry| match positive(entry)? {
            runs @ ..=MOST_RUNS => Ok(runs),
            _ => Err(entry.fault((format!("one process holds at most {MOST_RUNS} runs"), "start more processes"))),
        })?;
        table.set("max_connections", &mut options.max_connections, positive)?;
        table.set("max_body", &mut options.max_body, Entry::size)?;
        table.set("queue_timeout", &mut options.queue_timeout, timeout)?;
        table.set("client_timeout", &mut options.client_timeout, timeout)?;
        table.set("drain_timeout", &mut options.drain_timeout, |entry| Ok(entry.duration()?.min(LONGEST)))?;
        table.set("store_lease", &mut options.store_lease, |entry| match timeout(entry)? {
            lease if lease >= Duration::from_secs(1) => Ok(lease),
            _ => Err(entry.fault(("so short a lease cannot be renewed in time", "write \"1s\" or more"))),
        })?;
        table.set("log", &mut options.log, |entry| entry.choice(&LOG))?;
        table.read("shared_folders", Entry::names)?;
        for key in ["metrics_token", "store", "otlp", "sessions"] {
            table.read(key, Entry::text)?;
        }
        options.session_quota = options.session_quota.with(&table)?;
        if let Some(file @ &File { env, .. }) = file {
            let store = |entry| SessionStore::parse(entry, expanded(entry, env)?, file.folder());
            table.set("sessions", &mut options.sessions, store)?;
            options.metrics_token = table.read("metrics_token", |entry| token(entry, env))?;
            let schemes = ["redis", "rediss", "valkey", "valkeys", "unix"];
            options.store = table.read("store", |entry| url(entry, env, &schemes, "redis://127.0.0.1:6379"))?;
            options.otlp = table.read("otlp", |entry| url(entry, env, &["http", "https"], "http://127.0.0.1:4318"))?;
        }
        Ok(options)
    }
}

pub(super) fn table<'a>(root: &Table<'a>) -> Result<Option<Table<'a>>, Fault> {
    root.read("service", |entry| entry.table("[service] above its keys")?.only(&KEYS))
}

pub(super) fn positive(entry: Entry<'_>) -> Result<u32, Fault> {
    match entry.count()? {
        0 => Err(entry.fault((format!("nothing can run while {:?} is 0", entry.key), "write 1 or more"))),
        count => Ok(count),
    }
}

pub(super) fn token(entry: Entry<'_>, env: Env<'_>) -> Result<blake3::Hash, Fault> {
    let token = expanded(entry, env)?;
    if token.is_empty() {
        return Err(entry.fault(("the token is empty", "write a long random one, or \"${NAME}\" to read a variable")));
    }
    if !token.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return Err(entry.fault(("the token cannot be sent in a header", "use only printable ASCII")));
    }
    Ok(blake3::hash(token.as_bytes()))
}

pub(super) fn expanded(entry: Entry<'_>, env: Env<'_>) -> Result<String, Fault> {
    expand(entry.text()?.trim(), env).map_err(|problem| entry.fault(problem))
}

fn timeout(entry: Entry<'_>) -> Result<Duration, Fault> {
    Ok(entry.timeout()?.min(LONGEST))
}

fn url(entry: Entry<'_>, env: Env<'_>, schemes: &[&str], example: &str) -> Result<String, Fault> {
    let url = expanded(entry, env)?;
    match url.split_once("://") {
        Some((scheme, _)) if schemes.contains(&scheme) => Ok(url),
        _ => Err(entry
            .fault((format!("{:?} is not a URL of the right kind", entry.key), format!("write one like {example:?}")))),
    }
}

impl fmt::Debug for ServiceOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServiceOptions").field("max_runs", &self.max_runs).finish_non_exhaustive()
    }
}
