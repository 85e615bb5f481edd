//! One session of model-written cells that list, look up and write, as agents do with an app's API.
//!
//! A cell's first line, `# waves: N`, gives its critical path. A listing's pages count as one wave for each 16, and a
//! write follows all that comes before it.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use pysolate::tool::{Call, Contract, Failure, Footprint, Reply, Temporal, Tool, ToolDef, async_trait};
use pysolate::{Engine, Plm, Value};

use crate::measure::{table, timed};
use crate::simulated::runtime;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../benches/programs/cells");
/// The catalogue has as many other tools as a set of apps does.
const OTHER_TOOLS: usize = 450;

struct App(&'static str, Duration);

#[async_trait]
impl Tool for App {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        tokio::time::sleep(self.1).await;
        let number = |key| call.args.get(key).and_then(Value::as_i64);
        let (id, size) = (number("song_id").unwrap_or(0), number("page_limit").unwrap_or(5));
        let page = |total: i64| {
            let first = number("page_index").unwrap_or(0) * size;
            (first..total.min(first + size)).map(|id| Value::dict([("id", id.into())])).collect()
        };
        Ok(Reply::new(match self.0 {
            "show_library" => page(13),
            "show_playlists" => page(6),
            "show_tracks" => page(3 + number("playlist_id").unwrap_or(0) * 5 % 7),
            "show_passwords" => Value::List(vec![Value::dict([("app", "music".into()), ("password", "p".into())])]),
            "show_profile" | "login" => Value::dict([("email", "a@example.com".into()), ("access_token", "t".into())]),
            _ => {
                let title = format!("Song {id}").into();
                Value::dict([
                    ("id", id.into()),
                    ("title", title),
                    ("plays", (id * 37 % 100).into()),
                    ("stars", 3.into()),
                ])
            }
        }))
    }
}

fn tools(latency: Duration) -> Vec<ToolDef> {
    let read = Contract::read(Temporal::Leased(Duration::from_secs(30))).budgeted();
    let by_song = |mut contract: Contract| {
        contract.footprint = Footprint::Only(vec!["reviews/{song_id}".into()]);
        contract
    };
    let paged = ["access_token", "page_index"];
    let listed: [(_, _, &[_], _); 10] = [
        ("account", "show_profile", &[], read.clone()),
        ("account", "show_passwords", &[], read.clone()),
        ("music", "login", &["username", "password"], Contract::default()),
        ("music", "show_library", &paged, read.clone()),
        ("music", "show_playlists", &paged, read.clone()),
        ("music", "show_tracks", &["playlist_id", "access_token", "page_index"], read.clone()),
        ("music", "show_song", &["song_id"], read.clone()),
        ("music", "like_song", &["song_id", "access_token"], Contract::default()),
        ("music", "show_review", &["song_id"], by_song(read.clone())),
        ("music", "set_review", &["song_id", "stars"], by_song(Contract::default())),
    ];
    let listed = listed.map(|(app, verb, params, contract)| {
        ToolDef::new(&format!("apis.{app}.{verb}"), params, App(verb, latency))
            .optional("page_limit")
            .contract(contract)
    });
    let other = |n| ToolDef::new(&format!("apis.app{}.verb{n}", n % 9), &[], App("", latency)).contract(read.clone());
    listed.into_iter().chain((0..OTHER_TOOLS).map(other)).collect()
}

pub async fn run(engine: &Engine) -> Result<()> {
    let mut files = fs::read_dir(FOLDER)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.sort();
    for latency in [100, 50] {
        let [plain, session] = [(); 2].map(|()| runtime(engine, tools(Duration::from_millis(latency))));
        let (plain, session) = (plain?.session(), session?.session());
        table(&[&format!("cell, at {latency} ms a call"), "calls", "wasted", "off", "full", "critical path"]);
        let mut totals = [0.0; 5];
        for file in &files {
            let source = fs::read_to_string(file)?;
            let header = source.lines().next().and_then(|line| line.strip_prefix("# waves: "));
            let waves: f64 = header.context("the first line must be `# waves: N`")?.parse()?;
            let (expected, off) = timed(plain.run(source.as_str()).plm(Plm::Off)).await?;
            let (result, full) = timed(session.run(source.as_str())).await?;
            ensure!(result.stdout == expected.stdout, "full and off print differently in {file:?}");
            let (calls, sent) = (result.calls.len() as f64, result.physical.len() as f64);
            let figures = [calls, sent - calls, off, full, waves * latency as f64];
            totals.iter_mut().zip(figures).for_each(|(total, figure)| *total += figure);
            row(&file.file_stem().unwrap_or_default().to_string_lossy(), figures);
        }
        row("all", totals);
        let [calls, wasted, _, full, path] = totals;
        println!("\nOver the path: {:.1}%. Waste: {:.1}%.", (full / path - 1.0) * 100.0, wasted / calls * 100.0);
    }
    Ok(())
}

fn row(name: &str, [calls, wasted, off, full, path]: [f64; 5]) {
    println!("| {name} | {calls} | {wasted} | {off:.0} ms | {full:.0} ms | {path:.0} ms |");
}
