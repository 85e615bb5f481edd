//! The `resume` command.

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use pysolate::{Answer, Value};

use crate::arguments::RunArguments;
use crate::process::print;
use crate::session_file::SessionFile;
use crate::{load, run};

#[derive(Args)]
#[command(mut_arg("file", |path| path.value_name("PATH").help("The session's file")))]
#[command(mut_args(|flag| if OF_A_START.contains(&flag.get_id().as_str()) { flag.hide(true) } else { flag }))]
pub struct Arguments {
    /// By their ids, as in {"ID": {"approved": true}}, or @FILE. Without them, it prints what is pending
    #[arg(long, value_name = "JSON", conflicts_with_all = OF_A_START)]
    answers: Option<String>,
    /// Undo the suspended cell. Its effects remain
    #[arg(long, conflicts_with = "answers")]
    abandon: bool,
    #[command(flatten)]
    run: RunArguments,
}

/// The flags of `run` that only a new cell has a use for.
const OF_A_START: [&str; 6] = ["session", "client_tools", "input", "replay", "watch", "args"];

pub fn run(Arguments { answers, abandon, mut run }: Arguments) -> Result<u8> {
    ensure!(run.file.exists(), "{}: there is no such session; name the file that --session did", run.file.display());
    if let Some(answers) = answers {
        let json = answers.strip_prefix('@').map_or(Ok(answers.clone().into()), std::fs::read).context("--answers")?;
        let fix = r#"quote it for the shell, as in --answers '{"ID": {"approved": true}}'"#;
        let answers = Value::from_json(&json).map_err(|error| anyhow!("--answers is not JSON: {error}; {fix}"))?;
        (run.session, run.answers) = (Some(run.file.clone()), Some(Answer::read_all(answers)?));
        return run::run(&run);
    }
    let mut limits = load::unconnected_config(run.grants.config.as_deref())?.limits;
    run.limits.apply(&mut limits);
    let mut session = SessionFile::open(&run.file, &limits)?;
    if abandon {
        session.save(&session.state.abandoned()).with_context(|| run.file.display().to_string())?;
    } else {
        let (pending, interrupted) = (session.state.pending()?, session.state.interrupted());
        let [pending, interrupted] = [serde_json::to_string(&pending)?, serde_json::to_string(&interrupted)?];
        print(format!("{{\"pending\":{pending},\"interrupted\":{interrupted}}}\n").as_bytes())?;
    }
    Ok(0)
}
