//! `pysolate-wasm`: the command line, as a thin layer over the `pysolate` library.

mod approval;
mod arguments;
mod load;
mod mcp;
mod output_file;
mod outputs;
mod process;
mod progress;
mod repl;
mod resume;
mod run;
mod serve;
mod session_file;
mod setup;
mod streams;
mod watch;

use std::path::PathBuf;

use anyhow::Result;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Parser, Subcommand};
use pysolate::Kept;

use crate::arguments::RunArguments;
use crate::process::{NOT_RUN, complain, print};

/// Runs Python in a fresh WebAssembly guest, with slow tool calls starting early.
#[derive(Parser)]
#[command(name = "pysolate-wasm", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program, as `python FILE` would
    Run(Box<RunArguments>),
    /// Answer, inspect or abandon a session's suspended cell
    Resume(Box<resume::Arguments>),
    /// Type cells at a prompt
    Repl(Box<repl::Arguments>),
    /// Show when each tool call starts, or why it must wait
    Explain {
        /// The program, or - for standard input
        file: PathBuf,
        /// The tools and their contracts
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
    /// Print typed Python stubs of the tools, for a prompt
    Tools {
        /// The tools and their contracts
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
        /// Say what a session keeps from one cell to the next
        #[arg(long)]
        session: bool,
        /// Give the tools, folders and limits of this tenant of the service
        #[arg(long, value_name = "NAME", requires = "config")]
        tenant: Option<String>,
        /// Larger stubs give way to an overview, and a program finds them with search_tools [default: 48KiB]
        #[arg(long, value_name = "SIZE", value_parser = pysolate::parse_size)]
        budget: Option<u64>,
    },
    /// Build and cache the guest ahead of the first run
    Setup(setup::Arguments),
    /// Run programs for many tenants, over HTTP
    Serve(serve::Arguments),
    /// Offer `run_python` to an MCP client, over standard input and output
    Mcp(mcp::Arguments),
    /// Print the licences of the third-party software in this program
    Notices,
}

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
        Command::Resume(arguments) => return resume::run(*arguments),
        Command::Repl(arguments) => return repl::run(&arguments),
        Command::Explain { file, config } => {
            let config = load::config(config.as_deref())?;
            let source = load::whole_source(&file, &config.limits)?;
            print(pysolate::explain(&config, &source)?.to_string().as_bytes())?;
        }
        Command::Tools { config, session, tenant, budget } => {
            let tenant = config.as_deref().zip(tenant).map(|(path, name)| load::tenant(path, &name));
            let config = tenant.unwrap_or_else(|| load::config(config.as_deref()))?;
            let budget = budget.map_or(pysolate::STUB_BUDGET, |budget| budget as usize);
            print(
                pysolate::stubs_within(&config, if session { Kept::Session } else { Kept::Nothing }, budget)?
                    .as_bytes(),
            )?;
            for (name, advice) in config.tools.iter().filter_map(|tool| Some((&tool.name, tool.advice.as_ref()?))) {
                complain(format_args!("{name}: {advice}"));
            }
        }
        Command::Setup(arguments) => setup::run(arguments)?,
        Command::Serve(arguments) => {
            let served = serve::run(arguments);
            pysolate_service::flush_log();
            served?;
        }
        Command::Mcp(arguments) => return mcp::run(arguments),
        Command::Notices => print(pysolate_notices::TEXT.as_bytes())?,
    }
    Ok(0)
}
