//! The `serve` command: the HTTP service, steered by signals.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use pysolate_service::Bound;
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};

use crate::arguments::Mode;
use crate::load;
use crate::process::{block_on, print, release_free_memory};

#[derive(Args)]
pub struct Arguments {
    /// Tenants, tools, mounts and limits; SIGHUP reads it again [default: none]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// HOST:PORT, or a port on loopback; 0 takes a free one. Only loopback is allowed without tenants
    #[arg(long, value_name = "ADDR", value_parser = parse_address, default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    #[command(flatten)]
    mode: Mode,
}

pub fn run(arguments: Arguments) -> Result<()> {
    pysolate::allow_blocking_in_place();
    block_on(Builder::new_multi_thread(), serve(arguments))
}

async fn serve(arguments: Arguments) -> Result<()> {
    // A hangup during start-up must not end the process. It is acted on afterwards.
    let mut hangup = signal(SignalKind::hangup())?;
    let bound = Bound::new(arguments.config, arguments.listen).await?;
    let engine = load::engine_for(bound.guests())?;
    let mut service = bound.start(engine, arguments.mode.plm).await?;

    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut told_to_stop = async || {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    release_free_memory();
    print(format!("listening on http://{}\n", service.address()).as_bytes())?;
    let reloading = async {
        while hangup.recv().await.is_some() {
            service.reload().await;
            release_free_memory();
        }
    };
    tokio::select! {
        () = reloading => {}
        () = told_to_stop() => {}
    }
    service.drain(told_to_stop()).await;
    Ok(())
}

fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let text = text.trim();
    let text = text.strip_prefix("http://").unwrap_or(text).trim_end_matches('/');
    if let Ok(port) = text.strip_prefix(':').unwrap_or(text).parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let fix = "write one like 127.0.0.1:8080 or [::1]:8080";
    let addresses = text.to_socket_addrs().map_err(|error| format!("{error}; {fix}"))?;
    // Every client can reach `localhost` by IPv4.
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| format!("the name has no address; {fix}"))
}
