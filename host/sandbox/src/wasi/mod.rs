//! The WASI that a guest gets: clocks, randomness, its own streams and files, and no network or variables.

mod ambient;
mod filesystem;
mod input;
mod output;
mod streams;
mod translate;

use std::sync::Arc;

use wasmtime::component::Linker;
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder};

use self::input::Input;
pub use self::input::Reader;
use self::output::Output;
pub(crate) use self::translate::identity;
use crate::host::{Environment, Host, Stream};
use crate::state::State;

/// The most random bytes that one call gives. libc asks for at most 256.
const MAX_RANDOM_BYTES: u64 = 1 << 20;

pub(crate) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    ambient::add_to_linker(linker.allow_shadowing(true))?;
    filesystem::add_to_linker(linker)?;
    linker.allow_shadowing(false);
    Ok(())
}

pub(crate) fn context(
    stdin: Option<Reader>,
    host: &Arc<dyn Host>,
    environment: &Option<Arc<dyn Environment>>,
) -> WasiCtx {
    let mut builder = WasiCtxBuilder::new();
    builder.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(MAX_RANDOM_BYTES);
    builder.stdout(Output(host.clone(), Stream::Stdout)).stderr(Output(host.clone(), Stream::Stderr));
    builder.stdin(Input::new(stdin.unwrap_or_else(|| Box::pin(tokio::io::empty())), environment.clone())).build()
}
