//! The `run` command.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, ensure};
use futures::Stream;
use pysolate::{Mount, Run, RunResult, Runtime, Status};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{SignalKind, signal};

use crate::arguments::RunArguments;
use crate::streams::Streams;
use crate::{complain, print, setup};

/// The source so far, for the timeline.
type Received = Arc<Mutex<Vec<u8>>>;

/// The exit status of a program that succeeded but whose output was lost, as in CPython.
const OUTPUT_LOST: u8 = 120;

/// The number of the signal that cancelled the run.
static SIGNAL: AtomicU8 = AtomicU8::new(0);

pub fn run(arguments: RunArguments) -> Result<u8> {
    let mut config = setup::config(arguments.config.as_deref())?;
    arguments.limits.apply(&mut config.limits);
    for mount in &arguments.mount {
        let mount = Mount::open(&mount.host, &mount.guest, mount.access).context("--mount")?;
        config.mounts.push(mount);
    }
    let streamed = setup::is_stdin(&arguments.file);
    let source = if streamed { Vec::new() } else { setup::source(&arguments.file, &config.limits)? };
    // These are opened first, so that a wrong path is found before the program has had its effects.
    let report = arguments.report.as_deref().map(|path| Sheet::open("--report", path, &arguments)).transpose()?;
    let timeline = arguments.timeline.as_deref().map(|path| Sheet::open("--timeline", path, &arguments)).transpose()?;
    if let (Some(report), Some(timeline)) = (&report, &timeline) {
        ensure!(
            !is_same_file(report.path, timeline.path),
            "--report and --timeline both name {}; give each its own file",
            report.path.display()
        );
    }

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
    let streams = Streams::default();
    if !arguments.json {
        run = run.stdout(streams.stdout()).stderr(streams.stderr());
    }
    let mut result = finish(run)?;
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
        report.fill(&object()?)?;
    }
    if let Some(timeline) = timeline {
        timeline.fill(&result.timeline(&name, &received.lock().unwrap_or_else(PoisonError::into_inner)))?;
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

fn is_same_file(left: &Path, right: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()));
    identity(left).is_some_and(|left| identity(right) == Some(left))
}

/// A file to write after the run. What it held is kept until then.
struct Sheet<'a> {
    file: File,
    path: &'a Path,
}

impl<'a> Sheet<'a> {
    fn open(flag: &str, path: &'a Path, arguments: &RunArguments) -> Result<Self> {
        ensure!(
            !arguments.config.iter().chain([&arguments.file]).any(|read| is_same_file(read, path)),
            "{flag} {}: that would overwrite the program or its configuration; name another file",
            path.display()
        );
        let file = File::options().write(true).create(true).truncate(false).open(path);
        let mend = "name a file in a folder that exists and is writable";
        Ok(Self { file: file.map_err(|error| anyhow!("{flag} {}: {error}; {mend}", path.display()))?, path })
    }

    fn fill(mut self, text: &str) -> Result<()> {
        let mut write = || {
            if self.file.metadata()?.is_file() {
                self.file.set_len(0)?;
                self.file.rewind()?;
            }
            self.file.write_all(text.as_bytes())
        };
        write().with_context(|| format!("{}: the program ran, but this file could not be written", self.path.display()))
    }
}
