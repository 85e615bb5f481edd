//! The pure-Python packages that are set up, and which of them a tenant has.
//!
//! Invariant: a tenant's runs can read the packages that it is granted and those that they need, and no others.

use std::collections::BTreeSet;
use std::sync::Arc;

use pysolate_contract::Problem;
use pysolate_vfs::Mount;

use crate::package::Package;

/// A pure-Python package that is set up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Distribution {
    /// Its name in the package index, in lower case and with hyphens.
    pub name: String,
    /// Its version.
    pub version: String,
    /// The top-level names that it lets a program import.
    pub modules: Vec<String>,
    /// The names of the packages that it needs.
    pub needs: Vec<String>,
    /// Whether a set-up named it. Otherwise another package needs it.
    pub requested: bool,
    mount: Mount,
}

impl Distribution {
    #[doc(hidden)]
    pub fn new(
        [name, version]: [String; 2],
        [modules, needs]: [Vec<String>; 2],
        requested: bool,
        mount: Mount,
    ) -> Self {
        Self { name, version, modules, needs, requested, mount }
    }
}

/// Packages, sorted by name. Cloning it is cheap.
#[derive(Clone, Debug, Default)]
pub struct Site(pub Arc<[Distribution]>);

impl Site {
    /// The named packages, with all that they need. Without `grants`, it is every one.
    pub fn granted(&self, grants: Option<&[String]>) -> Self {
        let Some(grants) = grants.filter(|grants| !grants.iter().any(|name| name == "*")) else { return self.clone() };
        let named: BTreeSet<_> = grants.iter().map(|name| normal(name)).collect();
        let (mut reached, mut waiting) = (BTreeSet::new(), Vec::from_iter(&named));
        while let Some(name) = waiting.pop() {
            waiting.extend(self.find(name).filter(|it| reached.insert(&it.name)).into_iter().flat_map(|it| &it.needs));
        }
        let granted = self.0.iter().filter(|it| reached.contains(&it.name));
        Self(granted.map(|it| Distribution { requested: named.contains(&it.name), ..it.clone() }).collect())
    }

    /// Refuses a grant of what is not set up.
    pub(crate) fn check(&self, grants: &[String]) -> Result<(), Problem> {
        let is_known = |name: &str| name == "*" || self.find(name).is_some() || name.parse::<Package>().is_ok();
        grants.iter().map(|name| normal(name)).find(|name| !is_known(name)).map_or(Ok(()), |name| {
            let fix = format!("run `pysolate-wasm setup {name}`, or take it out of packages");
            Err((format!("the package {name:?} is granted, but is not set up"), fix).into())
        })
    }

    fn find(&self, name: &str) -> Option<&Distribution> {
        self.0.binary_search_by(|it| it.name.as_str().cmp(name)).ok().map(|at| &self.0[at])
    }

    pub(crate) fn has_module(&self, name: &[u8]) -> bool {
        self.0.iter().flat_map(|it| &it.modules).any(|module| module.as_bytes() == name)
    }

    pub(crate) fn mounts(&self) -> Vec<Mount> {
        self.0.iter().map(|it| it.mount.clone()).collect()
    }

    /// Where the guest sees them.
    pub(crate) fn folders(&self) -> Vec<String> {
        self.0.iter().map(|it| it.mount.guest_path().into()).collect()
    }
}

/// As PEP 503 spells it.
fn normal(name: &str) -> String {
    name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-").to_lowercase()
}
