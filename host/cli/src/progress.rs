//! Shows that the guest is being compiled, on a terminal only: otherwise standard error is the program's alone.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// Counts the seconds until it is dropped, and then clears its line.
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    pub fn show() -> Self {
        Self(io::stderr().is_terminal().then(|| {
            let (stop, stopped) = mpsc::channel();
            let counter = thread::spawn(move || {
                let began = Instant::now();
                loop {
                    let seconds = began.elapsed().as_secs();
                    let _ = write!(io::stderr(), "\rCompiling the Python guest, once for this machine: {seconds} s");
                    if stopped.recv_timeout(Duration::from_millis(250)) != Err(RecvTimeoutError::Timeout) {
                        break;
                    }
                }
                let _ = write!(io::stderr(), "\r\x1b[K");
            });
            (stop, counter)
        }))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, counter)) = self.0.take() {
            drop(stop);
            let _ = counter.join();
        }
    }
}
