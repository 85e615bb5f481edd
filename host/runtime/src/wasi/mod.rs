//! The WASI that a guest gets: clocks, randomness, its own streams and files, and no network or environment.

mod extras;
mod files;
mod filesystem;
mod input;
mod output;
mod taped;
mod translate;

use std::sync::Arc;

use pysolate_vfs::Mount;
use wasmtime::component::Linker;
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder};

pub(crate) use self::files::{Files, MAX_OPEN_FILES, quota};
pub(crate) use self::input::Reader;
pub(crate) use self::output::{Audience, Output, Writer};
use crate::guest::HostState;
use crate::journal::Tape;

/// The most random bytes that one call gives. libc asks for at most 256.
const MAX_RANDOM_BYTES: u64 = 1 << 20;

pub(crate) fn add_to_linker(linker: &mut Linker<HostState>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    taped::add_to_linker(linker.allow_shadowing(true))?;
    filesystem::add_to_linker(linker)
}

pub(crate) fn context(stdin: Option<Reader>, output: &Arc<Output>, tape: Option<&Arc<Tape>>) -> WasiCtx {
    let mut builder = WasiCtxBuilder::new();
    builder.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(MAX_RANDOM_BYTES);
    builder.stdout(output.channel(0)).stderr(output.channel(1));
    let stdin = match tape.cloned() {
        Some(tape) => {
            Some(Box::pin(taped::TapedReader { tape, live: stdin.unwrap_or_else(|| Box::pin(tokio::io::empty())) })
                as Reader)
        }
        None => stdin,
    };
    if let Some(reader) = stdin {
        builder.stdin(input::Input::new(reader));
    }
    builder.build()
}

pub(crate) fn working_directory(mounts: &[Mount]) -> &'static str {
    if mounts.iter().any(|mount| mount.guest_path() == "/workspace") { "/workspace" } else { "/tmp" }
}
