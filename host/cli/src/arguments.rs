//! The flags of `run`, and those that other commands share with it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, value_parser};
use pysolate::{Access, Answer, Config, Limits, Mount, Plm, Value, parse_duration, parse_size};
use pysolate_contract::{Quantity, format_size};

#[derive(Args)]
pub struct RunArguments {
    /// The program, or - to read it from standard input as it arrives
    pub file: PathBuf,
    #[command(flatten)]
    pub grants: Grants,
    /// Run it as a cell of the session in this file, which is started if need be, and saved. A copy is a fork
    #[arg(long, value_name = "PATH", conflicts_with_all = ["replay", "watch"])]
    pub session: Option<PathBuf>,
    /// A JSON list of the tools that you execute for that session. A cell that calls one is suspended
    #[arg(long, value_name = "FILE", requires = "session")]
    pub client_tools: Option<PathBuf>,
    /// With these, it resumes the session's cell.
    #[arg(skip)]
    pub answers: Option<Vec<(String, Answer)>>,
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
    /// Save what the program displays in this folder, as 1.png, 2.html and so on
    #[arg(long, value_name = "FOLDER")]
    pub outputs: Option<PathBuf>,
    /// Write a page that shows when each call was made, worked on and waited for
    #[arg(long, value_name = "FILE.html")]
    pub timeline: Option<PathBuf>,
    /// Afterwards, name the contract changes that would have made the run quicker
    #[arg(long, conflicts_with = "replay")]
    pub advise: bool,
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

/// What `run` and `repl` give a program.
#[derive(Args)]
pub struct Grants {
    /// Tools, mounts and limits [default: none]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub mode: Mode,
    /// Show a folder to the program; read-only unless it says otherwise
    #[arg(long, value_name = "HOST:GUEST[:ro|rw|overlay]", value_parser = parse_mount)]
    pub mount: Vec<MountArgument>,
}

impl Grants {
    pub fn add_mounts(&self, config: &mut Config) -> anyhow::Result<()> {
        for mount in &self.mount {
            config.mounts.push(Mount::open(&mount.host, &mount.guest, mount.access).context("--mount")?);
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Mode {
    /// How much may start early: nothing, what the plan shows, or also what a scout finds
    #[arg(long, value_name = "MODE", default_value = "full")]
    #[arg(value_parser = PossibleValuesParser::new(Plm::NAMES).try_map(|name| name.parse::<Plm>()))]
    pub plm: Plm,
}

/// A flag for each of [`Limits::KEYS`].
pub struct LimitArguments(ArgMatches);

impl Args for LimitArguments {
    fn augment_args(command: Command) -> Command {
        command.args(Limits::KEYS.iter().map(|key| {
            let flag = Arg::new(key.flag).long(key.flag).help_heading("Limits (each overrides the configuration)");
            let (flag, default) = match (key.field)(&mut Limits::default()) {
                Quantity::Time(time) => (flag.value_name("TIME").value_parser(parse_timeout), format!("{time:?}")),
                Quantity::Size(size) => (flag.value_name("SIZE").value_parser(parse_size), format_size(*size)),
                Quantity::Count(count) => {
                    (flag.value_name("COUNT").value_parser(value_parser!(u64)), count.to_string())
                }
            };
            flag.help(format!("{} [default: {default}]", key.help.trim().trim_end_matches('.')))
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for LimitArguments {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

impl LimitArguments {
    pub fn apply(&self, limits: &mut Limits) {
        for key in Limits::KEYS {
            match (key.field)(limits) {
                Quantity::Time(time) => *time = *self.0.get_one(key.flag).unwrap_or(time),
                Quantity::Size(most) | Quantity::Count(most) => *most = *self.0.get_one(key.flag).unwrap_or(most),
            }
        }
    }
}

/// The flag that sets the limit with this key.
pub fn limit_flag(name: &str) -> String {
    format!("--{}", Limits::KEYS.iter().find(|key| key.name == name).map_or(name, |key| key.flag))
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
    let fix = r#"quote it for the shell, as in --input '{"name": "ada"}'"#;
    Value::from_json(text.as_bytes()).map_err(|error| format!("it is not JSON: {error}; {fix}"))
}

fn parse_timeout(text: &str) -> Result<Duration, String> {
    match parse_duration(text).map_err(|error| error.to_string())? {
        Duration::ZERO => Err("no program can run in no time; give a time such as 30s".into()),
        timeout => Ok(timeout),
    }
}
