//! Shows that slow work is under way.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// Counts the seconds until it is dropped, and then clears its line. It does so on a terminal only: otherwise
/// standard error is the program's alone.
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

/// Reports the steps of a set-up on standard error. A step's name ends at a colon, and what follows it is a count.
pub struct Steps {
    began: Instant,
    name: String,
    shown: Instant,
}

impl Steps {
    /// How often a count is added to a log. A terminal has it rewritten in place.
    const LOGGED_EVERY: Duration = Duration::from_secs(20);

    pub fn new() -> Self {
        Self { began: Instant::now(), name: String::new(), shown: Instant::now() }
    }

    pub fn show(&mut self, step: &str) {
        let name = step.split(':').next().unwrap_or(step);
        let rewind = match name == self.name {
            true if io::stderr().is_terminal() => "\x1b[A\x1b[K",
            true if self.shown.elapsed() < Self::LOGGED_EVERY => return,
            _ => "",
        };
        (self.name, self.shown) = (name.to_owned(), Instant::now());
        let seconds = self.began.elapsed().as_secs();
        let _ = writeln!(io::stderr(), "{rewind}{:2}:{:02} {step}", seconds / 60, seconds % 60);
    }
}
