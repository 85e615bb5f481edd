//! The `run` command.

use std::io;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};
use futures::Stream;
use parking_lot::Mutex;
use pysolate::{Access, Config, EffectState, Limits, Pending, PendingKind, Recording, RunResult, Runtime, Status};
use tokio::io::AsyncReadExt;
use tokio::runtime::Builder;

use crate::approval::{self, spell};
use crate::arguments::{RunArguments, limit_flag};
use crate::output_file::OutputFile;
use crate::process::{NOT_RUN, block_on, complain, print, stop_signal};
use crate::session_file::SessionFile;
use crate::streams::Streams;
use crate::{load, outputs};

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
        let is_file = !load::is_stdin(&arguments.file) && arguments.answers.is_none();
        let source = is_file.then(|| load::source(&arguments.file, limits)).transpose()?;
        let files =
            [("--report", &arguments.report), ("--timeline", &arguments.timeline), ("--record", &arguments.record)];
        let session = arguments.session.as_deref().map(|path| SessionFile::open(path, limits)).transpose()?;
        let given = [&arguments.grants.config, &arguments.replay, &arguments.session];
        let read: Vec<_> = given.into_iter().flatten().chain([&arguments.file]).collect();
        arguments.outputs.iter().try_for_each(|folder| outputs::prepare(folder))?;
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
        let name = if load::is_stdin(&arguments.file) { "<stdin>".into() } else { arguments.file.to_string_lossy() };
        let suspended = session.as_ref().and_then(|session| session.state.suspended_source());
        let received = Received::new(
            source.clone().or(suspended.filter(|_| arguments.answers.is_some())).unwrap_or_default().into(),
        );
        let run = match (source, arguments.answers.clone()) {
            (_, Some(answers)) => runtime.resume(answers).stdin(tokio::io::stdin()),
            (Some(source), _) => runtime.run(source).stdin(tokio::io::stdin()),
            _ => runtime.stream(chunks(received.clone())),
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
        if record.is_some() || arguments.advise {
            run = run.record();
        }
        if let Some(recording) = replay {
            run = run.replay(recording);
        }
        if let Some((session, path)) = session.as_mut().zip(arguments.client_tools.as_deref()) {
            let tools = load::client_tools(path)?;
            runtime.tenant().admit_client_tools(&tools)?;
            session.state = session.state.with_client_tools(tools)?;
        }
        match &session {
            Some(session) => run = session.cell(run),
            None if runtime.tenant().broker.tools().needs_approvals() => run = approval::at_the_terminal(run),
            None => {}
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
            outputs::unseen(&result.outputs).filter(|_| arguments.outputs.is_none()).inspect(|it| remark(it));
        }
        if let Some(cause) = lost {
            remark(&format!("some of the program's output could not be written: {cause}"));
        }
        if arguments.watch {
            streams.end_line();
        }
        if arguments.advise {
            streams.end_line();
            match runtime.advise(&result).await {
                Ok(advice) => remark(&format!("advice\n{}", advice.to_string().trim_end())),
                Err(error) => remark(&format!("--advise: {error}")),
            }
        }
        // One file that cannot be written does not cost the others.
        let source = received.lock();
        let filled = [
            report.map(|file| file.fill(object()?)),
            timeline.map(|file| file.fill(result.timeline(&name, &source))),
            arguments.outputs.as_ref().map(|folder| outputs::save(&result.outputs, folder)),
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
    let interrupted = result.interrupted.iter().map(|it| {
        let state = if it.effect == Some(EffectState::Done) { "took effect" } else { "may have taken effect" };
        format!("an earlier cell was cut off and undone, but {} {state}", spell(&it.tool, &it.args))
    });
    let pending = result.pending.iter().map(|Pending { id, kind, tool, args, line, .. }| {
        let (what, answer) = if *kind == PendingKind::Call {
            ("the result", "\"value\": ...")
        } else {
            ("approval", "\"approved\": true")
        };
        format!(
            "line {line} waits for {what} of {}; resume with --answers '{{\"{id}\": {{{answer}}}}}'",
            spell(tool, args)
        )
    });
    interrupted.chain(result.limit.as_ref().map(|limit| limit.message.clone()).or(error)).chain(undone).chain(pending)
}

pub fn with_fix(error: pysolate::Error) -> anyhow::Error {
    match error {
        pysolate::Error::NotSetUp(package) => anyhow!("{error}, with `pysolate-wasm setup {package}`"),
        pysolate::Error::Suspended => anyhow!("{error}, with `pysolate-wasm resume`"),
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
