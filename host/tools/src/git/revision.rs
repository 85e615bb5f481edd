//! Takes snapshots of the references, and turns a program's revisions into commits.
//!
//! Invariant: a snapshot is the list of references itself, so it cannot expire, and a name is looked up nowhere else.

use gix::{Commit, ObjectId};
use pysolate_abi::Value;
use pysolate_contract::Failure;

use super::damaged;
use crate::common::{Progress, quoted, refusal};

/// What programs see. Stashes, notes and a server's private references are left out.
const VISIBLE: [&str; 3] = ["refs/heads/", "refs/remotes/", "refs/tags/"];
const MAX_REFERENCES: usize = 100_000;
const SHORTEST_ID: usize = 7;

/// One line of `NAME ID` for each reference, and for `HEAD` unless it is unborn.
pub(super) fn snapshot(repo: &gix::Repository, progress: &mut Progress) -> Result<String, Failure> {
    let (references, mut lines) = (repo.references().map_err(damaged)?, Vec::new());
    for prefix in VISIBLE {
        // Like Git, this skips a reference that is broken.
        for mut reference in references.prefixed(prefix).map_err(damaged)?.flatten() {
            progress.add(0)?;
            if lines.len() >= MAX_REFERENCES {
                let message = format!("the repository has over {MAX_REFERENCES} references; use the tools named *_at");
                return Err(refusal("limit", message));
            }
            let name = reference.name().as_bstr().to_string();
            lines.extend(reference.follow_to_object().ok().map(|id| format!("{name} {id}\n")));
        }
    }
    let mut snapshot = lines.concat();
    let head = repo.head().map_err(damaged)?;
    // The branch may have moved since it was listed, and the two must agree.
    let listed = head.referent_name().and_then(|branch| find(&snapshot, &branch.as_bstr().to_string()));
    if let Some(id) = listed.or(head.id().map(|id| id.detach())) {
        snapshot.insert_str(0, &format!("HEAD {id}\n"));
    }
    Ok(snapshot)
}

fn entries(snapshot: &str) -> impl Iterator<Item = (&str, &str)> {
    snapshot.lines().filter_map(|line| line.split_once(' '))
}

fn find(snapshot: &str, name: &str) -> Option<ObjectId> {
    ObjectId::from_hex(entries(snapshot).find(|(listed, _)| *listed == name)?.1.as_bytes()).ok()
}

/// What revisions mean in one call. With no snapshot, only full commit ids mean anything.
pub(super) struct Names<'a> {
    pub repo: &'a gix::Repository,
    pub snapshot: Option<&'a str>,
}

impl<'a> Names<'a> {
    pub fn commit(&self, rev: &str, progress: &mut Progress) -> Result<Commit<'a>, Failure> {
        let missing = |problem: &str| refusal("bad-revision", format!("{} {problem}", quoted(rev)));
        let unknown = || missing("names no commit; give a branch, a tag or a commit id, with any ~N or ^N after it");
        if rev.contains("..") {
            return Err(missing(
                "is not one revision; only log takes a range, as OLD..NEW, and diff takes the two apart",
            ));
        }
        let (name, mut steps) = rev.split_at(rev.find(['~', '^']).unwrap_or(rev.len()));
        let id = match self.snapshot {
            Some(snapshot) => self.look_up(snapshot, name).ok_or_else(unknown)?,
            None => self.full_id(rev).ok_or_else(|| missing("is not a full commit id; get one from resolve or log"))?,
        };
        let mut commit = self.peel(id)?.ok_or_else(unknown)?;
        while let Some(rest) = steps.strip_prefix(['~', '^']) {
            let (digits, rest) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit()).unwrap_or(rest.len()));
            let number: usize = if digits.is_empty() { 1 } else { digits.parse().map_err(|_| unknown())? };
            let (times, parent) = if steps.starts_with('~') { (number, 0) } else { (number.min(1), number.max(1) - 1) };
            for _ in 0..times {
                progress.add(0)?;
                let id = commit.parent_ids().nth(parent);
                let parent = id.map(|id| self.peel(id.detach())).transpose()?.flatten();
                commit = parent.ok_or_else(|| missing("goes back further than the history does; log shows that"))?;
            }
            steps = rest;
        }
        if steps.is_empty() { Ok(commit) } else { Err(unknown()) }
    }

    /// A dict of the commits that the references under these prefixes name.
    pub fn under(&self, prefixes: &[&str], progress: &mut Progress) -> Result<Value, Failure> {
        let mut found = Vec::new();
        for (name, id) in entries(self.snapshot.unwrap_or_default()) {
            let Some(name) = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)) else { continue };
            progress.add((name.len() + id.len()) as u64)?;
            let commit = self.full_id(id).map(|id| self.peel(id)).transpose()?.flatten();
            found.extend(commit.map(|commit| (name, commit.id.to_string().into())));
        }
        Ok(Value::dict(found))
    }

    /// Tries a name as Git does: as an id, as each kind of reference, and as the start of an id.
    fn look_up(&self, snapshot: &str, name: &str) -> Option<ObjectId> {
        let name = if name == "@" { "HEAD" } else { name };
        let places = ["", "refs/", "refs/tags/", "refs/heads/", "refs/remotes/"].map(|place| format!("{place}{name}"));
        let mut places = places.into_iter().chain([format!("refs/remotes/{name}/HEAD")]);
        self.full_id(name).or_else(|| places.find_map(|place| find(snapshot, &place))).or_else(|| {
            let width = self.repo.object_hash().len_in_hex();
            let padded = self.full_id(&format!("{name:0<width$}")).filter(|_| name.len() >= SHORTEST_ID)?;
            let prefix = gix::hash::Prefix::new(&padded, name.len()).ok()?;
            self.repo.objects.lookup_prefix(prefix, None).ok()??.ok()
        })
    }

    fn full_id(&self, text: &str) -> Option<ObjectId> {
        ObjectId::from_hex(text.as_bytes()).ok().filter(|id| id.kind() == self.repo.object_hash())
    }

    /// The commit that an object is, or that it tags.
    fn peel(&self, id: ObjectId) -> Result<Option<Commit<'a>>, Failure> {
        use gix::objs::Kind;
        match self.repo.try_find_header(id).map_err(damaged)?.map(|header| header.kind()) {
            Some(Kind::Commit | Kind::Tag) => Ok(self.repo.find_object(id).map_err(damaged)?.peel_to_commit().ok()),
            _ => Ok(None),
        }
    }
}
