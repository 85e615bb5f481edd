//! Starts the service in a scratch folder.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::client::{Client, PATIENCE, Reply, bearer};
use super::shop::Shop;
use crate::cli::support::Folder;

/// Two tenants with every tool. Keys that follow this are `b`'s.
pub const TENANTS: &str =
    "[tenants.a]\ntoken = 'token-a'\ntools = ['*']\n[tenants.b]\ntoken = 'token-b'\ntools = ['*']\n";
pub const A: &str = "token-a";
pub const B: &str = "token-b";

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A child that does not outlive its test.
pub struct Process(pub Child);

impl Process {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and(self.0.wait());
    }
}

/// A folder whose `service.toml` has the tools of a shop.
pub struct Site {
    pub folder: Folder,
    pub shop: Shop,
}

impl Site {
    pub fn new(config: &str) -> Self {
        let site = Self { folder: Folder::new(), shop: Shop::start() };
        site.configure(config);
        site
    }

    pub fn configure(&self, config: &str) {
        let text = format!("{config}\n{}", include_str!("tools.toml"));
        self.folder.write("service.toml", text.replace("//SHOP", &format!("//{}", self.shop.address)));
    }

    pub fn command(&self, listen: &str) -> Command {
        let mut command = self.folder.command(&format!("serve --config service.toml --listen {listen}"));
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"OTEL_")) {
            command.env_remove(name);
        }
        command
    }

    pub fn serve(&self) -> Service {
        self.serve_with(&mut self.command("127.0.0.1:0"))
    }

    pub fn serve_with(&self, command: &mut Command) -> Service {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let log = self.folder.path(format!("{}.log", STARTED.fetch_add(1, Ordering::Relaxed)));
        let (mut process, mut line) =
            (Process(command.stderr(File::create(&log).unwrap()).spawn().unwrap()), String::new());
        BufReader::new(process.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let port = line.trim().rsplit_once(':').unwrap_or_else(|| panic!("{}", fs::read_to_string(&log).unwrap())).1;
        Service { process, address: ([127, 0, 0, 1], port.parse().unwrap()).into(), log }
    }
}

pub fn serve(config: &str) -> (Site, Service) {
    let site = Site::new(config);
    let service = site.serve();
    (site, service)
}

pub struct Service {
    pub process: Process,
    pub address: SocketAddr,
    log: PathBuf,
}

impl Service {
    pub fn client(&self) -> Client {
        Client::connect(self.address)
    }

    /// Sends a program, and does not wait.
    pub fn begin(&self, token: &str, code: &str) -> Client {
        self.client().run(token, code)
    }

    pub fn run(&self, token: &str, code: &str) -> Reply {
        self.begin(token, code).reply()
    }

    pub fn get(&self, path: &str, headers: &[&str]) -> Reply {
        self.client().request(&format!("GET {path}"), headers, "").reply()
    }

    /// Waits until so many of the tenant's requests are running, and so many are not.
    #[track_caller]
    pub fn wait_for_load(&self, token: &str, running: usize, queued: usize) {
        eventually(&format!("{running} running and {queued} queued"), || {
            let metrics = self.get("/metrics", &[&bearer(token)]).body;
            let gauge = |name| metrics.lines().find(|line| line.starts_with(name))?.rsplit(' ').next()?.parse().ok();
            (gauge("pysolate_active_runs"), gauge("pysolate_queued_runs")) == (Some(running), Some(queued))
        });
    }

    /// Its standard error so far.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Sends SIGHUP, and gives what the service said of it.
    pub fn reload(&self) -> String {
        let before = self.log().len();
        self.process.signal(Signal::HUP);
        eventually("the reload", || {
            ["reloaded the", "cannot reload"].iter().any(|end| self.log()[before..].contains(end))
        });
        self.log().split_off(before)
    }

    /// Sends SIGTERM, and waits until the service is draining.
    pub fn drain(&self) {
        self.process.signal(Signal::TERM);
        eventually("the drain", || self.log().contains("draining"));
    }

    #[track_caller]
    pub fn exits_cleanly(&mut self) {
        eventually("the exit", || self.process.0.try_wait().unwrap().is_some());
        assert_eq!(self.process.0.wait().unwrap().code(), Some(0), "{}", self.log());
    }
}
