//! A loop of calls to a real MCP server: the example's, on the official SDK, which takes 100 ms for each.

use anyhow::{Context, Result, ensure};
use pysolate::{Config, Engine, Plm, Runtime};

use crate::measure::{side_by_side, table, timed};
use crate::peers::python;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/mcp/tools.toml");
const SOURCE: &str = include_str!("programs/mcp.py");

pub async fn run(engine: &Engine) -> Result<()> {
    let path = python().parent().and_then(|folder| folder.to_str()).context("the peers' folder is not UTF-8")?;
    let env = |name: &str| (name == "PATH").then(|| path.to_owned());
    let config = Config::parse(&std::fs::read_to_string(FILE)?, FILE, env)?.connect().await?;
    let servers = config.servers.clone();
    let runtime = Runtime::new(engine, config)?;

    let [off, full, one] = side_by_side(15, async |which| {
        let (mode, source, calls) =
            [(Plm::Off, SOURCE, 8), (Plm::Full, SOURCE, 8), (Plm::Off, "shop.price('a')", 1)][which];
        let (result, ms) = timed(runtime.run(source).plm(mode)).await?;
        ensure!(result.calls.len() == calls && result.physical.len() == calls, "the calls differ by mode");
        ensure!(calls == 1 || result.stdout == b"2160\n", "the output differs by mode");
        Ok(ms)
    })
    .await?;
    servers.close().await;
    table(&["program", "`--plm off`", "`--plm full`", "faster by", "one call alone"]);
    println!("| eight calls in a loop, over stdio | {off:.0} ms | {full:.0} ms | {:.1}x | {one:.0} ms |", off / full);
    Ok(())
}
