//! Records a run, or replays one.

mod describe;
mod file;
mod replay;

use std::sync::Arc;

use parking_lot::Mutex;
use pysolate_sandbox::Stream;

use self::describe::end;
pub(crate) use self::describe::start;
pub use self::file::Recording;
use self::replay::Replay;
use crate::context::{Context, Launch};
use crate::error::Error;
use crate::extension::{Attached, Extension};
use crate::journal::{self, Mode, Tape};
use crate::result::RunResult;
use crate::run::Run;

#[derive(Default)]
struct Request {
    record: bool,
    replay: Option<Recording>,
}

impl Run {
    /// Keeps all that reaches the program, for [`RunResult::recording`].
    pub fn record(mut self) -> Self {
        self.request(|request: &mut Request| request.record = true);
        self.options.playback.observed = true;
        self
    }

    /// Repeats a recorded run, with the recording in place of tools, files, input, clocks and randomness.
    /// The first thing that the program does differently ends the run with [`Error::Mismatch`].
    pub fn replay(mut self, recording: Recording) -> Self {
        self.request(|request: &mut Request| request.replay = Some(recording));
        self.options.playback.canned = true;
        self
    }
}

pub(crate) fn attach(run: &mut Run) -> Attached {
    let Some(Request { record, replay }) = run.take_request() else { return Ok(None) };
    (run.options.capture, run.options.playback.observed) = (true, true);
    let replay = replay.map(|recording| Replay::set_up(recording, run)).transpose()?;
    let new = || replay.as_ref().map_or_else(|| Tape::new(Arc::default(), Mode::Record), |replay| replay.tape.clone());
    Ok(Some(Box::new(Recorder { tape: journal::request(run, new), record, replay, output: Mutex::default() })))
}

struct Recorder {
    tape: Arc<Tape>,
    record: bool,
    replay: Option<Replay>,
    /// What a resumed cell has printed again, and its result therefore lacks.
    output: Mutex<[Vec<u8>; 2]>,
}

#[async_trait::async_trait]
impl Extension for Recorder {
    async fn sealed(&self, _: &Context, launch: &mut Launch) {
        self.replay.iter().for_each(|replay| replay.launch_as_recorded(launch));
    }

    fn wrote(&self, _: &Context, stream: Stream, bytes: &[u8]) {
        if self.tape.is_catching_up() {
            self.output.lock()[stream as usize].extend_from_slice(bytes);
        }
    }

    fn report(&self, run: &Context, result: &mut RunResult) -> Result<(), Error> {
        let Some((launch, _)) = run.launched.get() else { return Ok(()) };
        self.replay.iter().try_for_each(|replay| replay.conclude(result, &launch.program.source))?;
        if self.record {
            let (mut start, journal) = (start(run, launch, true), &mut *self.tape.journal());
            // A session's history needs it too.
            let journal = if start.cell.is_some() { journal.clone() } else { std::mem::take(journal) };
            if let Some((recorded, cell)) = start.cell.as_mut().zip(run.options.cell.as_ref()) {
                recorded.state = cell.state.to_bytes();
            }
            result.attachments.push(Arc::new(Recording { start, journal, end: end(result, &self.output.lock()) }));
        }
        Ok(())
    }
}
