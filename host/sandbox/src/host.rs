//! The two traits through which a guest calls out.

use std::task::Poll;
use std::time::Duration;

use async_trait::async_trait;
use pysolate_abi::{ToolId, Value};
use pysolate_contract::{Arguments, Failure};

use crate::bindings::pysolate::guest::arrays::Occurrence;
use crate::stop::Stop;

/// A call's encoded result, or else what [`encode_failure`] gave.
pub type Outcome = Result<Vec<u8>, Vec<u8>>;

/// Fills a place with an array's items, and says whether that was of their size.
pub type Body = Box<dyn FnOnce(&mut [u8]) -> bool + Send>;

/// Where a guest prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are the usual two")]
pub enum Stream {
    Stdout,
    Stderr,
}

/// How a guest has come to a call that it only asks about.
#[derive(Clone, Copy, Debug)]
pub struct Footing {
    /// The program makes the call, unless it fails first.
    pub sure: bool,
    /// A loop has ignored a way out.
    pub past_exit: bool,
    /// The loop tests for a short page.
    pub stops_at_short: bool,
}

/// What a guest can ask for. The defaults grant nothing, and drop its output. `wit/guest.wit` describes each request.
#[async_trait]
pub trait Host: Send + Sync {
    /// Makes a call, and gives a handle for it or an encoded failure.
    async fn linearize(&self, _tool: ToolId, _args: Arguments, _line: u32) -> Result<Result<u64, Vec<u8>>, Stop> {
        Ok(Err(encode_failure(Failure::definite("only a run's real guest can call a tool"))))
    }

    /// Waits for a call's outcome.
    async fn materialize(&self, _handle: u64) -> Result<Outcome, Stop> {
        Ok(Err(encode_failure(Failure::definite("only a run's real guest can call a tool"))))
    }

    /// Waits for the first of several calls, and gives its position.
    async fn await_any(&self, _handles: &[u64], _timeout: Option<Duration>) -> Result<Option<u32>, Stop> {
        Ok(None)
    }

    /// The outcome that a call would have, if that is known. It makes no call.
    fn ask(&self, _tool: ToolId, _args: Arguments, _line: u32, _footing: Footing) -> Result<Option<Outcome>, Stop> {
        Ok(None)
    }

    /// Whether that call's listing is expected to go so far.
    fn expects(&self) -> Option<bool> {
        None
    }

    /// The guest has come to a call whose arguments it knows only in part.
    fn reach(&self, _tool: ToolId, _args: Option<Arguments>, _line: u32) -> Result<(), Stop> {
        Ok(())
    }

    /// The guest has skipped code that may make a call.
    fn miss(&self, _tool: ToolId) {}

    /// How many calls lie behind, and what an earlier guest left.
    fn bookmark(&self) -> (u32, Option<Vec<u8>>) {
        (0, None)
    }

    /// Keeps something for the next guest.
    fn leave_bookmark(&self, _mark: Vec<u8>) {}

    /// The guest has left out the calls before this one.
    fn jump(&self, _calls: u32) {}

    /// The token for an array that has been read ahead.
    async fn offer(&self, _line: u32, _path: &str) -> Option<u64> {
        None
    }

    /// Takes such an array.
    async fn claim(&self, _token: u64, _occurrence: &Occurrence) -> Option<Body> {
        None
    }

    /// How many bytes may be written now, unless the stream is closed.
    fn room(&self, _stream: Stream) -> Option<usize> {
        Some(usize::MAX)
    }

    /// Waits until there is room.
    async fn await_room(&self) {}

    /// Takes output.
    fn write(&self, _stream: Stream, _bytes: &[u8]) -> Result<(), Stop> {
        Ok(())
    }

    /// Takes an encoded MIME bundle, and says whether it was one.
    fn display(&self, _bundle: &[u8]) -> Result<bool, Stop> {
        Ok(true)
    }

    /// The guest has woken from a sleep.
    fn slept(&self) {}

    /// The guest has changed a real file.
    fn wrote_file(&self) {}
}

/// A clock that a guest can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are the usual three")]
pub enum Clock {
    Wall,
    Monotonic,
    Processor,
}

/// Sees, and may replace, all that differs between two runs of one program with the same tool results.
/// In each method, `live` is what the guest would get without it.
pub trait Environment: Send + Sync {
    /// A reading in nanoseconds.
    fn clock(&self, clock: Clock, live: u64) -> Result<u64, Stop>;

    /// Whether a sleep ends at once. `wake` gives its end from the present reading of the monotonic clock.
    fn skips_sleep(&self, wake: &dyn Fn(u64) -> u64) -> bool;

    /// Random bytes.
    fn random(&self, live: Vec<u8>) -> Result<Vec<u8>, Stop>;

    /// The next piece of standard input, which is empty at its end.
    fn input(&self, live: &mut dyn FnMut() -> Poll<Vec<u8>>) -> Poll<Vec<u8>>;

    /// The answer to a wait for `count` calls, if it is not to be [`Host::await_any`]'s.
    fn wake(&self, count: usize, timeout: Option<Duration>) -> Option<Result<Option<u32>, Stop>>;

    /// The answer that [`Host::await_any`] gave.
    fn woke(&self, first: Option<u32>);

    /// Whether file operations go through [`Self::file`].
    fn watches_files(&self) -> bool;

    /// The encoded answer to a file operation, which is named by a verb and a path.
    fn file(&self, request: String, live: &mut dyn FnMut() -> Vec<u8>) -> Result<Vec<u8>, Stop>;

    /// Whether the program has its own module of a standard one's name.
    fn has_module(&self, name: &str, live: &dyn Fn() -> bool) -> bool;
}

/// What ends the program, in the place of a failure.
pub fn encode_final(value: Value) -> Vec<u8> {
    Value::List(vec!["".into(), value, "final".into()]).encode_nested(1).unwrap_or_default()
}

/// What the guest makes a `ToolError` from.
pub fn encode_failure(Failure { message, detail, kind, .. }: Failure) -> Vec<u8> {
    let encode = |detail| Value::List(vec![(*message).into(), detail, kind.name().into()]).encode();
    encode(detail).or_else(|_| encode(Value::None)).unwrap_or_default()
}
