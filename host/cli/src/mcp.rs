//! The `mcp` command.

use anyhow::{Result, bail};
use clap::Args;

#[derive(Args)]
pub struct Arguments {}

pub fn run(_arguments: Arguments) -> Result<u8> {
    bail!("not available")
}
