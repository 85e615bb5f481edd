//! Records a run, or replays one.

mod file;
mod replay;

use std::sync::Arc;
use std::time::Duration;

use pysolate_contract::Limits;
use pysolate_recording::{End, Start, ToolSignature};

pub use self::file::Recording;
use self::replay::Replay;
use crate::context::{Context, Launch};
use crate::error::Error;
use crate::extension::{Attached, Extension};
use crate::journal::{self, Mode, Tape};
use crate::result::{RunResult, Status};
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
        self
    }

    /// Repeats a recorded run, with the recording in place of tools, files, input, clocks and randomness.
    /// The first thing that the program does differently ends the run with [`Error::Mismatch`].
    pub fn replay(mut self, recording: Recording) -> Self {
        self.request(|request: &mut Request| request.replay = Some(recording));
        self
    }
}

pub(crate) fn attach(run: &mut Run) -> Attached {
    let Some(Request { record, replay }) = run.take_request() else { return Ok(None) };
    (run.options.capture, run.options.playback.observed) = (true, true);
    let replay = replay.map(|recording| Replay::set_up(recording, run)).transpose()?;
    let new = || replay.as_ref().map_or_else(|| Tape::new(Arc::default(), Mode::Record), |replay| replay.tape.clone());
    Ok(Some(Box::new(Recorder { tape: journal::request(run, new), record, replay })))
}

struct Recorder {
    tape: Arc<Tape>,
    record: bool,
    replay: Option<Replay>,
}

#[async_trait::async_trait]
impl Extension for Recorder {
    async fn sealed(&self, _: &Context, launch: &mut Launch) {
        self.replay.iter().for_each(|replay| replay.launch_as_recorded(launch));
    }

    fn report(&self, run: &Context, result: &mut RunResult) -> Result<(), Error> {
        let Some((launch, _)) = run.launched.get() else { return Ok(()) };
        self.replay.iter().try_for_each(|replay| replay.conclude(result, &launch.program.source))?;
        if self.record {
            let journal = std::mem::take(&mut *self.tape.journal());
            result.attachment = Some(Arc::new(Recording { start: start(run, launch), journal, end: end(result) }));
        }
        Ok(())
    }
}

fn start(run: &Context, Launch { program, package, sinks, .. }: &Launch) -> Start {
    let Limits { memory, calls, arguments, result, .. } = run.options.limits;
    Start {
        package: package.map(|package| package.name().into()),
        source: program.source.to_vec(),
        filename: program.filename.clone(),
        args: run.options.args.clone(),
        directory: program.directory.clone(),
        inputs: program.inputs.to_vec(),
        sinks: sinks.clone(),
        tools: run.tools().iter().map(ToolSignature::of).collect(),
        memory,
        calls,
        arguments,
        result,
    }
}

fn end(result: &RunResult) -> End {
    End {
        stopped: result.is_stopped(),
        cancelled: result.status == Status::Cancelled,
        exit_code: result.exit_code,
        stdout: result.stdout.clone(),
        stderr: result.stderr.clone(),
        value: result.value.encode().unwrap_or_default(),
        limit: result.limit.as_ref().map(|limit| (limit.name.to_owned(), limit.message.clone())),
        elapsed: Duration::from_secs_f64(result.elapsed_ms / 1000.0),
    }
}
