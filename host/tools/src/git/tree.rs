//! Reads the files and directories of one commit. A symlink is its target's text, and is never followed.

use gix::bstr::BString;
use gix::objs::tree::EntryKind;
use gix::{Commit, ObjectId};
use pysolate_abi::Value;
use pysolate_contract::Failure;

use super::damaged;
use crate::common::{ENTRY_BYTES, Progress, listing, quoted, refusal};

const MAX_PATH: usize = 4096;

/// What a commit has at a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Item {
    pub kind: EntryKind,
    pub id: ObjectId,
}

/// The path with no empty or `.` names.
pub(super) fn tidy(path: &str) -> Result<String, Failure> {
    let names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | ".")).take(MAX_PATH).collect();
    if path.len() > MAX_PATH || names.contains(&"..") {
        let problem = format!("is not a usable path; start from the top, with no \"..\", within {MAX_PATH} bytes");
        return Err(refusal("bad-path", format!("{} {problem}", quoted(path))));
    }
    Ok(names.join("/"))
}

pub(super) fn join(dir: &str, name: &BString) -> Result<String, Failure> {
    if dir.len() + name.len() > MAX_PATH {
        return Err(refusal("limit", format!("{} holds paths over {MAX_PATH} bytes; ask for another", quoted(dir))));
    }
    Ok(if dir.is_empty() { name.to_string() } else { format!("{dir}/{name}") })
}

/// What is at a tidy path.
pub(super) fn find(commit: &Commit<'_>, path: &str) -> Result<Option<Item>, Failure> {
    let mut item = Item { kind: EntryKind::Tree, id: commit.tree_id().map_err(damaged)?.detach() };
    for name in path.split_terminator('/') {
        let tree = (item.kind == EntryKind::Tree).then(|| commit.repo().find_tree(item.id)).transpose();
        let Some(tree) = tree.map_err(damaged)? else { return Ok(None) };
        let Some(entry) = tree.find_entry(name) else { return Ok(None) };
        item = Item { kind: entry.kind(), id: entry.object_id() };
    }
    Ok(Some(item))
}

/// A directory's entries. Anything else has none.
pub(super) fn children(repo: &gix::Repository, item: Option<Item>) -> Result<Vec<(BString, Item)>, Failure> {
    let Some(Item { kind: EntryKind::Tree, id }) = item else { return Ok(Vec::new()) };
    let tree = repo.find_tree(id).map_err(damaged)?;
    let child = |entry: gix::object::tree::EntryRef<'_, '_>| {
        (entry.filename().to_owned(), Item { kind: entry.kind(), id: entry.object_id() })
    };
    tree.iter().map(|entry| entry.map(child).map_err(damaged)).collect()
}

pub(super) fn size(repo: &gix::Repository, item: Item) -> Result<u64, Failure> {
    match item.kind {
        EntryKind::Tree | EntryKind::Commit => Ok(0),
        _ => Ok(repo.find_header(item.id).map_err(damaged)?.size()),
    }
}

pub(super) fn read(commit: &Commit<'_>, path: &str, progress: &mut Progress) -> Result<Vec<u8>, Failure> {
    let item = existing(commit, path)?;
    let refuse = |reason, problem| Err(refusal(reason, format!("{} {problem}", quoted(path))));
    match item.kind {
        EntryKind::Tree => refuse("is-directory", "is a directory; name a file in it"),
        EntryKind::Commit => {
            refuse("special", "is a submodule, whose files are in another repository; read those there")
        }
        _ => {
            progress.add(size(commit.repo(), item)?)?;
            Ok(commit.repo().find_blob(item.id).map_err(damaged)?.take_data())
        }
    }
}

pub(super) fn list(
    commit: &Commit<'_>,
    path: &str,
    recursive: bool,
    progress: &mut Progress,
) -> Result<Value, Failure> {
    let top = existing(commit, path)?;
    if top.kind != EntryKind::Tree {
        return Err(refusal("not-directory", format!("{} is not a directory; use read for a file", quoted(path))));
    }
    let (mut pending, mut found) = (vec![(tidy(path)?, top)], Vec::new());
    while let Some((at, dir)) = pending.pop() {
        for (name, item) in children(commit.repo(), Some(dir))? {
            let path = join(&at, &name)?;
            progress.add((ENTRY_BYTES + name.len() + path.len()) as u64)?;
            let kind = match item.kind {
                EntryKind::Tree => "directory",
                EntryKind::Blob | EntryKind::BlobExecutable => "file",
                EntryKind::Link => "symlink",
                EntryKind::Commit => "submodule",
            };
            if recursive && item.kind == EntryKind::Tree {
                pending.push((path.clone(), item));
            }
            found.push((path, name.to_string(), kind, size(commit.repo(), item)? as i64));
        }
    }
    Ok(listing(found))
}

fn existing(commit: &Commit<'_>, path: &str) -> Result<Item, Failure> {
    find(commit, &tidy(path)?)?.ok_or_else(|| {
        refusal("not-found", format!("{} does not exist in commit {}; list shows what does", quoted(path), commit.id))
    })
}
