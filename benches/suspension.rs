//! How many round trips client tools take, and what suspended cells cost.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use pysolate::tool::{Call, Temporal, ToolDef};
use pysolate::{Answer, Config, Engine, Pending, Plm, Runtime, State, Status, Value};

use crate::agents::{Api, programs, source};
use crate::client::Client;
use crate::measure::{elapsed_ms, process_mib, side_by_side, table};
use crate::service::Server;
use crate::sessions::{post, row};

const SUSPENDED: usize = 10_000;

pub async fn run(engine: &Engine) -> Result<()> {
    let runtime = Runtime::new(engine, Config::default())?;
    round_trips(&runtime).await?;
    table(&["measure", "figure", "baseline", "ratio"]);
    for (name, moves) in [("its guest kept", false), ("each replayed", true)] {
        let [many, few] = side_by_side(9, async |which| in_one_cell(&runtime, [200, 20][which], moves).await).await?;
        row(&format!("200 suspensions in one cell, {name}"), many, "20", few);
    }
    let server = Server::start("[tenants.a]\ntoken = 'a'")?;
    let [many, few] = side_by_side(5, async |which| over_http(&server, [200, 20][which])).await?;
    row("200 suspensions in one cell, over HTTP", many, "20", few);
    suspended(&server).await
}

/// The agents' programs, with this process as the client that executes their tools.
async fn round_trips(runtime: &Runtime) -> Result<()> {
    let api = Api::start()?;
    let tools = api.config()?.tools;
    let declare = |tool: &ToolDef| {
        let mut declared = ToolDef::client(&tool.name, Value::None);
        (declared.params, declared.schema, declared.contract) = (tool.params.clone(), None, tool.contract.clone());
        // A client has no version to check.
        if declared.contract.temporal == Temporal::Versioned {
            declared.contract.temporal = Temporal::Current;
        }
        declared
    };
    let state = State::default().with_client_tools(tools.iter().map(declare).collect())?;
    let execute = async |pending: &Pending| {
        let (Some(tool), Value::Dict(args)) = (tools.iter().find(|it| *it.name == pending.tool), &pending.args) else {
            return None;
        };
        let keywords = args.iter().filter_map(|(key, value)| Some((key.as_str()?.into(), value.clone()))).collect();
        let outcome = tool.tool.call(&Call::new(tool.bind(Vec::new(), keywords).ok()?, u64::MAX)).await;
        Some((pending.id.clone(), outcome.map_or_else(Answer::Error, |reply| Answer::Value(reply.value))))
    };
    let count = async |name: &str, mode| {
        let (session, mut trips, mut printed) = (runtime.session_from(state.clone()), 0, Vec::new());
        let mut result = session.run(source(name)?).plm(mode).await?;
        while result.status == Status::Suspended {
            let answers: Option<Vec<_>> = join_all(result.pending.iter().map(execute)).await.into_iter().collect();
            printed.append(&mut result.stdout);
            (result, trips) = (session.resume(answers.context("a call fits no tool")?).plm(mode).await?, trips + 1);
        }
        ensure!(result.status == Status::Ok, "{name}: {:?}", result.error);
        Ok((f64::from(trips), [printed, result.stdout].concat()))
    };
    table(&["program", "round trips in off", "in full"]);
    let mut logs = Vec::new();
    for name in programs()? {
        let ((off, expected), (full, printed)) = (count(&name, Plm::Off).await?, count(&name, Plm::Full).await?);
        ensure!(printed == expected, "{name}: full and off print differently");
        println!("| {name} | {off} | {full} |");
        logs.push((full / off).ln());
    }
    println!("| full / off, geometric mean | | {:.3} |", (logs.iter().sum::<f64>() / logs.len() as f64).exp());
    Ok(())
}

/// Each round computes a little, which a replay does again.
fn looping(count: usize) -> String {
    format!("total = 0\nfor n in range({count}):\n    total += ask() + sum(range(1000))")
}

async fn in_one_cell(runtime: &Runtime, count: usize, moves: bool) -> Result<f64> {
    let (session, began) = (runtime.session(), Instant::now());
    session.declare(vec![ToolDef::client("ask", Value::None)])?;
    let mut result = session.run(looping(count)).await?;
    while let Some(pending) = result.pending.pop() {
        if moves {
            session.restore(State::from_bytes(session.save())?)?;
        }
        result = session.resume([(pending.id, Answer::Value(1.into()))]).await?;
    }
    ensure!(result.status == Status::Ok && result.calls.len() == count);
    Ok(elapsed_ms(began))
}

/// Gives the session's path, and its first result.
fn suspend(client: Client, code: &str) -> Result<(Client, String, serde_json::Value)> {
    let (client, session) = post(client, "/v1/sessions", r#"{"tools": [{"name": "ask"}]}"#)?;
    let path = format!("/v1/sessions/{}", session["id"].as_str().context("no id")?);
    let (client, result) = post(client, &format!("{path}/runs"), &serde_json::json!({ "code": code }).to_string())?;
    ensure!(result["status"] == "suspended");
    Ok((client, path, result))
}

fn over_http(server: &Server, count: usize) -> Result<f64> {
    let began = Instant::now();
    let (mut client, path, mut result) = suspend(Client::connect(server.address), &looping(count))?;
    while let Some(id) = result["pending"][0]["id"].as_str() {
        (client, result) =
            post(client, &format!("{path}/resume"), &format!(r#"{{"answers": {{"{id}": {{"value": 1}}}}}}"#))?;
    }
    Ok(elapsed_ms(began))
}

async fn suspended(server: &Server) -> Result<()> {
    let (process, mut client) = (server.process.id().to_string(), Client::connect(server.address));
    let guests = async |mut client: Client| {
        // A guest is kept for three seconds.
        tokio::time::sleep(Duration::from_secs(4)).await;
        client = client.request("GET /metrics", &[], "");
        let metrics = client.reply().body;
        let guests = metrics.lines().find_map(|line| line.strip_prefix("pysolate_guests ")).context("no count")?;
        anyhow::Ok(format!("{guests} guests, {:.0} MiB", process_mib(&process, "smaps_rollup", &["Pss"])?))
    };
    let before = guests(Client::connect(server.address)).await?;
    for _ in 0..SUSPENDED {
        client = suspend(client, "ask()")?.0;
    }
    println!("| the service with {SUSPENDED} suspended cells | {} | with none: {before} | |", guests(client).await?);
    Ok(())
}
