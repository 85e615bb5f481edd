//! What the operator is told, on standard error: messages, and a line of JSON for each run, refusal and effect.
//!
//! Invariant: a line holds no token, secret, source, output or result. No request waits for whoever reads them.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, UNIX_EPOCH};

use pysolate::{EffectState, RunResult, SentEffect};
use pysolate_config::LogLevel;
use serde_json::{Value, json};

use crate::refusal::Refusal;

/// How many lines may wait for a slow reader. Further ones are dropped, and counted.
const BACKLOG: usize = 16_384;
/// Lines are gathered for this long, so that a run does not pay for waking a thread.
const GATHER: Duration = Duration::from_millis(5);

static DROPPED: AtomicU64 = AtomicU64::new(0);
/// An empty line asks for word, by the drop of its sender, that all before it have been written.
static LINES: LazyLock<SyncSender<(String, Option<SyncSender<()>>)>> = LazyLock::new(|| {
    let (sender, lines) = sync_channel::<(String, _)>(BACKLOG);
    std::thread::spawn(move || {
        while let Ok(first) = lines.recv() {
            std::thread::sleep(GATHER);
            let (text, _waiting): (String, Vec<_>) = [first].into_iter().chain(lines.try_iter().take(BACKLOG)).unzip();
            // There is nowhere left to report a failure to write this.
            let _ = io::stderr().write_all(text.as_bytes());
        }
    });
    sender
});

fn write(line: String) {
    if LINES.try_send((line, None)).is_err() {
        DROPPED.fetch_add(1, Relaxed);
    }
}

/// A message never holds anything that a client sent.
pub(crate) fn log(message: impl Display) {
    write(format!("pysolate-wasm: {message}\n"));
}

pub(crate) fn dropped() -> u64 {
    DROPPED.load(Relaxed)
}

/// Waits a moment for the lines so far to be written.
pub fn flush_log() {
    let (sender, written) = sync_channel(0);
    if LINES.try_send((String::new(), Some(sender))).is_ok() {
        let _ = written.recv_timeout(Duration::from_secs(2));
    }
}

/// One request, as its lines name it.
#[derive(Clone)]
pub(crate) struct Subject {
    pub id: String,
    pub route: &'static str,
    pub tenant: Option<String>,
    pub session: Option<String>,
    pub level: LogLevel,
}

impl Subject {
    fn line(&self, event: &str, fields: impl FnOnce() -> Value) {
        if self.level == LogLevel::Off {
            return;
        }
        let time = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as f64 / 1000.0;
        let Self { id, route, tenant, session, .. } = self;
        let head =
            json!({ "time": time, "event": event, "id": id, "tenant": tenant, "session": session, "route": route });
        let (head, fields) = (head.to_string(), fields().to_string());
        write(format!("{},{}\n", &head[..head.len() - 1], &fields[1..]));
    }

    pub fn ran(&self, result: &RunResult) {
        let RunResult { status, exit_code, elapsed_ms, kept, .. } = result;
        self.line("run", || {
            json!({
                "status": status, "exit_code": exit_code, "limit": result.limit.as_ref().map(|limit| limit.name),
                "elapsed_ms": elapsed_ms, "calls": result.calls.len(), "pending": result.pending.len(), "kept": kept,
            })
        });
    }

    /// Its client has left, so it has no result.
    pub fn abandoned(&self) {
        self.line("run", || json!({ "status": "cancelled" }));
    }

    pub fn refused(&self, refusal: &Refusal) {
        self.line("refusal", || json!({ "status": refusal.kind().0.as_u16(), "type": refusal.kind().1 }));
    }

    pub fn effect(&self, SentEffect { tool, args, line, effect, .. }: &SentEffect) {
        let outcome = effect.map_or("failed", |state| if state == EffectState::Done { "done" } else { "unknown" });
        self.line("effect", || match self.level {
            LogLevel::Arguments => json!({ "tool": tool, "line": line, "effect": outcome, "args": args }),
            _ => json!({ "tool": tool, "line": line, "effect": outcome }),
        });
    }
}
