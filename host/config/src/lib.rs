//! Pysolate's configuration file: limits, mounts and tools.
//!
//! Invariant: loading opens the folders, reads the variables and checks the tools, but makes no connection and starts
//! no program. The tools of MCP servers are missing until [`Config::connect`], and a configuration says so.

mod adjust;
mod builtin;
mod error;
mod identity;
mod limits;
mod mcp;
mod mounts;
mod prepared;
mod sections;
mod source;
mod spelling;
mod table;
#[cfg(test)]
mod tests;
mod tools;
mod types;
mod units;

use std::path::Path;

pub use error::ConfigError;
pub use limits::Limits;
pub use mcp::Servers;
use pysolate_contract::ToolDef;
use pysolate_prepared::Prepared;
use pysolate_tools::http::{Env, HttpTools};
use pysolate_vfs::Mount;
pub use units::{UnitError, format_size, parse_duration, parse_size};

use crate::error::Fault;
use crate::sections::Sections;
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
    /// The MCP servers that the file names.
    pub servers: Servers,
    /// The NPY files that the Host may read before `np.load` asks for them.
    pub prepared: Vec<Prepared>,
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
        Self::read(&text, path, &env).map_err(|fault| fault.locate(path, &*text))
    }

    /// Starts or reaches all the MCP servers at once, and adds their tools. A runtime refuses a configuration that
    /// still needs this. Any executor can await it.
    pub async fn connect(mut self) -> Result<Self, ConfigError> {
        self.tools.extend(self.servers.connect().await?);
        Ok(self)
    }

    /// Takes over the MCP servers of `previous` whose sections and variables are unchanged, so that they need not start
    /// again for a reload. Call it before [`connect`](Self::connect).
    #[must_use]
    pub fn reusing(mut self, previous: &Self) -> Self {
        self.servers.reuse(&previous.servers);
        self
    }

    fn read(text: &str, path: &Path, env: Env<'_>) -> Result<Self, Fault> {
        let (document, folder) = (source::parse(text)?, path.parent().unwrap_or(Path::new("")));
        let root =
            Table::root(&document).only(&["limits", "mounts", "prepared", "tools", "mcp", "files", "git", "mail"])?;
        let Sections { http, groups } = Sections::read(&root)?;
        let mut shared = HttpTools::default();
        let tools = http.into_iter().map(|(name, table)| tools::http(&name, table, &mut shared, env));
        let mut tools = tools.collect::<Result<Vec<_>, _>>()?;
        tools.extend(adjust::builtins(builtin::read(&groups, folder, env)?, &groups)?);
        Ok(Self {
            limits: root.read("limits", Limits::read)?.unwrap_or_default(),
            mounts: root.read("mounts", |entry| mounts::read(entry, folder))?.unwrap_or_default(),
            prepared: root.read("prepared", prepared::read)?.unwrap_or_default(),
            tools,
            servers: Servers::read(&groups, path, text, &mut shared, env)?,
        })
    }
}
