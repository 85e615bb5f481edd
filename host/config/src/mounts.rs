//! Reads `[[mounts]]`, and opens each folder.
//!
//! Invariant: the mounts that it returns can be given to a run together.

use std::path::Path;

use pysolate_vfs::{Access, Mount, MountError, Quota, Vfs};

use crate::error::Fault;
use crate::table::{Entry, Table};

const ACCESS: [(&str, Access); 3] = [("ro", Access::ReadOnly), ("rw", Access::ReadWrite), ("overlay", Access::Overlay)];
pub(crate) const EXAMPLE: &str = "[[mounts]], with two pairs of brackets, above each mount's keys";

pub(crate) fn table(item: Entry<'_>) -> Result<Table<'_>, Fault> {
    item.table(EXAMPLE)?.only(&["host", "guest", "access"])
}

/// Relative paths start from `folder`.
pub(crate) fn read(entry: Entry<'_>, folder: &Path) -> Result<Vec<Mount>, Fault> {
    let (mut mounts, mut guests) = (Vec::new(), Vec::new());
    for item in entry.list(EXAMPLE)? {
        let table = table(item)?;
        let (host, guest) = (table.require("host", "data")?, table.require("guest", "/workspace")?);
        let access = table.read("access", |entry| entry.choice(&ACCESS))?.unwrap_or_default();
        if host.text()?.is_empty() {
            return Err(host.fault(("\"host\" is empty", "name a folder, or write \".\" for this file's own")));
        }
        let mount = Mount::open(folder.join(host.text()?), guest.text()?.trim(), access).map_err(|error| {
            let at = if matches!(error, MountError::Open { .. }) { host } else { guest };
            at.fault(error.problem())
        })?;
        mounts.push(mount);
        guests.push(guest);
    }

    // The file system owns the rules on how mounts combine, so an empty one is asked.
    let Err(error) = Vfs::new(&mounts, Quota { bytes: 0, entries: 0, open_files: 0 }) else { return Ok(mounts) };
    let index = match &error {
        MountError::Duplicate { guest } | MountError::Nested { guest, .. } => {
            mounts.iter().rposition(|mount| mount.guest_path() == guest)
        }
        _ => None,
    };
    Err(index.map_or(entry, |index| guests[index]).fault(error.problem()))
}
