//! The command that starts a server.
//!
//! Invariant: the server sees only the variables in `INHERITED` and those that the operator gave it, and each secret
//! among them is known to `Secrets`.

use std::path::{self, Path, PathBuf};

use pysolate_contract::Problem;
use tokio::process::Command;

use crate::common::KeyError;
use crate::http::secrets::{Secrets, names_a_credential};
use crate::variables::Env;
use crate::variables::{self, Piece};

const INHERITED: [&str; 11] =
    ["HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];

pub(super) struct Program {
    file: PathBuf,
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
    cwd: PathBuf,
}

impl Program {
    pub(super) fn new(
        words: &[&str],
        given: &[(&str, &str)],
        cwd: Option<&str>,
        folder: &Path,
        env: Env<'_>,
        secrets: &Secrets,
    ) -> Result<Self, KeyError> {
        let fill =
            |key, text, credential| expand(text, credential, env, secrets).map_err(|cause| KeyError::new(key, cause));
        let folder = path::absolute(folder.join(".")).map_err(|_| {
            KeyError::new("command", ("the working directory is gone", "start Pysolate in one that exists"))
        })?;

        let Some((file, rest)) = words.split_first().filter(|(file, _)| !file.trim().is_empty()) else {
            let problem = ("the command is empty", "write one like [\"python3\", \"server.py\"]");
            return Err(KeyError::new("command", problem));
        };
        let file = fill("command", file.trim(), false)?;
        let file = if file.contains('/') { folder.join(file) } else { file.into() };
        let mut arguments = Vec::new();
        for (before, word) in words.iter().zip(rest) {
            let flag = word.split_once('=').filter(|(flag, _)| flag.starts_with('-'));
            let (flag, value) = flag.unwrap_or((before, word));
            if flag.starts_with('-') && names_a_credential(flag) && !value.starts_with('-') {
                fill("command", value, true)?;
            }
            arguments.push(fill("command", word, false)?);
        }

        let mut variables: Vec<_> = INHERITED.iter().filter_map(|&name| Some((name.to_owned(), env(name)?))).collect();
        for (name, value) in given {
            if name.is_empty() || name.contains(['=', '\0']) {
                let problem = ("a variable's name is not valid", "write env = { NAME = \"value\" }");
                return Err(KeyError::new("env", problem));
            }
            variables.push((name.to_string(), fill("env", value, names_a_credential(name))?));
        }

        let cwd = folder.join(fill("cwd", cwd.unwrap_or("."), false)?);
        if !cwd.is_dir() {
            return Err(KeyError::new("cwd", ("there is no such folder", "name one, relative to this file")));
        }
        Ok(Self { file, arguments, variables, cwd })
    }

    pub(super) fn command(&self) -> Command {
        let mut command = Command::new(&self.file);
        command.args(&self.arguments).env_clear().envs(self.variables.iter().cloned()).current_dir(&self.cwd);
        command
    }
}

/// Puts each variable's value in, and notes the secrets. `credential` says that the whole text is one.
fn expand(text: &str, credential: bool, env: Env<'_>, secrets: &Secrets) -> Result<String, Problem> {
    // Results are full of the paths that a server was given, and a program has to pass them back.
    let is_path = |value: &str| value.starts_with('/') && Path::new(value).exists();
    let mut expanded = String::new();
    for piece in variables::split(text, env)? {
        match piece {
            Piece::Text(literal) => expanded.push_str(literal),
            Piece::Variable { name, value } => {
                if !INHERITED.contains(&name) && !is_path(&value) {
                    secrets.add_variable(name, &value, credential);
                }
                expanded.push_str(&value);
            }
        }
    }
    if expanded.contains('\0') {
        return Err(("a value holds a NUL character", "remove it").into());
    }
    // A short literal under such a name is a switch, as in `USE_AUTH = "true"`.
    if credential && !is_path(&expanded) {
        secrets.add(&expanded, expanded.len() >= 8);
    }
    if let Some(password) = url::Url::parse(&expanded).ok().as_ref().and_then(url::Url::password) {
        secrets.add(password, true);
    }
    Ok(expanded)
}
