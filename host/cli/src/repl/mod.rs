//! The `repl` command: each entry is a cell of one session.

mod entry;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use pysolate::{Run, RunResult, Runtime};
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};
use tokio::runtime::Builder;

use crate::arguments::{Grants, LimitArguments, limit_flag};
use crate::process::{block_on, complain, stop_signal};
use crate::run::{untold, with_fix};
use crate::session_file::SessionFile;
use crate::streams::Streams;
use crate::{approval, load};

/// The exit status that stands for Ctrl-C, which ends only the cell.
const INTERRUPTED: u8 = 130;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    grants: Grants,
    /// Go on from the session in this file, which is started if need be, and saved after each entry
    #[arg(long, value_name = "PATH")]
    session: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitArguments,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    let mut config = load::config(arguments.grants.config.as_deref())?;
    arguments.limits.apply(&mut config.limits);
    arguments.grants.add_mounts(&mut config)?;
    let mut file = arguments.session.as_deref().map(|path| SessionFile::open(path, &config.limits)).transpose()?;
    let mut state = file.as_ref().map(|file| file.state.clone()).unwrap_or_default();
    let runtime = Runtime::new(&load::engine()?, config)?;
    let mut editor = DefaultEditor::with_config(Config::builder().tab_stop(4).build())?;
    let (is_interactive, mut next) = (io::stdin().is_terminal(), None);

    // The executor has a thread of its own, which sees to tools and signals while the prompt waits.
    block_on(Builder::new_multi_thread().worker_threads(1), async {
        loop {
            let source = match read(&mut editor, is_interactive, &mut next) {
                Ok(source) if source.trim().is_empty() => continue,
                Ok(source) => source,
                Err(ReadlineError::Interrupted) => continue,
                Err(ReadlineError::Eof) => return Ok(0),
                Err(error) => return Err(error.into()),
            };
            editor.add_history_entry(source.trim_end())?;
            let run = runtime.run(source).after(state.clone()).plm(arguments.grants.mode.plm);
            let (mut result, signal) = cell(file.iter().fold(run, |run, file| file.cell(run)), is_interactive).await?;
            file.iter_mut().for_each(|file| file.keep(&mut result));
            state = result.state().cloned().unwrap_or(state);
            untold(&result, true).for_each(complain);
            let is_exit = result.error.as_ref().map_or(result.value == true.into(), |error| error.kind == "SystemExit");
            let has_exited = (is_exit && result.ended_by.is_none()).then_some(result.exit_code);
            if let Some(status) = signal.filter(|status| *status != INTERRUPTED).or(has_exited) {
                return Ok(status);
            }
        }
    })
}

/// Reads one entry. `next` holds a line that was read, and belongs to the entry after.
fn read(editor: &mut DefaultEditor, is_interactive: bool, next: &mut Option<String>) -> rustyline::Result<String> {
    let [first, further] = if is_interactive { [">>> ", "... "] } else { ["", ""] };
    let mut source = next.take().map_or_else(|| editor.readline(first), Ok)? + "\n";
    loop {
        let progress = entry::progress(&source);
        if progress == entry::Progress::Whole {
            return Ok(source);
        }
        match editor.readline(further) {
            Ok(line) if progress == entry::Progress::InBlock && entry::ends_block(&source, &line, is_interactive) => {
                *next = Some(line).filter(|line| !line.trim().is_empty());
                return Ok(source);
            }
            Ok(line) => source += &(line + "\n"),
            Err(ReadlineError::Eof) => return Ok(source),
            Err(error) => return Err(error),
        }
    }
}

/// Runs a cell, and gives the exit status for the signal that stopped it, if one did.
async fn cell(run: Run, has_input: bool) -> Result<(RunResult, Option<u8>)> {
    let (streams, (sender, mut stopped), signal) =
        (Streams::default(), tokio::sync::oneshot::channel(), stop_signal()?);
    let mut run = approval::at_the_terminal(run).approve_in_place().echo().capture(false).limit_names(limit_flag);
    if has_input {
        run = run.stdin(tokio::io::stdin());
    }
    let run = run.stdout(streams.stdout()).stderr(streams.stderr());
    let result = run.cancel_on(async { _ = sender.send(signal.await) }).await;
    streams.end_line();
    Ok((result.map_err(with_fix)?, stopped.try_recv().ok()))
}
