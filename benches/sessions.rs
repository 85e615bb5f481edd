//! What a cell costs beside a fresh run, as its session grows, and in the service. `peers/sessions.py` has Monty's.

use std::fs::{self, File};
use std::io::Write;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use pysolate::{Engine, Plm, Run, Runtime, Session};

use crate::client::Client;
use crate::measure::{elapsed_ms, median, process_mib, side_by_side, table, timed};
use crate::service::Server;
use crate::simulated::{free, runtime, work};

const TRIVIAL: &str = "x = 42";
const IDLE: usize = 10_000;

pub async fn run(engine: &Engine) -> Result<()> {
    let runtime = runtime(engine, [work("work", free())])?;
    println!("\nSessions start in the guest with {:?}.", engine.packages());
    table(&["measure", "session", "baseline", "ratio"]);
    further_cells(&runtime).await?;
    late_cells(&runtime).await?;
    helper(&runtime).await?;
    let server = Server::start("[tenants.a]\ntoken = 'a'")?;
    over_http(&server).await?;
    idle(&server)
}

pub fn row(name: &str, ms: f64, baseline: &str, baseline_ms: f64) {
    println!("| {name} | {ms:.3} ms | {baseline}: {baseline_ms:.3} ms | {:.2} |", ms / baseline_ms);
}

async fn batch(make: impl Fn() -> Run) -> Result<f64> {
    let mut samples = Vec::new();
    for _ in 0..50 {
        let began = Instant::now();
        timed(make()).await?;
        samples.push(elapsed_ms(began));
    }
    Ok(median(samples))
}

async fn started(runtime: &Runtime, first: &str) -> Result<Session> {
    let session = runtime.session();
    timed(session.run(first)).await.map(|_| session)
}

async fn further_cells(runtime: &Runtime) -> Result<()> {
    let small = started(runtime, "import json\nrows = [1, 2, 3]").await?;
    let saved = small.save().len() as f64 / 1024.0;
    let large = started(runtime, "rows = [bytes([n % 256]) * 1024 for n in range(100 * 1024)]").await?;
    ensure!(large.state().size() > 100 << 20);
    let [fresh, cell, over_large, forked] = side_by_side(20, async |which| {
        batch(|| match which {
            0 => runtime.run(TRIVIAL),
            1 => small.run(TRIVIAL),
            2 => large.run(TRIVIAL),
            _ => large.fork().run(TRIVIAL),
        })
        .await
    })
    .await?;
    row(&format!("a further cell, `{TRIVIAL}`"), cell, "a fresh run", fresh);
    row("that cell, over 100 MiB of state", over_large, "over a small one", cell);
    row("a fork of 100 MiB, and that cell in it", forked, "a further cell", cell);
    println!("| a small session, saved | {saved:.0} KiB | | |");
    Ok(())
}

/// Each earlier cell leaves a variable and a function.
async fn late_cells(runtime: &Runtime) -> Result<()> {
    let (session, mut states) = (runtime.session(), Vec::new());
    for cell in 1..1000 {
        timed(session.run(format!("v{cell} = [{cell}] * 10\ndef f{cell}(): return v{cell}"))).await?;
        states.extend([9, 999].contains(&cell).then(|| session.state()));
    }
    let cell = |which: usize, source| runtime.run(source).after(states[which].clone());
    let [early, late] = side_by_side(20, async |which| batch(|| cell(which, TRIVIAL)).await).await?;
    row("the 1,000th cell", late, "the 10th", early);

    let count_mappings = || fs::read_to_string("/proc/self/maps").map(|maps| maps.lines().count());
    let mut mappings = Vec::new();
    for which in [0, 1] {
        let (sender, mut events) = tokio::sync::mpsc::channel(16);
        let count = async {
            while !matches!(events.recv().await, Some(pysolate::Event::Call { .. }) | None) {}
            count_mappings()
        };
        let (ended, count) = tokio::join!(timed(cell(which, "work('a', 50)").plm(Plm::Off).events(sender)), count);
        mappings.push(ended.and(Ok(count?))? as f64);
    }
    let (early, late) = (mappings[0], mappings[1]);
    println!("| the process's mappings during the 1,000th cell | {late} | the 10th: {early} | {:.2} |", late / early);
    Ok(())
}

async fn helper(runtime: &Runtime) -> Result<()> {
    let session = started(runtime, "def size(key):\n    return len(str(work(key, 100)))").await?;
    let cells = ["sum(size(key) for key in 'abcdefgh')", "size('a')"];
    let [eight, one] = side_by_side(7, async |which| Ok(timed(session.run(cells[which])).await?.1)).await?;
    row("eight calls of 100 ms through an earlier cell's helper", eight, "one call", one);
    Ok(())
}

pub fn post(client: Client, path: &str, body: &str) -> Result<(Client, serde_json::Value)> {
    let mut client = client.request(&format!("POST {path}"), &["Authorization: Bearer a"], body);
    let json = client.reply().json();
    ensure!(json["error"].is_null(), "{json}");
    Ok((client, json))
}

/// Makes a session with one cell, and gives the route for more.
fn new_session(client: Client) -> Result<(Client, String)> {
    let (client, session) = post(client, "/v1/sessions", "")?;
    let route = format!("/v1/sessions/{}/runs", session["id"].as_str().context("no id")?);
    Ok((post(client, &route, r#"{"code": "import json\nrows = [1, 2, 3]"}"#)?.0, route))
}

async fn over_http(server: &Server) -> Result<()> {
    let route = new_session(Client::connect(server.address))?.1;
    let mut client =
        Client::connect(server.address).request(&format!("GET {}", &route[..45]), &["Authorization: Bearer a"], "");
    let head = vec![1; client.reply().json()["bytes"].as_u64().context("no size")? as usize];
    let [plain, cell, syncs] = side_by_side(10, async |which| {
        let (mut client, mut samples) = (Client::connect(server.address), Vec::new());
        for _ in 0..30 {
            let mut began = Instant::now();
            if let Some(route) = ["/v1/runs", &route].get(which) {
                client = post(client, route, &format!(r#"{{"code": "{TRIVIAL}"}}"#))?.0;
                samples.push(elapsed_ms(began));
                continue;
            }
            // As the store does: the file, and then its folder.
            let (mut file, folder) = (tempfile::NamedTempFile::new_in(&server.folder)?, File::open(&server.folder)?);
            file.write_all(&head)?;
            began = Instant::now();
            file.as_file().sync_all().and(folder.sync_all())?;
            samples.push(elapsed_ms(began));
        }
        Ok(median(samples))
    })
    .await?;
    row(
        &format!("a cell over HTTP, stored in the folder, less {syncs:.3} ms of syncs"),
        cell - syncs,
        "a plain run",
        plain,
    );
    Ok(())
}

fn idle(server: &Server) -> Result<()> {
    let process = server.process.id().to_string();
    let (before, mut client) = (process_mib(&process, "smaps_rollup", &["Pss"])?, Client::connect(server.address));
    for _ in 0..IDLE {
        client = new_session(client)?.0;
    }
    let metrics = client.request("GET /metrics", &[], "").reply().body;
    ensure!(metrics.lines().any(|line| line == "pysolate_active_runs 0"), "a guest is left");
    let after = process_mib(&process, "smaps_rollup", &["Pss"])?;
    println!(
        "| the service's PSS with {IDLE} idle sessions, and no run | {after:.0} MiB | with one: {before:.0} MiB | |"
    );
    Ok(())
}
