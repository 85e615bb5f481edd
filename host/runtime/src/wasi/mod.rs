//! The WASI that a guest gets: clocks, randomness, its own streams and files, and no network or environment.

mod files;
mod filesystem;
mod input;
mod output;

use std::sync::Arc;

use pysolate_vfs::Mount;
use wasmtime::component::Linker;
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder};

pub(crate) use self::files::{Files, MAX_OPEN_FILES, quota};
pub(crate) use self::input::Reader;
pub(crate) use self::output::{Output, Writer};
use crate::guest::HostState;

/// The most random bytes that one call gives. libc asks for at most 256.
const MAX_RANDOM_BYTES: u64 = 1 << 20;

pub(crate) fn add_to_linker(linker: &mut Linker<HostState>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    filesystem::add_to_linker(linker.allow_shadowing(true))
}

pub(crate) fn context(stdin: Option<Reader>, output: &Arc<Output>) -> WasiCtx {
    let mut builder = WasiCtxBuilder::new();
    builder.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(MAX_RANDOM_BYTES);
    builder.stdout(output.channel(0)).stderr(output.channel(1));
    if let Some(reader) = stdin {
        builder.stdin(input::Input::new(reader));
    }
    builder.build()
}

pub(crate) fn working_directory(mounts: &[Mount]) -> &'static str {
    if mounts.iter().any(|mount| mount.guest_path() == "/workspace") { "/workspace" } else { "/tmp" }
}
