//! The tools of an MCP server, reached over standard input and output or over streamable HTTP.
//!
//! Invariant: nothing that a server says gives a tool a contract, and a call that may have reached it is never sent
//! again. Defining a server does no I/O.

mod codec;
mod handshake;
mod http;
mod listing;
mod process;
mod program;
mod results;
mod server;
mod session;
mod shape;
mod slots;
mod sniff;
mod stdio;
mod tool;

use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

pub use self::server::Server;
pub use self::tool::Offer;

/// Where a server is, as its operator describes it. Every value may hold `${NAME}` variables.
/// It has no `Debug`, since its text may hold secrets.
#[derive(Clone)]
pub enum Address<'a> {
    /// A program that the Host starts.
    Command {
        /// The program and its arguments. No shell reads them.
        words: Vec<&'a str>,
        /// Its environment, beyond the few variables that it inherits.
        env: Vec<(&'a str, &'a str)>,
        /// Its working directory, if that is not `folder`.
        cwd: Option<&'a str>,
        /// Where relative paths start.
        folder: &'a Path,
    },
    /// A streamable HTTP endpoint.
    Url {
        /// The endpoint.
        url: &'a str,
        /// Sent with every request.
        headers: Vec<(&'a str, &'a str)>,
    },
}

/// How to talk to a server.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options {
    /// How long it may take to start and to list its tools.
    pub start_timeout: Duration,
    /// The size in bytes of its largest message.
    pub max_message: u64,
    /// How a session begins.
    pub protocol: Protocol,
}

impl Default for Options {
    fn default() -> Self {
        Self { start_timeout: Duration::from_secs(60), max_message: 64 << 20, protocol: Protocol::Auto }
    }
}

/// How a session begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// As `Discover`, and failing that as `Initialize`.
    Auto,
    /// With `server/discover`, as from protocol version 2026-07-28 on.
    Discover,
    /// With the `initialize` handshake of earlier versions.
    Initialize,
}

/// Why an [`Address`] cannot be used. It never quotes a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
#[non_exhaustive]
pub struct AddressError {
    /// The configuration key at fault.
    pub key: &'static str,
    /// The cause and the mend.
    pub problem: String,
}

/// Why a server's tools cannot be had. Its text is for the operator, and may quote the server's log.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}; {mend}{log}")]
pub struct StartError {
    /// The only part that a program may see.
    cause: String,
    mend: &'static str,
    log: String,
}

impl StartError {
    fn new(cause: impl Into<String>, mend: &'static str) -> Self {
        Self { cause: cause.into(), mend, log: String::new() }
    }
}

/// Runs every session. Its threads last as long as the process, so a session outlives the executor of any caller, and
/// a cancellation is still sent when that executor has gone.
fn executor() -> Result<&'static Runtime, StartError> {
    static EXECUTOR: OnceLock<Option<Runtime>> = OnceLock::new();
    let start = || Builder::new_multi_thread().worker_threads(2).thread_name("pysolate-mcp").enable_all().build().ok();
    let failed = || StartError::new("the Host cannot start a thread", "raise its limits on processes and open files");
    EXECUTOR.get_or_init(start).as_ref().ok_or_else(failed)
}
