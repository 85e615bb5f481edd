//! The `setup` command.

use anyhow::Result;
use clap::Args;

#[derive(Args)]
pub struct Arguments {}

pub fn run(_arguments: Arguments) -> Result<()> {
    crate::setup::engine().map(drop)
}
