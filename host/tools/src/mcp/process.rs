//! A server's process, from its start to its end.
//!
//! Invariant: no process in the server's group outlives the Host, however the Host ends. The group's leader is a
//! *watchdog*: a shell that waits on a pipe which only the Host holds, and kills the group when that pipe closes.

use std::collections::VecDeque;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;

use super::StartError;
use super::program::Program;
use crate::http::secrets::Secrets;

const WATCHDOG: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";
/// How long a server has to exit after its input closes, and then again after SIGTERM.
pub(super) const GRACE: Duration = Duration::from_secs(1);
/// Far more than is shown, so that a secret across the cut is seen whole.
const LOG_KEPT: usize = 64 << 10;
const LOG_SHOWN: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Run,
    Stop,
    Kill,
}

/// Dropping it stops the process.
pub(super) struct Process {
    order: watch::Sender<Order>,
    pub ending: Ending,
    pub log: Log,
}

/// How the process ended, once it has.
#[derive(Clone)]
pub(super) struct Ending(watch::Receiver<Option<String>>);

/// The last of what the server wrote outside the protocol.
#[derive(Clone, Default)]
pub(super) struct Log(Arc<Mutex<VecDeque<u8>>>);

impl Process {
    /// Call it on a thread that lasts as long as the Host.
    pub(super) fn start(program: &Program) -> Result<(Self, ChildStdin, ChildStdout), StartError> {
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG]).env_clear().current_dir("/").process_group(0);
        let watchdog = watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();

        // In a group of its own, the server is also spared a Ctrl-C, and so lives to hear of the cancellation.
        let mut command = program.command();
        command.process_group(watchdog.as_ref().and_then(pid).map_or(0, Pid::as_raw_pid));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // This covers a server that leaves the group, and a machine with no shell.
        #[cfg(target_os = "linux")]
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe {
            command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?));
        }
        let mut child = command.spawn().map_err(|error| unstartable(&error))?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three streams are piped");
        };

        let ((order, orders), (end, ending), log) = (watch::channel(Order::Run), watch::channel(None), Log::default());
        let mut draining = tokio::spawn(log.clone().drain(stderr));
        tokio::spawn(async move {
            let status = supervise(child, watchdog, orders).await;
            let _ = timeout(GRACE, &mut draining).await;
            draining.abort();
            end.send_replace(Some(describe(status)));
        });
        Ok((Self { order, ending: Ending(ending), log }, stdin, stdout))
    }

    /// Lets it exit by itself, and insists if it does not.
    pub(super) fn stop(&self) {
        self.order.send_replace(Order::Stop);
    }

    pub(super) fn kill(&self) {
        self.order.send_replace(Order::Kill);
    }
}

impl Ending {
    pub(super) async fn wait(&self) -> String {
        self.0.clone().wait_for(Option::is_some).await.ok().and_then(|ended| ended.clone()).unwrap_or_default()
    }
}

impl Log {
    pub(super) fn add(&self, bytes: &[u8]) {
        let mut kept = self.0.lock();
        kept.extend(&bytes[bytes.len().saturating_sub(LOG_KEPT)..]);
        let excess = kept.len().saturating_sub(LOG_KEPT);
        kept.drain(..excess);
    }

    /// The last lines, redacted.
    pub(super) fn tail(&self, secrets: &Secrets) -> Vec<String> {
        let mut kept = self.0.lock();
        let text = secrets.excerpt(&String::from_utf8_lossy(kept.make_contiguous()), usize::MAX);
        let shown = text[text.floor_char_boundary(text.len().saturating_sub(LOG_SHOWN))..].trim();
        shown.lines().map(|line| line.replace(char::is_control, " ")).collect()
    }

    async fn drain(self, mut stderr: ChildStderr) {
        let mut chunk = vec![0; LOG_KEPT];
        while let Ok(count @ 1..) = stderr.read(&mut chunk).await {
            self.add(&chunk[..count]);
        }
    }
}

/// Waits for the server to end, or ends it. Then it ends the rest of the group.
async fn supervise(
    mut child: Child,
    watchdog: Option<Child>,
    mut orders: watch::Receiver<Order>,
) -> Option<ExitStatus> {
    // Neither id can have been reused: `pid` gives none for a child that has been waited for.
    let signal = |child: &Child, signal| {
        let group = watchdog.as_ref().and_then(pid);
        if group.is_none_or(|group| kill_process_group(group, signal).is_err()) || signal == Signal::KILL {
            let _ = pid(child).map(|child| kill_process(child, signal));
        }
    };
    let order = tokio::select! {
        _ = child.wait() => Order::Kill,
        order = orders.wait_for(|order| *order != Order::Run) => order.map_or(Order::Stop, |order| *order),
    };
    if order == Order::Stop && timeout(GRACE, child.wait()).await.is_err() {
        signal(&child, Signal::TERM);
        let _ = timeout(GRACE, child.wait()).await;
    }
    signal(&child, Signal::KILL);
    if let Some(mut watchdog) = watchdog {
        let _ = watchdog.wait().await;
    }
    child.wait().await.ok()
}

fn pid(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.try_into().ok()?)
}

fn describe(status: Option<ExitStatus>) -> String {
    match status.map(|status| (status.code(), status.signal())) {
        Some((Some(code), _)) => format!("exited with status {code}"),
        Some((_, Some(signal))) => format!("was ended by signal {signal}"),
        _ => "ended".into(),
    }
}

fn unstartable(error: &io::Error) -> StartError {
    match error.kind() {
        io::ErrorKind::NotFound => StartError::new(
            "its program was not found",
            "install it, or make its path the first item of command, with each argument as a further item",
        ),
        io::ErrorKind::PermissionDenied => {
            StartError::new("its program may not be run", "make it executable, or put its interpreter first in command")
        }
        _ => StartError::new(format!("its program cannot be run ({error})"), "check command"),
    }
}
