//! Pysolate's configuration file: limits, mounts, tools and tenants.
//!
//! Internal to Pysolate: any release may change it. The stable interface is the `pysolate` crate.
//!
//! Invariant: loading opens the folders, reads the variables and checks the tools, but makes no connection and starts
//! no program. The tools of MCP servers are missing until [`Config::connect`], and a configuration says so.

mod adjust;
mod builtin;
mod error;
mod identity;
mod keys;
mod limits;
mod mcp;
mod mounts;
mod prepared;
mod sections;
mod service;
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
pub use keys::adjust_tool;
pub use limits::Limits;
pub use mcp::Servers;
use pysolate_contract::ToolDef;
use pysolate_prepared::Prepared;
use pysolate_tools::http::{Env, HttpTools};
use pysolate_vfs::Mount;
pub use service::{Quota, Rate, ServiceConfig, ServiceOptions, TenantConfig};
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
        Self::parse(&source::read(path)?, path, variable)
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
        let document = source::parse(text)?;
        let root = root(&document)?;
        service::proofread(&root)?;
        let sections = Sections::read(&root)?;
        Self::without_tools(&root, folder(path))?.with_tools(sections, text, path, env)
    }

    fn without_tools(root: &Table<'_>, folder: &Path) -> Result<Self, Fault> {
        Ok(Self {
            limits: root.read("limits", Limits::read)?.unwrap_or_default(),
            mounts: root.read("mounts", |entry| mounts::read(entry, folder))?.unwrap_or_default(),
            prepared: root.read("prepared", prepared::read)?.unwrap_or_default(),
            ..Self::default()
        })
    }

    /// Defines the tools of these sections, which then share connections with each other and with no others.
    fn with_tools(self, sections: Sections<'_>, text: &str, path: &Path, env: Env<'_>) -> Result<Self, Fault> {
        let (Sections { http, groups }, mut shared) = (sections, HttpTools::default());
        let tools = http.into_iter().map(|(name, table)| tools::http(&name, table, &mut shared, env));
        let mut tools = tools.collect::<Result<Vec<_>, _>>()?;
        tools.extend(adjust::builtins(builtin::read(&groups, folder(path), env)?, &groups)?);
        Ok(Self { tools, servers: Servers::read(&groups, path, text, &mut shared, env)?, ..self })
    }
}

fn root<'a>(document: &'a toml::de::DeTable<'a>) -> Result<Table<'a>, Fault> {
    let known = ["limits", "mounts", "prepared", "tools", "mcp", "files", "git", "mail", "service", "tenants"];
    Table::root(document).only(&known)
}

/// Where a file's relative paths start.
fn folder(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}

fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}
