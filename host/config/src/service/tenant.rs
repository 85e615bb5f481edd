//! Reads `[tenants.NAME]`, and gives the tenant its own copy of each tool that it is granted.
//!
//! Invariant: a tenant's configuration holds no tool beyond its grants, and no variable is read for any other.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::time::Duration;

use pysolate_contract::{Limits, ToolDef};

use super::grants::Grants;
use super::options::{ServiceOptions, expanded, positive, token};
use super::sessions::SessionQuota;
use crate::config::{Config, packages};
use crate::error::{ConfigError, Fault};
use crate::sections::Sections;
use crate::source::File;
use crate::table::{Entry, Table};
use crate::{limits, mounts, prepared};

const KEYS: [&str; 14] = [
    "token",
    "tools",
    "max_runs",
    "max_queue",
    "rate",
    "max_sessions",
    "session_bytes",
    "session_expiry",
    "secrets",
    "request_secrets",
    "limits",
    "mounts",
    "packages",
    "prepared",
];
const EXAMPLE: &str = "[tenants.NAME] above each tenant's keys";

/// One tenant of a service.
#[non_exhaustive]
pub struct TenantConfig {
    /// Its name, which is safe in a metric's label and in a store's key.
    pub name: String,
    /// The digests of its tokens. Only the anonymous tenant has none.
    pub tokens: Vec<blake3::Hash>,
    /// How much it may run.
    pub quota: Quota,
    /// How many sessions it may keep.
    pub sessions: SessionQuota,
    /// The names of the secrets that a request may supply.
    pub request_secrets: Vec<String>,
    /// What its runs are given. The tools of MCP servers are missing until [`TenantConfig::connect`].
    pub config: Config,
    /// If it has MCP servers: its grants, with an error that points at them.
    unchecked: Option<(Grants, ConfigError)>,
}

/// How much a tenant may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Quota {
    /// Runs under way at once.
    pub max_runs: u32,
    /// Requests that wait for their turn, in each process.
    pub max_queue: u32,
    /// How often a run may start.
    pub rate: Option<Rate>,
}

/// So many runs in each period. They may all come at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rate {
    /// How many. It is not zero.
    pub runs: u32,
    /// The period.
    pub per: Duration,
}

impl TenantConfig {
    pub(super) fn anonymous(config: Config, options: &ServiceOptions) -> Self {
        let quota = Quota { max_runs: options.max_runs, max_queue: 1024, rate: None };
        // No table can have this name, so no tenant takes over this one's results.
        Self {
            name: "(anonymous)".into(),
            tokens: Vec::new(),
            quota,
            sessions: options.session_quota,
            request_secrets: Vec::new(),
            config,
            unchecked: None,
        }
    }

    /// As [`Config::connect`], but keeps only the tools that the tenant is granted.
    pub async fn connect(mut self) -> Result<Self, ConfigError> {
        self.config = self.config.connect().await?;
        if let Some((grants, place)) = self.unchecked.take() {
            let known: Vec<_> = self.config.tools.iter().map(|tool| &*tool.name).collect();
            grants.check(&known, &[]).map_err(|problem| ConfigError { problem, ..place })?;
            self.config.tools.retain(|tool| grants.allow(&tool.name));
            self.config.tools.iter_mut().for_each(ToolDef::share_schema);
        }
        Ok(self)
    }
}

/// A tenant's table, read as far as it can be without variables and folders.
pub(super) struct Section<'a> {
    pub name: &'a str,
    pub table: Table<'a>,
    pub grants: Grants,
    tokens: Vec<Entry<'a>>,
    secrets: HashMap<&'a str, Entry<'a>>,
    request_secrets: Vec<String>,
    quota: Quota,
}

impl<'a> Section<'a> {
    pub(super) fn all(root: &Table<'a>) -> Result<Vec<Self>, Fault> {
        let tenants = root.read("tenants", |entry| entry.table(EXAMPLE))?;
        tenants.into_iter().flat_map(|table| table.entries).map(Self::read).collect()
    }

    fn read(entry: Entry<'a>) -> Result<Self, Fault> {
        let (name, table) = (entry.key, entry.table(EXAMPLE)?.only(&KEYS)?);
        let plain = |letter: char| letter.is_alphanumeric() || "_-.@".contains(letter);
        if !(1..=128).contains(&name.len()) || !name.chars().all(plain) {
            return Err(entry.fault(("this cannot name a tenant", "use up to 128 letters, digits and any of _-.@")));
        }
        let token = table.require("token", "${ACME_TOKEN}")?;
        let tokens = token.list("").map_or_else(|_| vec![token], Iterator::collect);
        if tokens.is_empty() {
            return Err(token.fault(("the list of tokens is empty", "add one, or remove the tenant")));
        }
        let secrets = table.read("secrets", |entry| entry.table("secrets = { NAME = \"${OTHER_NAME}\" }"))?;
        let secrets = secrets.map(|table| table.entries).unwrap_or_default();
        tokens.iter().chain(&secrets).try_for_each(|entry| entry.text().map(drop))?;
        table.read("limits", |entry| limits::read(entry, Limits::default()))?;
        table.read("prepared", prepared::read)?;
        table.read("packages", packages)?;
        SessionQuota::default().with(&table)?;
        table
            .read("mounts", |entry| entry.list(mounts::EXAMPLE)?.try_for_each(|item| mounts::table(item).map(drop)))?;
        let quota = Quota {
            max_runs: table.read("max_runs", positive)?.unwrap_or(16),
            max_queue: table.read("max_queue", Entry::count)?.unwrap_or(64),
            rate: table.read("rate", rate)?,
        };
        let grants = table.read("tools", Grants::read)?.unwrap_or_default();
        let secrets: HashMap<_, _> = secrets.into_iter().map(|entry| (entry.key, entry)).collect();
        let request_secrets = table.read("request_secrets", Entry::names)?.unwrap_or_default();
        let is_name = |name: &str| pysolate_tools::is_name(name) && !secrets.contains_key(name);
        if !request_secrets.iter().all(|name| is_name(name)) {
            let cause = "one of request_secrets is no variable's name, or is in secrets too";
            return Err(table.fault(Some("request_secrets"), (cause, "list names alone, as in [\"USER_TOKEN\"]")));
        }
        let request_secrets = request_secrets.into_iter().map(Into::into).collect();
        Ok(Self { name, table, grants, tokens, secrets, request_secrets, quota })
    }

