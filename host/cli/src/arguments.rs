//! The commands and flags.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use pysolate::{Access, Limits, Plm, Value, parse_duration, parse_size};

/// Runs Python in a fresh WebAssembly guest, with slow tool calls starting early.
#[derive(Parser)]
#[command(name = "pysolate-wasm", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a program, as `python FILE` would
    Run(Box<RunArguments>),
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
    },
    /// Build and cache the guest ahead of the first run
    Setup(crate::setup::Arguments),
    /// Run programs for many tenants, over HTTP
    Serve(crate::serve::Arguments),
    /// Offer `run_python` to an MCP client, over standard input and output
    Mcp(crate::mcp::Arguments),
}

#[derive(Args)]
pub struct RunArguments {
    /// The program, or - to read it from standard input as it arrives
    pub file: PathBuf,
    /// Tools, mounts and limits [default: none]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// How much may start early
    #[arg(long, value_enum, value_name = "MODE", default_value = "full")]
    pub plm: Mode,
    /// Show a folder to the program; read-only unless it says otherwise
    #[arg(long, value_name = "HOST:GUEST[:ro|rw|overlay]", value_parser = parse_mount)]
    pub mount: Vec<MountArgument>,
    /// Make the overlays' changes in their real folders, if the program succeeds
    #[arg(long, conflicts_with = "replay")]
    pub commit: bool,
    /// The program's global `inputs` [default: {}]
    #[arg(long, value_name = "JSON", value_parser = parse_input, allow_negative_numbers = true)]
    pub input: Option<Value>,
    /// Print the result object in place of the program's output
    #[arg(long)]
    pub json: bool,
    /// Also write the result object to a file
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Write a page that shows when each call was made, worked on and waited for
    #[arg(long, value_name = "FILE.html")]
    pub timeline: Option<PathBuf>,
    /// Save all that the program reads, so that --replay can repeat the run
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Repeat a recorded run, with no tool, mount or configuration
    #[arg(long, value_name = "FILE", conflicts_with = "record")]
    pub replay: Option<PathBuf>,
    /// Run again whenever the program or the configuration is saved
    #[arg(long, conflicts_with = "replay")]
    pub watch: bool,
    /// The program's own arguments
    #[arg(last = true)]
    pub args: Vec<String>,
    #[command(flatten)]
    pub limits: LimitArguments,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Mode {
    /// Plain calls, each at its call site
    Off,
    /// Calls that the source and the plan reveal
    Static,
    /// Those, and the calls that a scout finds by running the program ahead
    Full,
}

impl From<Mode> for Plm {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Off => Self::Off,
            Mode::Static => Self::Static,
            Mode::Full => Self::Full,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Limits (each overrides the configuration)")]
pub struct LimitArguments {
    /// Wall time, counting sleeps and waits for tools [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = parse_timeout)]
    timeout: Option<Duration>,
    /// Memory beyond the interpreter's own image [default: 512MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,
    /// Standard output and error together [default: 16MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_output: Option<u64>,
    /// Bytes written to /tmp and to mounts [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_disk: Option<u64>,
    /// Files and folders created [default: 100000]
    #[arg(long, value_name = "COUNT")]
    max_files: Option<u64>,
    /// Tool calls [default: 1000]
    #[arg(long, value_name = "COUNT")]
    max_calls: Option<u64>,
    /// The program's text [default: 4MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_source: Option<u64>,
    /// One call's arguments [default: 4MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_arguments: Option<u64>,
    /// One call's result, and the program's value [default: 16MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_result: Option<u64>,
    /// Early calls that are not yet adopted, or were wasted [default: 64]
    #[arg(long, value_name = "COUNT")]
    max_speculative: Option<u64>,
}

/// The flag that sets the limit with this key.
pub fn limit_flag(key: &str) -> String {
    if matches!(key, "timeout" | "memory") { format!("--{key}") } else { format!("--max-{key}") }
}

impl LimitArguments {
    pub fn apply(&self, limits: &mut Limits) {
        limits.timeout = self.timeout.unwrap_or(limits.timeout);
        for (flag, limit) in [
            (self.memory, &mut limits.memory),
            (self.max_output, &mut limits.output),
            (self.max_disk, &mut limits.disk),
            (self.max_files, &mut limits.files),
            (self.max_calls, &mut limits.calls),
            (self.max_source, &mut limits.source),
            (self.max_arguments, &mut limits.arguments),
            (self.max_result, &mut limits.result),
            (self.max_speculative, &mut limits.speculative),
        ] {
            *limit = flag.unwrap_or(*limit);
        }
    }
}

#[derive(Clone)]
pub struct MountArgument {
    pub host: PathBuf,
    pub guest: String,
    pub access: Access,
}

/// Reads from the right, since the Host's path may hold colons.
fn parse_mount(text: &str) -> Result<MountArgument, String> {
    const FORM: &str = "write it as HOST:GUEST with an absolute guest path, such as data:/workspace or out:/out:rw";
    let (rest, last) = text.rsplit_once(':').ok_or(FORM)?;
    let (host, guest, access) = match rest.rsplit_once(':') {
        _ if last.starts_with('/') => (rest, last, Access::default()),
        Some((host, guest)) => (host, guest, last.parse::<Access>().map_err(|error| error.to_string())?),
        None => return Err(FORM.into()),
    };
    if host.is_empty() {
        return Err(FORM.into());
    }
    Ok(MountArgument { host: host.into(), guest: guest.into(), access })
}

fn parse_input(text: &str) -> Result<Value, String> {
    let mend = r#"quote it for the shell, as in --input '{"name": "ada"}'"#;
    Value::from_json(text.as_bytes()).map_err(|error| format!("it is not JSON: {error}; {mend}"))
}

fn parse_timeout(text: &str) -> Result<Duration, String> {
    match parse_duration(text).map_err(|error| error.to_string())? {
        Duration::ZERO => Err("no program can run in no time; give a time such as 30s".into()),
        timeout => Ok(timeout),
    }
}
