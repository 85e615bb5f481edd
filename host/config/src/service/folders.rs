//! Finds folders through which a file could pass from one tenant to another.
//!
//! Invariant: unless `shared_folders` lists it, what one tenant can write, no other can reach: not by a mount, a file
//! tool or a repository, and not through a folder above or below it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use pysolate_contract::{Effect, python_name};
use pysolate_vfs::Access;

use super::options;
use super::sessions::SessionStore;
use super::tenant::Section;
use crate::config::Config;
use crate::error::Fault;
use crate::source::File;
use crate::table::Entry;

pub(super) struct Folders<'a> {
    reached: Vec<Reach<'a>>,
    shared: Vec<PathBuf>,
    has_written_token: bool,
}

/// A folder that a tenant can reach.
struct Reach<'a> {
    tenant: &'a str,
    /// With no link in it.
    path: PathBuf,
    writes: bool,
    entry: Entry<'a>,
}

impl<'a> Folders<'a> {
    pub(super) fn new(file: &File<'a>) -> Result<Self, Fault> {
        let listed = options::table(&file.root)?.and_then(|table| table.get("shared_folders"));
        let listed = listed.map(|entry| entry.list("")).transpose()?.into_iter().flatten();
        let shared = listed.map(|entry| resolve(file, entry)).collect::<Result<_, _>>()?;
        Ok(Self { reached: Vec::new(), shared, has_written_token: false })
    }

    /// Notes the folders of a tenant that has been loaded as `config`.
    pub(super) fn add(&mut self, file: &File<'a>, section: &Section<'a>, config: &Config) -> Result<(), Fault> {
        self.has_written_token |= section.has_written_token();
        let mut add = |entry: Entry<'a>, key, writes| {
            let entry = entry.table("")?.require(key, "data")?;
            self.reached.push(Reach { tenant: section.name, path: resolve(file, entry)?, writes, entry });
            Ok(())
        };
        let mounts = section.table.get("mounts").or(file.root.get("mounts"));
        for (entry, mount) in mounts.map(|entry| entry.list("")).transpose()?.into_iter().flatten().zip(&config.mounts)
        {
            add(entry, "host", mount.access() == Access::ReadWrite)?;
        }
        for kind in ["files", "git"] {
            for entry in file.root.read(kind, |entry| entry.table(""))?.into_iter().flat_map(|table| table.entries) {
                let name = python_name(entry.key);
                let tools = config.tools.iter().filter(|tool| tool.global() == name);
                // Only a writable folder has a tool with an effect, though a table may deny that a read is silent.
                let open = entry.table("")?.read("access", Entry::text)?.is_some_and(|access| access.trim() == "rw");
                if let Some(writes) = tools.map(|tool| open && tool.contract.effect != Effect::SilentRead).max() {
                    add(entry, "path", writes)?;
                }
            }
        }
        Ok(())
    }

    /// The sessions' folder holds every tenant's data. If a tenant reaches the default one, there are no sessions.
    pub(super) fn keep_from_sessions(
        &self,
        file: &File<'_>,
        store: &mut SessionStore,
    ) -> Result<Option<String>, Fault> {
        let Some(folder) = store.real_folder() else { return Ok(None) };
        let overlaps = |reach: &&Reach<'_>| folder.starts_with(&reach.path) || reach.path.starts_with(&folder);
        let Some(reach) = self.reached.iter().find(overlaps) else { return Ok(None) };
        let cause = format!("tenant {:?} can reach {folder:?}, where all tenants' sessions would be", reach.tenant);
        let fault = reach.entry.fault((cause, "set sessions under [service] to a folder that no tenant reaches"));
        if let SessionStore::Default(folder) = store {
            *folder = None;
            return Ok(Some(fault.locate(file.path, file.text).to_string()));
        }
        Err(fault)
    }

    /// Gives a warning if a tenant can read tokens from the file itself.
    pub(super) fn check(&self, file: &File<'_>) -> Result<Option<String>, Fault> {
        let mut tenants: HashMap<(&Path, bool), Vec<&Reach<'_>>> = HashMap::new();
        for reach in &self.reached {
            tenants.entry((&reach.path, reach.writes)).or_default().push(reach);
        }
        for inner in self.reached.iter().filter(|reach| !self.shared.iter().any(|path| reach.path.starts_with(path))) {
            let keys = inner.path.ancestors().flat_map(|path| [(path, true), (path, !inner.writes)]);
            let mut outers = keys.filter_map(|key| tenants.get(&key)).flatten();
            if let Some(outer) = outers.find(|outer| outer.tenant != inner.tenant) {
                let (writer, other) = if inner.writes { (inner, *outer) } else { (*outer, inner) };
                return Err(writer.entry.fault((
                    format!(
                        "tenant {:?} can write to {:?}, which tenant {:?} can reach too",
                        writer.tenant, inner.path, other.tenant
                    ),
                    "give each tenant folders of \
                     its own, or list this one in shared_folders under [service]",
                )));
            }
        }
        let own = file.path.canonicalize().ok().filter(|_| self.has_written_token);
        let reader = own.and_then(|own| self.reached.iter().find(|reach| own.starts_with(&reach.path)));
        Ok(reader.map(|reach| {
            let problem = (
                format!("tenant {:?} can read this file, and the tokens in it", reach.tenant),
                "move the file elsewhere",
            );
            reach.entry.fault(problem).locate(file.path, file.text).to_string()
        }))
    }
}

fn resolve(file: &File<'_>, entry: Entry<'_>) -> Result<PathBuf, Fault> {
    let path = file.folder().join(entry.text()?);
    path.canonicalize()
        .map_err(|error| entry.fault((format!("cannot open {path:?}: {error}"), "name a folder that exists")))
}
