//! The tools of an MCP server, reached over standard input and output or over streamable HTTP.
//!
//! Invariant: nothing that a server says gives a tool a contract, and a call that may have reached it is never sent
//! again. Defining a server does no I/O.

mod http;
mod listing;
mod peer;
mod process;
mod program;
mod results;
mod rpc;
mod server;
mod session;
mod shape;
mod sniff;
mod stdio;
mod tool;

use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use pysolate_contract::Problem;
use tokio::runtime::{Builder, Runtime};

pub use self::server::Server;
pub use self::tool::Offer;

/// Where a server is, as its operator describes it. Every value may hold `${NAME}` variables.
/// It has no `Debug`, since its text may hold secrets.
#[derive(Clone)]
#[expect(missing_docs, reason = "they are the keys of `[mcp.NAME]`")]
pub enum Address<'a> {
    /// A program that the Host starts, with no shell. Relative paths start at `folder`.
    Command { words: Vec<&'a str>, env: Vec<(&'a str, &'a str)>, cwd: Option<&'a str>, folder: &'a Path },
    /// A streamable HTTP endpoint. If `headers` hold request secrets, its tools are listed with `list_headers` alone.
    Url { url: &'a str, headers: Vec<(&'a str, &'a str)>, list_headers: Vec<(&'a str, &'a str)> },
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

/// Why a server's tools cannot be had. It is for the operator: a program may see only the cause.
#[derive(Clone, Debug)]
pub struct StartError {
    /// The cause and the fix.
    pub problem: Problem,
    /// The last lines that the server wrote, redacted.
    pub log: Vec<String>,
}

impl StartError {
    fn new(cause: impl Into<String>, fix: &str) -> Self {
        Self { problem: (cause, fix).into(), log: Vec::new() }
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
