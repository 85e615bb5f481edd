//! Lets go of the GIL in a way that survives the interpreter's exit.
//!
//! Invariant: once the interpreter is exiting, no other thread asks for the GIL from inside Rust. CPython would end
//! that thread by unwinding it, which aborts the process.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{OnceLock, mpsc};
use std::thread::{self, ThreadId};
use std::time::Duration;

use pyo3::prelude::*;

use crate::error;

/// How long a signal's handler may have to wait.
pub const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// The thread that runs the interpreter's exit.
static EXITING: OnceLock<ThreadId> = OnceLock::new();
/// How many threads are about to take the GIL back.
static RETURNING: AtomicUsize = AtomicUsize::new(0);

/// Does `work` without the GIL. If the interpreter has begun to exit meanwhile, this never returns.
pub fn released<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> T {
    let result = py.detach(|| {
        let result = work();
        RETURNING.fetch_add(1, SeqCst);
        if EXITING.get().is_some_and(|exiting| *exiting != thread::current().id()) {
            RETURNING.fetch_sub(1, SeqCst);
            loop {
                thread::park();
            }
        }
        result
    });
    RETURNING.fetch_sub(1, SeqCst);
    result
}

/// Does slow `work` on another thread, and stops waiting for it at Ctrl-C.
pub fn interruptible<T: Send + 'static>(py: Python<'_>, work: impl FnOnce() -> T + Send + 'static) -> PyResult<T> {
    let (sender, mut receiver) = mpsc::channel();
    thread::Builder::new().name("pysolate-load".into()).stack_size(8 << 20).spawn(move || drop(sender.send(work())))?;
    loop {
        let receiver = &mut receiver;
        match released(py, move || receiver.recv_timeout(SIGNAL_INTERVAL)) {
            Ok(result) => return Ok(result),
            Err(mpsc::RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(mpsc::RecvTimeoutError::Disconnected) => return Err(error("Pysolate crashed while it was loading")),
        }
    }
}

pub fn is_exiting() -> bool {
    EXITING.get().is_some()
}

#[pyfunction]
pub fn before_exit(py: Python<'_>) {
    EXITING.get_or_init(|| thread::current().id());
    py.detach(|| {
        while RETURNING.fetch_add(0, SeqCst) > 0 {
            thread::sleep(Duration::from_millis(1));
        }
    });
}

/// The threads that were counted are not in the child.
#[pyfunction]
pub fn after_fork() {
    RETURNING.store(0, SeqCst);
}
