//! Makes running guests yield about once a millisecond, so that timers, tools and other runs get their turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

const TICK: Duration = Duration::from_millis(1);
/// Ticking goes on for this many ticks after the last guest, so that a stream of short runs need not wake it.
const LINGER: u32 = 100;

/// The thread ends when this is dropped.
pub(crate) struct Ticker {
    state: Arc<State>,
    thread: Thread,
}

#[derive(Default)]
struct State {
    guests: AtomicUsize,
    used: AtomicBool,
    stopped: AtomicBool,
}

/// Keeps the ticks coming.
pub(crate) struct Ticking<'a>(&'a State);

impl Ticker {
    pub fn start(engine: wasmtime::Engine) -> std::io::Result<Self> {
        let state = Arc::<State>::default();
        let shared = state.clone();
        let thread = thread::Builder::new().name("pysolate-ticker".into()).spawn(move || {
            let mut idle = 0;
            while !shared.stopped.load(SeqCst) {
                idle = if shared.used.swap(false, SeqCst) || shared.guests.load(SeqCst) > 0 { 0 } else { idle + 1 };
                if idle > LINGER {
                    thread::park();
                }
                thread::sleep(TICK);
                engine.increment_epoch();
            }
        })?;
        Ok(Self { state, thread: thread.thread().clone() })
    }

    pub fn hold(&self) -> Ticking<'_> {
        self.state.guests.fetch_add(1, SeqCst);
        self.state.used.store(true, SeqCst);
        self.thread.unpark();
        Ticking(&self.state)
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.guests.fetch_sub(1, SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.state.stopped.store(true, SeqCst);
        self.thread.unpark();
    }
}
