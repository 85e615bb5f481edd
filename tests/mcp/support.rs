//! Sets up the servers in `peers/`, and reads the events that they note.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::cli::support::{Ended, Folder, Running, SECRET};
use crate::peers::python;

pub const FLAGS: &str = "--config p.toml --timeout 10m";
/// A loaded machine must not pass for a hung server.
pub const PATIENT: &str = "start_timeout = '5m'\ntimeout = '5m'";

/// A folder that holds the peers.
pub fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("sdk.py", include_str!("peers/sdk.py")).write("raw.py", include_str!("peers/raw.py"));
    folder
}

/// The section of a server that is Python with these arguments, which are split at spaces.
pub fn section(name: &str, arguments: &str) -> String {
    let arguments: String = arguments.split_whitespace().map(|word| format!(", {word:?}")).collect();
    format!("[mcp.{name}]\ncommand = [{:?}{arguments}]\n{PATIENT}\n", python())
}

/// A folder whose `p.toml` has the server `shop`, and then `more`.
pub fn with_program(arguments: &str, more: &str) -> Folder {
    let folder = folder();
    folder.write("p.toml", section("shop", arguments) + more);
    folder
}

/// A peer that listens on loopback until this is dropped.
pub struct Listening(Running);

/// As [`with_program`], over HTTP.
pub fn with_url(arguments: &str, more: &str) -> (Folder, Listening) {
    let (folder, mut command) = (folder(), Command::new(python()));
    command.args(arguments.split_whitespace()).current_dir(folder.path("")).env("TOKEN", SECRET);
    let mut server = Listening(Running::start(command.stdout(Stdio::piped())));
    let url = format!("http://127.0.0.1:{}/mcp", server.0.line());
    let headers = "headers = { Authorization = 'Bearer ${SHOP_TOKEN}' }";
    folder.write("p.toml", format!("[mcp.shop]\nurl = {url:?}\n{headers}\n{PATIENT}\n{more}"));
    (folder, server)
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.0.0.kill();
        let _ = self.0.0.wait();
    }
}

/// Runs a program that has `attempt(tool, ...)`, which gives the result or else the `ToolError`.
pub fn run(folder: &Folder, source: &str) -> Ended {
    folder.run([include_str!("programs/attempt.py"), source].concat(), FLAGS)
}

pub fn tools(folder: &Folder) -> Ended {
    Running::start(&mut folder.command("tools --config p.toml")).finish()
}

/// The rest of each event that starts with `prefix`.
pub fn events(folder: &Folder, prefix: &str) -> Vec<String> {
    let events = fs::read_to_string(folder.path("events")).unwrap_or_default();
    events.lines().filter_map(|line| line.strip_prefix(prefix)).map(|rest| rest.trim().to_owned()).collect()
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(300), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn await_event(folder: &Folder, event: &str) {
    eventually(|| !events(folder, event).is_empty());
}

/// Waits until each of the `count` processes that were noted has ended.
#[track_caller]
pub fn await_ends(folder: &Folder, count: usize) {
    let pids = events(folder, "pid");
    assert_eq!(pids.len(), count);
    eventually(|| !pids.iter().any(|pid| is_running(pid)));
}

pub fn is_running(pid: &str) -> bool {
    // In a container, an orphan may stay a zombie.
    match fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(status) => !status.contains(") Z "),
        Err(_) => {
            rustix::process::test_kill_process(rustix::process::Pid::from_raw(pid.parse().unwrap()).unwrap()).is_ok()
        }
    }
}
