//! `pysolate-wasm`: the command line, as a thin layer over the `pysolate` library.

mod arguments;
mod load;
mod mcp;
mod process;
mod progress;
mod run;
mod serve;
mod setup;
mod sheet;
mod streams;
mod watch;

use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::Parser;
use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::arguments::{Cli, Command};

/// The exit status when Pysolate itself could not run the program.
const NOT_RUN: u8 = 125;

fn main() {
    process::survive_file_size_limit();
    let status = match Cli::try_parse() {
        Ok(cli) => dispatch(cli.command).unwrap_or_else(|error| {
            complain(format_args!("{error:#}"));
            NOT_RUN
        }),
        Err(mut usage) => {
            let running = std::env::args_os().nth(1).is_some_and(|command| command == "run");
            if running && usage.kind() == ErrorKind::UnknownArgument {
                let tip = "the program's own arguments go after '--', as in: run FILE -- ARGS";
                usage.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            }
            let _ = usage.print();
            if usage.use_stderr() { NOT_RUN } else { 0 }
        }
    };
    load::disconnect();
    std::process::exit(status.into());
}

fn dispatch(command: Command) -> Result<u8> {
    match command {
        Command::Run(arguments) if arguments.watch => return watch::run(&arguments),
        Command::Run(arguments) => return run::run(&arguments),
        Command::Explain { file, config } => {
            let config = load::config(config.as_deref())?;
            let source = load::whole_source(&file, &config.limits)?;
            print(pysolate::explain(&config, &source)?.to_string().as_bytes())?;
        }
        Command::Tools { config } => {
            let config = load::config(config.as_deref())?;
            print(pysolate::stubs(&config)?.as_bytes())?;
            for (name, advice) in config.tools.iter().filter_map(|tool| Some((&tool.name, tool.advice.as_ref()?))) {
                complain(format_args!("{name}: {advice}"));
            }
        }
        Command::Setup(arguments) => setup::run(arguments)?,
        Command::Serve(arguments) => serve::run(arguments)?,
        Command::Mcp(arguments) => return mcp::run(arguments),
    }
    Ok(0)
}

/// Writes to standard output. A reader that has gone away is no fault.
fn print(text: &[u8]) -> Result<()> {
    let mut stdout = io::stdout();
    match stdout.write_all(text).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to standard output"),
    }
}

fn complain(message: impl std::fmt::Display) {
    // There is nowhere left to report a failure to write this.
    let _ = writeln!(io::stderr(), "pysolate-wasm: {message}");
}