    pub(super) fn tokens(&self, file: &File<'_>) -> Result<Vec<blake3::Hash>, Fault> {
        self.tokens.iter().map(|entry| token(*entry, file.env)).collect()
    }

    /// `root` holds the limits, mounts, packages and prepared files that a tenant starts from.
    pub(super) fn load(
        &self,
        file: &File<'_>,
        root: &Config,
        options: &ServiceOptions,
        warnings: &mut Vec<String>,
    ) -> Result<TenantConfig, Fault> {
        let mut config = root.clone();
        self.table.set("limits", &mut config.limits, |entry| limits::read(entry, root.limits.clone()))?;
        self.table.set("mounts", &mut config.mounts, |entry| mounts::read(entry, file.folder()))?;
        self.table.set("prepared", &mut config.prepared, prepared::read)?;
        // A tenant has no package that the file does not grant.
        self.table.set("packages", config.packages.get_or_insert_default(), packages)?;

        let mut sections = Sections::read(&file.root)?;
        let mut known: Vec<_> = sections.http.iter().map(|tool| tool.name.clone()).collect();
        known.extend(sections.groups.iter().map(|group| format!("{}.*", group.name)));
        sections.http.retain(|tool| self.grants.allow(&tool.name));
        sections.groups.retain(|group| self.grants.reach(&group.name));
        let servers = sections.groups.iter().filter(|group| group.is_listed());
        let servers: Vec<_> = servers.map(|group| group.name.clone()).collect();
        let mut config = self.with_tools(config, sections, file, warnings)?;

        let (unlisted, builtin) = (servers.iter().map(|name| &**name), config.tools.iter().map(|tool| &*tool.name));
        let mut known: Vec<_> = known.iter().map(|name| &**name).chain(builtin).collect();
        known.sort_unstable();
        known.dedup();
        let at_grants = |problem: pysolate_contract::Problem| self.table.fault(Some("tools"), problem);
        self.grants.check(&known, &unlisted.collect::<Vec<_>>()).map_err(at_grants)?;
        config.tools.retain(|tool| self.grants.allow(&tool.name));
        config.tools.iter_mut().for_each(ToolDef::share_schema);
        let place = || at_grants(("", "").into()).locate(file.path, file.text);
        let unchecked = (!servers.is_empty()).then(|| (self.grants.clone(), place()));
        let sessions = options.session_quota.with(&self.table)?;
        let (tokens, request_secrets) = (Vec::new(), self.request_secrets.clone());
        Ok(TenantConfig {
            name: self.name.into(),
            tokens,
            quota: self.quota,
            sessions,
            request_secrets,
            config,
            unchecked,
        })
    }

    /// Defines the tools, with the tenant's secrets in place of the variables that they are named after.
    fn with_tools(
        &self,
        config: Config,
        sections: Sections<'_>,
        file: &File<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Config, Fault> {
        let (used, failed, lacking) = (RefCell::new(HashSet::new()), Cell::new(None), Cell::new(None));
        let env = |name: &str| {
            lacking.set(self.request_secrets.iter().find(|secret| *secret == name));
            let Some(entry) = self.secrets.get(name) else {
                return (file.env)(name).filter(|_| lacking.get().is_none());
            };
            used.borrow_mut().insert(entry.key);
            expanded(*entry, file.env).map_err(|fault| failed.set(Some(fault))).ok()
        };
        let config = config.with_tools(sections, file, &env, &self.request_secrets);
        if let Some(fault) = failed.take() {
            return Err(fault);
        }
        let config = config.map_err(|fault| {
            let fix = "use it only in an HTTP tool, or in the headers of an MCP server with a url";
            let problem =
                lacking.get().map_or(fault.problem, |name| (format!("{name} is a request secret"), fix).into());
            Fault { problem: problem.about(format!("for tenant {:?}", self.name)), ..fault }
        })?;
        // Refusing this would also refuse a reload that takes the secret's tool away.
        for entry in self.secrets.values().filter(|entry| !used.borrow().contains(entry.key)) {
            let problem = (format!("no tool of tenant {:?} uses one of its secrets", self.name), "check the names");
            warnings.push(entry.fault(problem).locate(file.path, file.text).to_string());
        }
        Ok(config)
    }

    /// Whether the file itself holds one of the tenant's tokens.
    pub(super) fn has_written_token(&self) -> bool {
        self.tokens.iter().any(|entry| entry.text().is_ok_and(|text| !text.contains("${")))
    }
}

fn rate(entry: Entry<'_>) -> Result<Rate, Fault> {
    entry.rate().map(|rate| Rate { runs: rate.calls, per: rate.per })
}

impl fmt::Debug for TenantConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TenantConfig").field("name", &self.name).field("quota", &self.quota).finish_non_exhaustive()
    }
}
