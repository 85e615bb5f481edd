//! Digests where a tool's calls go and whose credentials they carry, so that a reload can tell what changed.

use std::path::Path;

use pysolate_tools::Env;

use crate::contract;
use crate::shared::Shared;
use crate::table::{Entry, Table};

pub(crate) type Identity = [u8; 32];

/// The order of the table's keys does not count, nor do those that every tool has, which are compared by themselves.
/// The values of its `${NAME}`s do, and so does the real place that it names, starting from `folder`.
pub(crate) fn of(table: &Table<'_>, folder: Option<&Path>, shared: &Shared<'_>) -> Identity {
    let env: Env<'_> =
        &|name| if shared.request_secrets.iter().any(|it| it == name) { None } else { (shared.env)(name) };
    let mut digest = blake3::Hasher::new();
    let entries = table.entries.iter().filter(|entry| !contract::KEYS.contains(&entry.key) && entry.key != "reads");
    add_entries(&mut digest, entries.copied().collect(), env);
    if let Some(folder) = folder {
        let place = table.get("path").or(table.get("cwd")).and_then(|entry| entry.text().ok()).unwrap_or(".");
        add(&mut digest, folder.join(place).canonicalize().unwrap_or_default().as_os_str().as_encoded_bytes());
    }
    digest.finalize().into()
}

/// The identity of one of a group's tools.
pub(crate) fn of_member(group: &Identity, verb: &str) -> Identity {
    blake3::keyed_hash(group, verb.as_bytes()).into()
}

fn add(digest: &mut blake3::Hasher, bytes: &[u8]) {
    digest.update(&bytes.len().to_le_bytes()).update(bytes);
}

fn add_entries(digest: &mut blake3::Hasher, mut entries: Vec<Entry<'_>>, env: Env<'_>) {
    // The items of a list all have its key, and keep their order.
    entries.sort_by_key(|entry| entry.key);
    digest.update(&entries.len().to_le_bytes());
    for entry in entries {
        add(digest, entry.key.as_bytes());
        if let Ok(table) = entry.table("") {
            add_entries(digest.update(b"t"), table.entries, env);
        } else if let Ok(items) = entry.list("") {
            add_entries(digest.update(b"l"), items.collect(), env);
        } else {
            let text = entry.text().map_or_else(|_| entry.value().to_string(), str::to_owned);
            add(digest.update(b"s"), text.as_bytes());
            for (name, _) in text.split("${").skip(1).filter_map(|rest| rest.split_once('}')) {
                add(digest, env(name.trim()).unwrap_or_default().as_bytes());
            }
        }
    }
}
