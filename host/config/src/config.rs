//! What runs are given, from the tables of a file.

use pysolate_contract::{Limits, ToolDef};
use pysolate_prepared::Prepared;
use pysolate_tools::Env;
use pysolate_vfs::Mount;

use crate::error::{ConfigError, Fault};
use crate::kinds;
use crate::mcp::Servers;
use crate::sections::Sections;
use crate::shared::Shared;
use crate::source::File;
use crate::table::Entry;
use crate::{adjust, limits, mounts, prepared};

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
    /// The pure-Python packages that it may import, with all that they need. The default is all that are set up.
    pub packages: Option<Vec<String>>,
    /// What its operator should be told, such as an operation that was left out.
    pub warnings: Vec<String>,
    #[cfg(feature = "openapi")]
    unfetched: crate::openapi::Unfetched,
}

impl Config {
    /// Starts or reaches all the MCP servers at once, fetches the OpenAPI documents that are at URLs, and adds their
    /// tools. A runtime refuses a configuration that still needs this. Any executor can await it.
    pub async fn connect(mut self) -> Result<Self, ConfigError> {
        #[cfg(feature = "openapi")]
        self.tools.extend(std::mem::take(&mut self.unfetched).fetch(&mut self.warnings).await?);
        self.tools.extend(self.servers.connect().await?);
        Ok(self)
    }

    /// The name of a group whose tools it lacks until it is [connected](Self::connect).
    pub fn unconnected(&self) -> Option<&str> {
        let server = self.servers.unconnected();
        #[cfg(feature = "openapi")]
        let server = server.or(self.unfetched.names().next());
        server
    }

    /// Takes over the MCP servers of `previous` whose sections and variables are unchanged, so that they need not start
    /// again for a reload. Call it before [`connect`](Self::connect).
    #[must_use]
    pub fn reusing(mut self, previous: &Self) -> Self {
        self.servers.reuse(&previous.servers);
        self
    }

    pub(crate) fn read(file: &File<'_>) -> Result<Self, Fault> {
        let sections = Sections::read(&file.root)?;
        Self::without_tools(file)?.with_tools(sections, file, file.env, &[])
    }

    pub(crate) fn without_tools(file @ File { root, .. }: &File<'_>) -> Result<Self, Fault> {
        Ok(Self {
            limits: root.read("limits", |entry| limits::read(entry, Limits::default()))?.unwrap_or_default(),
            mounts: root.read("mounts", |entry| mounts::read(entry, file.folder()))?.unwrap_or_default(),
            prepared: root.read("prepared", prepared::read)?.unwrap_or_default(),
            packages: root.read("packages", packages)?,
            ..Self::default()
        })
    }

    /// Defines the tools of these sections, which then share connections with each other and with no others.
    pub(crate) fn with_tools(
        mut self,
        sections: Sections<'_>,
        file: &File<'_>,
        env: Env<'_>,
        request_secrets: &[String],
    ) -> Result<Self, Fault> {
        let (Sections { http, groups }, mut shared, mut tools) =
            (sections, Shared::new(file.folder(), env, request_secrets), Vec::new());
        #[cfg(feature = "http")]
        for tool in &http {
            tools.push(crate::http::read(tool, &mut shared)?);
        }
        tools.extend(adjust::builtins(kinds::read(&groups, &mut shared)?, &groups)?);
        #[cfg(feature = "openapi")]
        {
            self.unfetched = crate::openapi::Unfetched::read(&groups, file, &shared, &mut tools, &mut self.warnings)?;
        }
        self.servers = Servers::read(&groups, file, &mut shared)?;
        Ok(Self { tools, ..self })
    }
}

pub(crate) fn packages(entry: Entry<'_>) -> Result<Vec<String>, Fault> {
    Ok(entry.names()?.into_iter().map(Into::into).collect())
}
