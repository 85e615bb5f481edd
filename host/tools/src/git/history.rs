//! Describes commits.

use gix::Commit;
use gix::revision::walk::Sorting;
use gix::traverse::commit::simple::CommitTimeOrder;
use pysolate_abi::Value;
use pysolate_contract::Failure;

use super::revision::Names;
use super::{damaged, diff, tree};
use crate::common::{ENTRY_BYTES, Meter, refusal};

pub(super) fn log(names: &Names<'_>, rev: &str, path: &str, limit: usize, meter: &mut Meter) -> Result<Value, Failure> {
    let mut id = |rev: &str| names.commit(if rev.is_empty() { "HEAD" } else { rev }, meter).map(|commit| commit.id);
    let (hidden, tip) = match rev.split_once("..").filter(|(_, new)| !new.starts_with('.')) {
        Some((old, new)) => (Some(id(old)?), id(new)?),
        None => (None, id(rev)?),
    };
    let walk = names.repo.rev_walk([tip]).sorting(Sorting::ByCommitTime(CommitTimeOrder::NewestFirst));
    let mut walk = walk.with_hidden(hidden).all().map_err(damaged)?;
    let (path, mut found) = (tree::tidy(path)?, Vec::new());
    while found.len() < limit
        && let Some(step) = walk.next()
    {
        meter.add(0)?;
        let step = step.map_err(damaged)?;
        let commit = step.object().map_err(damaged)?;
        if path.is_empty() || touches(&commit, step.parent_ids(), &path)? {
            found.push(Value::dict(describe(&commit, meter)?));
        }
    }
    Ok(Value::List(found))
}

pub(super) fn show(commit: &Commit<'_>, path: &str, patches: bool, meter: &mut Meter) -> Result<Value, Failure> {
    let parent = commit.parent_ids().next().map(|id| commit.repo().find_commit(id)).transpose().map_err(|_| {
        let problem = "has a parent that this clone lacks, so its changes are unknown; use log, or deepen the clone";
        refusal("bad-revision", format!("commit {} {problem}", commit.id))
    })?;
    let changes = ("changes", diff::between(parent.as_ref(), commit, path, patches, meter)?);
    Ok(Value::dict(describe(commit, meter)?.into_iter().chain([changes])))
}

/// Whether a commit differs from each of its parents at a path.
fn touches<'a>(commit: &Commit<'_>, parents: impl Iterator<Item = gix::Id<'a>>, path: &str) -> Result<bool, Failure> {
    let (item, mut is_root) = (tree::find(commit, path)?, true);
    for parent in parents {
        is_root = false;
        if tree::find(&commit.repo().find_commit(parent).map_err(damaged)?, path)? == item {
            return Ok(false);
        }
    }
    Ok(!is_root || item.is_some())
}

fn describe(commit: &Commit<'_>, meter: &mut Meter) -> Result<[(&'static str, Value); 7], Failure> {
    let (fields, author) = (commit.decode().map_err(damaged)?, commit.author().map_err(damaged)?);
    let encoding = fields.encoding.and_then(|label| encoding_rs::Encoding::for_label(label));
    let text = |bytes: &[u8]| encoding.unwrap_or(encoding_rs::UTF_8).decode_with_bom_removal(bytes).0.into_owned();
    let message = text(fields.message).replace("\r\n", "\n");
    let subject: Vec<_> = message.trim().lines().map(str::trim).take_while(|line| !line.is_empty()).collect();
    let date = author.time().unwrap_or_default().format_or_unix(gix::date::time::format::ISO8601_STRICT);
    meter.add((2 * ENTRY_BYTES + author.size() + message.len() + 40 * fields.parents.len()) as u64)?;
    Ok([
        ("id", commit.id.to_string().into()),
        ("parents", fields.parents.iter().map(ToString::to_string).collect()),
        ("author", text(author.name).into()),
        ("email", text(author.email).into()),
        ("date", date.into()),
        ("subject", subject.join(" ").into()),
        ("message", message.trim_end().into()),
    ])
}
