//! The process's executor, signals and own messages.

use std::borrow::BorrowMut;
use std::io::{self, Write};

use anyhow::{Context, Result};
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};

/// The exit status when Pysolate itself could not run the program.
pub const NOT_RUN: u8 = 125;

/// Drives `work`, and then drops every task, which cancels its tool calls.
pub fn block_on<T>(mut executor: impl BorrowMut<Builder>, work: impl Future<Output = Result<T>>) -> Result<T> {
    let executor = executor.borrow_mut().enable_all().build()?;
    let outcome = executor.block_on(work);
    // A read of standard input may never return, and the compiler may go on for long.
    executor.shutdown_background();
    outcome
}

/// Completes at Ctrl-C or SIGTERM, with the exit status that a shell would give.
pub fn stop_signal() -> Result<impl Future<Output = u8> + Send + 'static> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        let kind = tokio::select! {
            _ = interrupt.recv() => SignalKind::interrupt(),
            _ = terminate.recv() => SignalKind::terminate(),
        };
        128 + kind.as_raw_value() as u8
    })
}

/// Makes a write past `ulimit -f` fail, as in CPython. By default it would kill the process.
pub fn survive_file_size_limit() {
    // Unlike ignoring the signal, a handler is not passed on to the programs that this one starts.
    extern "C" fn nothing(_: libc::c_int) {}
    // SAFETY: a handler that does nothing is safe at any point.
    unsafe { libc::signal(libc::SIGXFSZ, nothing as extern "C" fn(libc::c_int) as libc::sighandler_t) };
}

/// Writes to standard output. A reader that has gone away is no fault.
pub fn print(text: &[u8]) -> Result<()> {
    let mut stdout = io::stdout();
    match stdout.write_all(text).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to standard output"),
    }
}

pub fn complain(message: impl std::fmt::Display) {
    // There is nowhere left to report a failure to write this.
    let _ = writeln!(io::stderr(), "pysolate-wasm: {message}");
}

/// Gives the system back what the allocator has kept, as of a configuration that has been replaced.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes the allocator's own locks, and touches no live allocation.
    unsafe {
        libc::malloc_trim(0);
    }
}
