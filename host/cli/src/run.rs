//! The `run` command.

use std::io;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};
use futures::Stream;
use parking_lot::Mutex;
use pysolate::{Access, Config, Limits, Recording, RunResult, Runtime, Status};
use tokio::io::AsyncReadExt;
use tokio::runtime::Builder;

use crate::arguments::{RunArguments, limit_flag};
use crate::load;
use crate::output_file::OutputFile;
use crate::process::{NOT_RUN, block_on, complain, print, stop_signal};
use crate::session_file::SessionFile;
use crate::streams::Streams;

/// The source so far, for the timeline.
type Received = Arc<Mutex<Vec<u8>>>;

/// The exit status of a program that succeeded but whose output was lost, as in CPython.
const OUTPUT_LOST: u8 = 120;

pub fn run(arguments: &RunArguments) -> Result<u8> {
    // A replay has no authority, so it needs neither the configuration's secrets nor its folders.
    let replay = arguments.replay.as_deref().map(load::recording).transpose()?;
    let config = with_flags(load::config(arguments.grants.config.as_deref().filter(|_| replay.is_none()))?, arguments)?;
    let job = Job::open(arguments, &config.limits)?;
    let runtime = Runtime::new(&load::engine()?, config)?;
    let status = block_on(Builder::new_current_thread(), async { job.run(&runtime, replay, stop_signal()?).await });
    // The process is about to end, which frees the guest's code faster than unloading it would.
    std::mem::forget(runtime);
    status
}

/// Adds the command line's limits and mounts.
pub fn with_flags(mut config: Config, arguments: &RunArguments) -> Result<Config> {
    arguments.limits.apply(&mut config.limits);
    if arguments.replay.is_none() {
        arguments.grants.add_mounts(&mut config)?;
    }
    ensure!(
        !arguments.commit || config.mounts.iter().any(|mount| mount.access() == Access::Overlay),
        "--commit: no mount is an overlay; add one, as in --mount data:/workspace:overlay"
    );
    Ok(config)
}

/// A program, and the files that its run will write.
pub struct Job<'a> {
    arguments: &'a RunArguments,
    /// Absent if it comes from standard input.
    source: Option<Vec<u8>>,
    files: [Option<OutputFile<'a>>; 3],
    session: Option<SessionFile>,
}

impl<'a> Job<'a> {
    /// The files are opened first, so that a wrong path is found before the program has had its effects.
    pub fn open(arguments: &'a RunArguments, limits: &Limits) -> Result<Self> {
        let source = (!load::is_stdin(&arguments.file)).then(|| load::source(&arguments.file, limits)).transpose()?;
        let files =
            [("--report", &arguments.report), ("--timeline", &arguments.timeline), ("--record", &arguments.record)];
        let session = arguments.session.as_deref().map(|path| SessionFile::open(path, limits)).transpose()?;
        let given = [&arguments.grants.config, &arguments.replay, &arguments.session];
        let read: Vec<_> = given.into_iter().flatten().chain([&arguments.file]).collect();
        Ok(Self { arguments, source, files: OutputFile::open_all(files, &read)?, session })
    }

    /// Runs the program to its end and reports on it. If `stop` completes first, it gives the exit status.
    pub async fn run(
        self,
        runtime: &Runtime,
        replay: Option<Recording>,
        stop: impl Future<Output = u8> + Send + 'static,
    ) -> Result<u8> {
        let Self { arguments, source, files: [report, timeline, record], mut session } = self;
        let name = if source.is_some() { arguments.file.to_string_lossy() } else { "<stdin>".into() };
        let received = Received::new(source.clone().unwrap_or_default().into());
        let run = match source {
            Some(source) => runtime.run(source).stdin(tokio::io::stdin()),
            None => runtime.stream(chunks(received.clone())),
        };
        let mut run = run
            .filename(&*name)
            .args(&arguments.args)
            .plm(arguments.grants.mode.plm)
            .limit_names(limit_flag)
            .capture(arguments.json || report.is_some());
        if let Some(inputs) = &arguments.input {
            run = run.inputs(inputs.clone());
        }
        if arguments.commit {
            run = run.commit_overlays();
        }
        if record.is_some() {
            run = run.record();
        }
        if let Some(recording) = replay {
            run = run.replay(recording);
        }
        if let Some(session) = &session {
            run = run.after(session.state.clone());
        }
        let streams = Streams::default();
        if !arguments.json {
            run = run.stdout(streams.stdout()).stderr(streams.stderr());
        }
        let stopped = Arc::new(OnceLock::new());
        let note = stopped.clone();
        let run = run.cancel_on(async move { _ = note.set(stop.await) });
        let mut result = run.await.inspect_err(|_| streams.end_line()).map_err(with_fix)?;
        session.iter_mut().for_each(|session| session.keep(&mut result));
        if let (Status::Cancelled, Some(status)) = (result.status, stopped.get()) {
            result.exit_code = *status;
        }
        let lost = streams.lost();
        if lost.is_some() && result.exit_code == 0 {
            result.exit_code = OUTPUT_LOST;
        }
        let remark = |message: &str| {
            streams.end_line();
            complain(message);
        };

        let object = || serde_json::to_string(&result).map(|json| json + "\n");
        if arguments.json {
            print(object()?.as_bytes())?;
        } else {
            untold(&result, session.is_some()).for_each(|message| remark(&message));
        }
        if let Some(cause) = lost {
            remark(&format!("some of the program's output could not be written: {cause}"));
        }
        if arguments.watch {
            streams.end_line();
        }
        // One file that cannot be written does not cost the others.
        let source = received.lock();
        let filled = [
            report.map(|file| file.fill(object()?)),
            timeline.map(|file| file.fill(result.timeline(&name, &source))),
            record.map(|file| file.fill(result.recording().context("--record")?.to_bytes())),
        ];
        let failures: Vec<_> = filled.into_iter().flatten().filter_map(Result::err).collect();
        failures.iter().for_each(|error| remark(&format!("{error:#}")));
        Ok(if failures.is_empty() { result.exit_code } else { NOT_RUN })
    }
}

/// What went wrong that the program's own output does not show.
pub fn untold(result: &RunResult, is_cell: bool) -> impl Iterator<Item = String> {
    let error = result.error.as_ref().filter(|error| !error.reported).map(|it| format!("{}: {}", it.kind, it.message));
    let undone = (is_cell && !result.kept).then(|| "the session is as it was before this cell".into());
    result.limit.as_ref().map(|limit| limit.message.clone()).or(error).into_iter().chain(undone)
}

pub fn with_fix(error: pysolate::Error) -> anyhow::Error {
    match error {
        pysolate::Error::NotSetUp(package) => anyhow!("{error}, with `pysolate-wasm setup {package}`"),
        _ => error.into(),
    }
}

fn chunks(received: Received) -> impl Stream<Item = io::Result<Vec<u8>>> {
    futures::stream::try_unfold((tokio::io::stdin(), received), |(mut stdin, received)| async move {
        let mut chunk = Vec::with_capacity(64 << 10);
        stdin.read_buf(&mut chunk).await?;
        received.lock().extend_from_slice(&chunk);
        Ok((!chunk.is_empty()).then_some((chunk, (stdin, received))))
    })
}
