//! Pysolate's benchmarks. Each figure is measured beside its baseline, in the same run.
//!
//! `cargo bench --workspace --bench pysolate -- NAME...` runs the named ones, and prints Markdown tables.
//! With no name it runs all but `soak`.

mod agents;
mod analysis;
mod cells;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/service/client.rs"]
mod client;
mod mcp;
mod measure;
mod openapi;
mod overlap;
mod overload;
mod packages;
#[path = "../tests/peers/mod.rs"]
mod peers;
mod prepared;
mod scale;
mod service;
mod sessions;
mod simulated;
mod soak;
mod startup;
mod suspension;

use anyhow::Result;
use pysolate::Engine;

fn main() -> Result<()> {
    let names: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wanted = |name: &str| names.is_empty() || names.iter().any(|wanted| wanted == name);
    if names.iter().any(|name| name == "soak") {
        soak::run()?;
    }
    let engine = Engine::new()?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        if wanted("startup") {
            startup::run(&engine).await?;
        }
        if wanted("packages") {
            packages::run(&engine).await?;
        }
        if wanted("overlap") {
            overlap::run(&engine).await?;
        }
        if wanted("agents") {
            agents::run(&engine).await?;
        }
        if wanted("cells") {
            cells::run(&engine).await?;
        }
        if wanted("prepared") {
            prepared::run(&engine).await?;
        }
        if wanted("scale") {
            scale::run().await?;
        }
        if wanted("overload") {
            overload::run(&engine).await?;
        }
        if wanted("mcp") {
            mcp::run(&engine).await?;
        }
        if wanted("openapi") {
            openapi::run()?;
        }
        if wanted("service") {
            service::run(&engine).await?;
        }
        if wanted("sessions") {
            sessions::run(&engine).await?;
        }
        if wanted("suspension") {
            suspension::run(&engine).await?;
        }
        if wanted("analysis") {
            analysis::run(&engine).await?;
        }
        Ok(())
    })
}
