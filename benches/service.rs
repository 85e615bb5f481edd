//! The service, as a process of its own: its rate, its memory, and what one tenant can cost another.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use pysolate::{Config, Engine, Runtime};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use tempfile::TempDir;

use crate::client::Client;
use crate::measure::{elapsed_ms, process_mib, side_by_side, table, timed};

const TRIVIAL: &str = "x = 42";
const CLIENTS: usize = 8;
const ROUND: Duration = Duration::from_secs(2);
const WAITING: usize = 1000;
const SPINNING: usize = 8;
const TENANTS: usize = 300;
const SAMPLES: usize = 1000;

pub async fn run(engine: &Engine) -> Result<()> {
    table(&["measure", "service", "baseline", "ratio"]);
    rate(engine).await?;
    waiting_memory()?;
    quiet_tenant()?;
    many_tenants()
}

pub struct Server {
    pub process: Child,
    pub address: SocketAddr,
    pub folder: TempDir,
}

impl Server {
    pub fn start(config: &str) -> Result<Self> {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        std::fs::write(folder.path().join("service.toml"), config)?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_pysolate-wasm"));
        command.args(["serve", "--config", "service.toml", "--listen", "0"]).env("OTEL_SDK_DISABLED", "true");
        command.env("XDG_STATE_HOME", folder.path());
        let log = std::fs::File::create(folder.path().join("log"))?;
        let (mut process, mut line) =
            (command.current_dir(&folder).stdout(Stdio::piped()).stderr(log).spawn()?, String::new());
        BufReader::new(process.stdout.take().context("no pipe")?).read_line(&mut line)?;
        let address = line.trim().rsplit_once('/').context("the service did not start")?.1.parse()?;
        Ok(Self { process, address, folder })
    }

    /// Sends trivial runs down one connection, and gives the milliseconds of each.
    pub fn trivial_runs(&self, mut go_on: impl FnMut(usize) -> bool) -> Vec<f64> {
        let (mut client, mut samples) = (Client::connect(self.address), Vec::new());
        while go_on(samples.len()) {
            let began = Instant::now();
            client = client.run("a", TRIVIAL);
            let reply = client.reply();
            samples.push(elapsed_ms(began));
            reply.value();
        }
        samples
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and(self.process.wait());
    }
}

/// Both sides have every core, and the service shares them with its clients.
async fn rate(engine: &Engine) -> Result<()> {
    let (server, runtime) = (Server::start("[tenants.a]\ntoken = 'a'")?, Runtime::new(engine, Config::default())?);
    let executor = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let rates = side_by_side(5, async |which| {
        let (began, mut runs) = (Instant::now(), 0);
        if which == 0 {
            thread::scope(|scope| {
                let clients = [(); CLIENTS].map(|()| scope.spawn(|| server.trivial_runs(|_| began.elapsed() < ROUND)));
                runs = clients.map(|client| client.join().expect("a client failed").len()).iter().sum();
            });
        } else {
            for task in [(); CLIENTS].map(|()| executor.spawn(library_runs(runtime.clone(), began))) {
                runs += task.await??;
            }
        }
        Ok(runs as f64 / began.elapsed().as_secs_f64())
    })
    .await;
    executor.shutdown_background();
    let [http, library] = rates?;
    println!(
        "| `{TRIVIAL}`, {CLIENTS} keep-alive clients | {http:.0} runs/s | library, {CLIENTS} tasks: {library:.0} runs/s | {:.2} |",
        http / library
    );
    Ok(())
}

async fn library_runs(runtime: Runtime, began: Instant) -> Result<usize> {
    let mut runs = 0;
    while began.elapsed() < ROUND {
        timed(runtime.run(TRIVIAL)).await?;
        runs += 1;
    }
    Ok(runs)
}

