//! A loop of calls to a real MCP server.

use anyhow::Result;
use pysolate::Engine;

pub async fn run(_engine: &Engine) -> Result<()> {
    Ok(())
}
