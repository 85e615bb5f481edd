//! The `run` command.

use std::io;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use futures::Stream;
use pysolate::{Mount, Run, RunResult, Runtime, Status};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{SignalKind, signal};

use crate::arguments::RunArguments;
use crate::sheet::Sheet;
use crate::streams::Streams;
use crate::{complain, print, setup};

/// The source so far, for the timeline.
type Received = Arc<Mutex<Vec<u8>>>;

/// The exit status of a program that succeeded but whose output was lost, as in CPython.
const OUTPUT_LOST: u8 = 120;

/// The number of the signal that cancelled the run.
static SIGNAL: AtomicU8 = AtomicU8::new(0);

pub fn run(arguments: RunArguments) -> Result<u8> {
    // A replay has no authority, so it needs neither the configuration's secrets nor its folders.
    let replay = arguments.replay.as_deref().map(setup::recording).transpose()?;
    let mut config = setup::config(arguments.config.as_deref().filter(|_| replay.is_none()))?;
    arguments.limits.apply(&mut config.limits);
    for mount in arguments.mount.iter().filter(|_| replay.is_none()) {
        let mount = Mount::open(&mount.host, &mount.guest, mount.access).context("--mount")?;
        config.mounts.push(mount);
    }
    if arguments.commit && config.mounts.iter().all(|mount| mount.access() != pysolate::Access::Overlay) {
        anyhow::bail!("--commit: no mount is an overlay; add one, as in --mount data:/workspace:overlay");
    }
    let streamed = setup::is_stdin(&arguments.file);
    let source = if streamed { Vec::new() } else { setup::source(&arguments.file, &config.limits)? };
    // These are opened first, so that a wrong path is found before the program has had its effects.
    let sheets =
        [("--report", &arguments.report), ("--timeline", &arguments.timeline), ("--record", &arguments.record)];
    let read: Vec<_> = arguments.config.iter().chain(&arguments.replay).chain([&arguments.file]).collect();
    let [report, timeline, record] = Sheet::open_all(sheets, &read)?;

    let runtime = Runtime::new(&setup::engine()?, config)?;
    let name = if streamed { "<stdin>".into() } else { arguments.file.to_string_lossy() };
    let received = Received::new(source.clone().into());
    let run =
        if streamed { runtime.stream(chunks(received.clone())) } else { runtime.run(source).stdin(tokio::io::stdin()) };
    let mut run = run
        .filename(&*name)
        .args(&arguments.args)
        .plm(arguments.plm.into())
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
    let streams = Streams::default();
    if !arguments.json {
        run = run.stdout(streams.stdout()).stderr(streams.stderr());
    }
    let mut result = finish(run).inspect_err(|_| streams.end_line())?;
    // The process is about to end, which frees the guest's code faster than unloading it would.
    std::mem::forget(runtime);
    if let (Status::Cancelled, signal @ 1..) = (result.status, SIGNAL.load(Ordering::Relaxed)) {
        result.exit_code = 128 + signal;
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
    } else if let Some(limit) = &result.limit {
        remark(&limit.message);
    } else if let Some(error) = result.error.as_ref().filter(|error| !error.reported) {
        remark(&format!("{}: {}", error.kind, error.message));
    }
    if let Some(cause) = lost {
        remark(&format!("some of the program's output could not be written: {cause}"));
    }
    if let Some(report) = report {
        report.fill(object()?)?;
    }
    if let Some(timeline) = timeline {
        timeline.fill(result.timeline(&name, &received.lock().unwrap_or_else(PoisonError::into_inner)))?;
    }
    if let Some(record) = record {
        record.fill(result.recording().context("--record")?.to_bytes())?;
    }
    Ok(result.exit_code)
}

/// Runs to the end, or to Ctrl-C or SIGTERM.
fn finish(run: Run) -> Result<RunResult> {
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = executor.block_on(async {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let cancelled = async move {
            let kind = tokio::select! {
                _ = interrupt.recv() => SignalKind::interrupt(),
                _ = terminate.recv() => SignalKind::terminate(),
            };
            SIGNAL.store(kind.as_raw_value() as u8, Ordering::Relaxed);
        };
        Ok(run.cancel_on(cancelled).await?)
    });
    // A read of standard input may never return.
    executor.shutdown_background();
    result
}

fn chunks(received: Received) -> impl Stream<Item = io::Result<Vec<u8>>> {
    futures::stream::try_unfold((tokio::io::stdin(), received), |(mut stdin, received)| async move {
        let mut chunk = Vec::with_capacity(64 << 10);
        stdin.read_buf(&mut chunk).await?;
        received.lock().unwrap_or_else(PoisonError::into_inner).extend_from_slice(&chunk);
        Ok((!chunk.is_empty()).then_some((chunk, (stdin, received))))
    })
}
