//! Pysolate's configuration file: limits, mounts and tools.
//!
//! Invariant: a configuration that loads is usable as it is. Its folders are open, its variables are read and its
//! tools are checked, and no connection has been made.

mod builtin;
mod error;
mod limits;
mod mounts;
mod source;
mod spelling;
mod table;
#[cfg(test)]
mod tests;
mod tools;
mod units;

use std::path::Path;

pub use error::ConfigError;
pub use limits::Limits;
use pysolate_contract::ToolDef;
use pysolate_tools::http::Env;
use pysolate_vfs::Mount;
pub use units::{UnitError, format_size, parse_duration, parse_size};

use crate::error::Fault;
use crate::table::Table;

/// What runs are given. The default has no mounts and no tools.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Config {
    /// The resources that one run may use.
    pub limits: Limits,
    /// The folders that a program sees.
    pub mounts: Vec<Mount>,
    /// The tools that it may call, in the file's order.
    pub tools: Vec<ToolDef>,
}

impl Config {
    /// Reads a configuration file, taking `${NAME}` from the process's environment.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let path = path.as_ref();
        let env = |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        Self::parse(&source::read(path)?, path, env)
    }

    /// Reads `text` as if it were the file at `path`, taking `${NAME}` from `env`.
    pub fn parse(
        text: &str,
        path: impl AsRef<Path>,
        env: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        let (path, text) = (path.as_ref(), source::tidy(text));
        Self::read(&text, path.parent().unwrap_or(Path::new("")), &env).map_err(|fault| fault.locate(path, &*text))
    }

    fn read(text: &str, folder: &Path, env: Env<'_>) -> Result<Self, Fault> {
        let document = source::parse(text)?;
        let root = Table::root(&document).only(&["limits", "mounts", "tools", "files", "git", "mail"])?;
        let mut tools = root.read("tools", |entry| tools::read(entry, env))?.unwrap_or_default();
        tools.extend(builtin::read(&root, folder, env)?);
        Ok(Self {
            limits: root.read("limits", Limits::read)?.unwrap_or_default(),
            mounts: root.read("mounts", |entry| mounts::read(entry, folder))?.unwrap_or_default(),
            tools,
        })
    }
}
