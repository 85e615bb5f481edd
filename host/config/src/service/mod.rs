//! Reads a file as `serve` does: `[service]`, and a [`Config`] for each of `[tenants.NAME]`.
//!
//! Invariant: each tenant's tools are defined anew, so no two tenants hold the same connection, server or secret.

mod folders;
mod grants;
mod options;
mod sessions;
mod tenant;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::Path;

pub use options::{LogLevel, ServiceOptions};
pub use sessions::{SessionQuota, SessionStore};
pub use tenant::{Quota, Rate, TenantConfig};

use self::folders::Folders;
use self::tenant::Section;
use crate::config::Config;
use crate::error::{ConfigError, Fault};
use crate::sections::Sections;
use crate::source::{self, File};
use crate::spelling::suggest;
use crate::table::Table;

/// What a service is given. The default has one anonymous tenant, with no mounts and no tools.
#[derive(Debug)]
#[non_exhaustive]
pub struct ServiceConfig {
    /// The keys of `[service]`.
    pub options: ServiceOptions,
    /// The file's tenants. If it names none, there is one with no token, which has all that the file describes.
    pub tenants: Vec<TenantConfig>,
    /// What is allowed, but is probably a mistake.
    pub warnings: Vec<String>,
}

impl Default for ServiceConfig {
    fn default() -> Self {
        Self::anonymous(ServiceOptions::default(), Config::default())
    }
}

impl ServiceConfig {
    /// Reads a configuration file, taking `${NAME}` from the process's environment.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Self::parse(&source::read(path.as_ref())?, path, source::variable)
    }

    /// Reads `text` as if it were the file at `path`, taking `${NAME}` from `env`.
    pub fn parse(
        text: &str,
        path: impl AsRef<Path>,
        env: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        File::parse(text, path.as_ref(), &env, Self::read)
    }

    /// Whether runs need no token.
    pub fn is_anonymous(&self) -> bool {
        self.tenants.iter().any(|tenant| tenant.tokens.is_empty())
    }

    fn anonymous(options: ServiceOptions, config: Config) -> Self {
        Self { tenants: vec![TenantConfig::anonymous(config, &options)], options, warnings: Vec::new() }
    }

    fn read(file: &File<'_>) -> Result<Self, Fault> {
        let (mut options, sections) = (ServiceOptions::read(&file.root, Some(file))?, Section::all(&file.root)?);
        if sections.is_empty() {
            return Ok(Self::anonymous(options, Config::read(file)?));
        }
        let inherited = Config::without_tools(file)?;
        let mut owners: HashMap<_, _> =
            options.metrics_token.map(|token| (token, "metrics_token".into())).into_iter().collect();
        let (mut tenants, mut folders, mut warnings) = (Vec::new(), Folders::new(file)?, Vec::new());
        for section in &sections {
            let tokens = section.tokens(file)?;
            let mut tenant = section.load(file, &inherited, &options, &mut warnings)?;
            tenant.tokens = tokens;
            for token in &tenant.tokens {
                if let Some(owner) = owners.insert(*token, format!("tenant {:?}", tenant.name)) {
                    let problem = (format!("{owner} already has this token"), "give each a token of its own");
                    return Err(section.table.fault(Some("token"), problem));
                }
            }
            folders.add(file, section, &tenant.config)?;
            tenants.push(tenant);
        }
        warnings.extend(folders.check(file)?);
        warnings.extend(folders.keep_from_sessions(file, &mut options.sessions)?);
        check_ungranted(file, &sections)?;
        Ok(Self { options, tenants, warnings })
    }
}

impl TenantConfig {
    /// Reads one tenant of a file. It needs only the variables of that tenant's tools, and has no tokens.
    pub fn load(path: impl AsRef<Path>, name: &str) -> Result<Self, ConfigError> {
        File::parse(&source::read(path.as_ref())?, path.as_ref(), &source::variable, |file| {
            let (options, sections) = (ServiceOptions::read(&file.root, None)?, Section::all(&file.root)?);
            let names: Vec<_> = sections.iter().map(|section| section.name).collect();
            let fix = if names.is_empty() {
                "add [tenants.NAME], or leave --tenant out".into()
            } else {
                suggest(name, &names)
            };
            let section = sections.iter().find(|section| section.name == name);
            let section = section
                .ok_or_else(|| file.root.fault(Some("tenants"), (format!("there is no tenant {name:?}"), fix)))?;
            section.load(file, &Config::without_tools(file)?, &options, &mut Vec::new())
        })
    }
}

/// Finds the mistakes in `[service]` and `[tenants]` that can be found without their variables and folders.
pub(crate) fn proofread(root: &Table<'_>) -> Result<(), Fault> {
    ServiceOptions::read(root, None).and(Section::all(root)).map(drop)
}

/// Checks the tools that no tenant has, each as far as the first variable that is not set.
fn check_ungranted(file: &File<'_>, tenants: &[Section<'_>]) -> Result<(), Fault> {
    let Sections { mut http, mut groups } = Sections::read(&file.root)?;
    http.retain(|tool| !tenants.iter().any(|tenant| tenant.grants.allow(&tool.name)));
    groups.retain(|group| !tenants.iter().any(|tenant| tenant.grants.reach(&group.name)));
    let http = http.into_iter().map(|tool| Sections { http: vec![tool], groups: Vec::new() });
    for one in http.chain(groups.into_iter().map(|group| Sections { http: Vec::new(), groups: vec![group] })) {
        let lacking = std::cell::Cell::new(false);
        let env = |name: &str| {
            (file.env)(name).filter(|value| !value.trim().is_empty()).or_else(|| {
                lacking.set(true);
                None
            })
        };
        match Config::default().with_tools(one, file, &env, &[]) {
            Err(fault) if !lacking.get() => return Err(fault),
            _ => {}
        }
    }
    Ok(())
}