fn waiting_memory() -> Result<()> {
    // Each run takes two of this process's descriptors.
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
    let tool = TcpListener::bind("127.0.0.1:0")?;
    let server = Server::start(&format!(
        "[limits]\ntimeout = '5m'\n[tools.wait]\nhttp = 'GET http://{}/{{n}}'\ntimeout = '5m'\nconcurrency = {WAITING}\n\
         effect = 'silent-read'\ntemporal = 'immutable'\n[tenants.a]\ntoken = 'a'\ntools = ['wait']\nmax_runs = {WAITING}",
        tool.local_addr()?
    ))?;
    let process = server.process.id().to_string();
    let memory = || -> Result<[f64; 3]> {
        let read = |file, key| process_mib(&process, file, &[key]);
        Ok([read("smaps_rollup", "Pss")?, read("smaps_rollup", "Rss")?, read("status", "VmPTE")?])
    };
    let (idle, mut waiting) = (memory()?, Vec::new());
    for n in 0..WAITING {
        // No plan can tell the argument, so the request shows that the guest exists.
        let client = Client::connect(server.address).run("a", &format!("import os\nwait({n} + os.getpid())"));
        waiting.push((client, tool.accept()?.0));
    }
    let busy = memory()?;
    for (mut client, request) in waiting {
        BufReader::new(&request).lines().map_while(Result::ok).find(String::is_empty);
        (&request).write_all(b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 1\r\n\r\n7")?;
        ensure!(client.reply().value() == 7, "a run lost its tool's answer");
    }
    for (index, name) in ["PSS", "RSS", "page tables"].into_iter().enumerate() {
        let (busy, idle) = (busy[index], idle[index]);
        let each = (busy - idle) / WAITING as f64;
        println!(
            "| {name}, {WAITING} runs waiting on a tool | {busy:.0} MiB | idle: {idle:.0} MiB | {each:.2} MiB a run |"
        );
    }
    Ok(())
}

fn quiet_tenant() -> Result<()> {
    let rows = serve_rows()?;
    let server = Server::start(&format!(
        "[limits]\ntimeout = '5m'\ncalls = 100000\n[tools.rows]\nhttp = 'GET http://{rows}/{{n}}'\neffect = 'silent-read'\n\
         temporal = 'immutable'\n[tenants.a]\ntoken = 'a'\n[tenants.b]\ntoken = 'b'\ntools = ['rows']"
    ))?;
    let percentiles = || {
        let began = Instant::now();
        let mut samples = server.trivial_runs(|done| {
            // A quiet tenant arrives at no particular moment.
            thread::sleep(Duration::from_micros(fastrand::u64(..4000)));
            done < SAMPLES && began.elapsed() < Duration::from_secs(20)
        });
        samples.sort_by(f64::total_cmp);
        [50, 99].map(|percent| samples[samples.len() * percent / 100])
    };
    let alone = percentiles();
    let fill = |writes: &str| format!("while True:\n    with open('/tmp/f', 'wb') as file:\n        {writes}");
    for (load, count, code) in [
        ("guests that spin", SPINNING, "while True: pass".into()),
        ("runs with results of 8 MB", 2, "for n in range(10_000): len(rows(n))".into()),
        ("runs that fill `/tmp` by the megabyte", 2, fill("for _ in range(200): file.write(b'x' * 2**20)")),
        ("runs that fill it with one write", 2, fill("file.write(b'x' * 200 * 2**20)")),
    ] {
        let start = |_| {
            let body = serde_json::json!({"code": format!("print('begun', flush=True)\n{code}")}).to_string();
            let headers = ["Authorization: Bearer b", "Accept: application/x-ndjson"];
            let mut client = Client::connect(server.address).request("POST /v1/runs", &headers, &body);
            let has_begun = client.head().status == 200
                && std::iter::from_fn(|| client.next_chunk()).any(|event| event.contains(r#"{"event":"stdout""#));
            has_begun.then_some(client)
        };
        let _others = (0..count).map(start).collect::<Option<Vec<_>>>().context("a run did not begin")?;
        for ((name, crowded), alone) in ["p50", "p99"].into_iter().zip(percentiles()).zip(alone) {
            println!(
                "| a quiet tenant's {name}, beside {count} {load} | {crowded:.1} ms | alone: {alone:.1} ms | {:.1} |",
                crowded / alone
            );
        }
    }
    Ok(())
}

/// Answers every request with 8 MB of JSON.
fn serve_rows() -> Result<SocketAddr> {
    let rows: Vec<_> = (0..160_000).map(|n| format!(r#"{{"id": {n}, "name": "row {n}", "tags": ["a"]}}"#)).collect();
    let (body, listener) = (format!("[{}]", rows.join(",")), TcpListener::bind("127.0.0.1:0")?);
    let head = format!("HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n", body.len());
    let (response, address) = (Arc::new(head + &body), listener.local_addr()?);
    thread::spawn(move || {
        for (connection, response) in listener.incoming().flatten().zip(std::iter::repeat(response)) {
            thread::spawn(move || {
                let mut requests = BufReader::new(&connection).lines().map_while(Result::ok).filter(String::is_empty);
                requests.try_for_each(|_| (&connection).write_all(response.as_bytes()))
            });
        }
    });
    Ok(address)
}

fn many_tenants() -> Result<()> {
    let tools = (0..1000).map(|n| format!("[tools.get{n}]\nhttp = 'GET http://127.0.0.1:9/things{n}/{{id}}'\n"));
    let tenants = (0..TENANTS).map(|n| format!("[tenants.t{n}]\ntoken = 't{n}'\ntools = ['*']\n"));
    let server = Server::start(&tools.chain(tenants).collect::<String>())?;
    let memory = || process_mib(&server.process.id().to_string(), "status", &["RssAnon"]);
    let (before, log) = (memory()?, server.folder.path().join("log"));
    kill_process(Pid::from_child(&server.process), Signal::HUP)?;
    while !std::fs::read_to_string(&log)?.contains("reload") {
        thread::sleep(Duration::from_millis(100));
    }
    thread::sleep(Duration::from_secs(1));
    let after = memory()?;
    println!(
        "| memory of {TENANTS} tenants of 1,000 tools, after an unchanged reload | {after:.0} MiB | before: {before:.0} MiB | {:.2} |",
        after / before
    );
    Ok(())
}
