//! Describes commits.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

use gix::revision::walk::Sorting;
use gix::traverse::commit::simple::CommitTimeOrder;
use gix::{Commit, ObjectId};
use pysolate_abi::Value;
use pysolate_contract::Failure;

use super::revision::Names;
use super::{damaged, diff, tree};
use crate::common::{ENTRY_BYTES, Progress, refusal};

pub(super) fn log(
    names: &Names<'_>,
    rev: &str,
    path: &str,
    limit: usize,
    progress: &mut Progress,
) -> Result<Value, Failure> {
    let mut id = |rev: &str| names.commit(if rev.is_empty() { "HEAD" } else { rev }, progress).map(|commit| commit.id);
    let (hidden, tip) = match rev.split_once("..").filter(|(_, new)| !new.starts_with('.')) {
        Some((old, new)) => (Some(id(old)?), id(new)?),
        None => (None, id(rev)?),
    };
    let walk = names.repo.rev_walk([tip]).sorting(Sorting::ByCommitTime(CommitTimeOrder::NewestFirst));
    let mut walk = walk.with_hidden(hidden).all().map_err(damaged)?;
    let (path, mut found) = (tree::tidy(path)?, Vec::new());
    if !path.is_empty() {
        let mut range = None;
        if let Some(hidden) = hidden {
            let ids = walk.map(|step| progress.add(0).and_then(|()| Ok(step.map_err(damaged)?.id)));
            range = Some((hidden, ids.collect::<Result<_, _>>()?));
        }
        return PathLog { repo: names.repo, path: &path, range }.run(tip, limit, progress);
    }
    while found.len() < limit
        && let Some(step) = walk.next()
    {
        found.push(Value::dict(describe(&step.map_err(damaged)?.object().map_err(damaged)?, progress)?));
    }
    Ok(Value::List(found))
}

/// The commits that explain a path, as `git log -- PATH` lists them: a merge that took the path from one parent as it
/// was hides all that its other parents did.
struct PathLog<'a> {
    repo: &'a gix::Repository,
    path: &'a str,
    /// For `OLD..NEW`, the first of these, and the commits in between.
    range: Option<(ObjectId, HashSet<ObjectId>)>,
}

impl PathLog<'_> {
    fn run(&self, tip: ObjectId, limit: usize, progress: &mut Progress) -> Result<Value, Failure> {
        let cut_off = self.repo.shallow_commits().map_err(damaged)?;
        let (mut pending, mut seen, mut found) = (BinaryHeap::from([(0, Reverse(0), tip)]), HashSet::new(), Vec::new());
        while found.len() < limit
            && let Some((.., id)) = pending.pop()
        {
            progress.add(0)?;
            if self.range.as_ref().is_some_and(|(_, within)| !within.contains(&id)) {
                continue;
            }
            let commit = self.repo.find_commit(id).map_err(damaged)?;
            let parents = commit.parent_ids().filter(|_| !cut_off.as_ref().is_some_and(|ids| ids.contains(&id)));
            let parents = parents.map(|id| self.repo.find_commit(id).map_err(damaged)).collect::<Result<_, _>>()?;
            let (touches, followed) = self.simplify(&commit, parents)?;
            if touches {
                found.push(Value::dict(describe(&commit, progress)?));
            }
            for parent in followed {
                if seen.insert(parent.id) {
                    pending.push((parent.time().map_err(damaged)?.seconds, Reverse(seen.len()), parent.id));
                }
            }
        }
        Ok(Value::List(found))
    }

    /// Whether a commit changes the path, and which of its parents to go on to.
    fn simplify<'r>(
        &self,
        commit: &Commit<'_>,
        mut parents: Vec<Commit<'r>>,
    ) -> Result<(bool, Vec<Commit<'r>>), Failure> {
        let counts =
            |it: &Commit<'_>| self.range.as_ref().is_none_or(|(old, within)| it.id == *old || within.contains(&it.id));
        if parents.iter().any(counts) {
            parents.retain(counts);
        }
        let item = tree::find(commit, self.path)?;
        for at in 0..parents.len() {
            if tree::find(&parents[at], self.path)? == item {
                return Ok((false, vec![parents.swap_remove(at)]));
            }
        }
        Ok((!parents.is_empty() || item.is_some(), parents))
    }
}

pub(super) fn show(commit: &Commit<'_>, path: &str, patches: bool, progress: &mut Progress) -> Result<Value, Failure> {
    let parent = commit.parent_ids().next().map(|id| commit.repo().find_commit(id)).transpose().map_err(|_| {
        let problem = "has a parent that this clone lacks, so its changes are unknown; use log, or deepen the clone";
        refusal("bad-revision", format!("commit {} {problem}", commit.id))
    })?;
    let changes = ("changes", diff::between(parent.as_ref(), commit, path, patches, progress)?);
    Ok(Value::dict(describe(commit, progress)?.into_iter().chain([changes])))
}

fn describe(commit: &Commit<'_>, progress: &mut Progress) -> Result<[(&'static str, Value); 7], Failure> {
    let (fields, author) = (commit.decode().map_err(damaged)?, commit.author().map_err(damaged)?);
    let encoding = fields.encoding.and_then(|label| encoding_rs::Encoding::for_label(label));
    let text = |bytes: &[u8]| encoding.unwrap_or(encoding_rs::UTF_8).decode_with_bom_removal(bytes).0.into_owned();
    let message = text(fields.message).replace("\r\n", "\n");
    let subject: Vec<_> = message.trim().lines().map(str::trim).take_while(|line| !line.is_empty()).collect();
    let date = author.time().unwrap_or_default().format_or_unix(gix::date::time::format::ISO8601_STRICT);
    progress.add((2 * ENTRY_BYTES + author.size() + message.len() + 40 * fields.parents.len()) as u64)?;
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
