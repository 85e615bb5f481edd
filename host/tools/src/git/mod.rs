//! Tools that read the committed history of one Git repository.
//!
//! Invariant: only objects and references are read. Nothing is written, and no hook, filter, driver or other program
//! runs, whatever the repository's configuration says. No error names a Host path.

mod declaration;
mod diff;
mod history;
mod revision;
mod tree;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use pysolate_abi::Value;
use pysolate_contract::{Call, Contract, Failure, FailureKind, Footprint, Hooks, Reply, Temporal, Tool, ToolDef};

use self::revision::Names;
use crate::common::{self, Progress, blocking};

/// Keeps one object, or the base of its delta, from taking the Host's memory.
const ALLOCATION_LIMIT: &str = "gitoxide.objects.allocLimit=256m";
const OBJECT_CACHE: usize = 4 << 20;

/// A repository that programs read through tools. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Repository {
    git_dir: Arc<Path>,
    snapshot_group: Arc<str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Read,
    ReadBytes,
    List,
    Show,
    Diff,
    Log,
    Resolve,
    Branches,
    Tags,
}

struct Reader {
    repository: Repository,
    verb: Verb,
    /// Whether it takes only full commit ids, and so never looks at a reference.
    pinned: bool,
}

impl Repository {
    /// Checks that `path` is a checkout's top folder, its `.git`, or a bare repository. Parents are not searched.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, pysolate_contract::Problem> {
        let path = path.as_ref();
        let refuse = |cause: &dyn std::fmt::Display, fix: &str| {
            (format!("{path:?} cannot be read as a Git repository: {cause}"), fix).into()
        };
        let error = |cause: &dyn std::fmt::Display| -> pysolate_contract::Problem {
            refuse(cause, "name the top of a checkout, or a bare one")
        };
        let repo = open(&path.canonicalize().map_err(|it| error(&it))?).map_err(|it| error(&it))?;
        let git_dir = repo.git_dir().canonicalize().map_err(|it| error(&it))?;
        if git_dir.join("reftable").is_dir() {
            return Err(refuse(&"it uses reftable", "convert it with git refs migrate --ref-format=files"));
        }
        Ok(Self { snapshot_group: format!("git {git_dir:?}").into(), git_dir: git_dir.into() })
    }

    /// The folder that holds its references, as an absolute path with no symlinks.
    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    /// The tools `NAME.verb`, which read from a snapshot, and `NAME.verb_at`, which are immutable.
    pub fn tools(&self, name: &str) -> Vec<ToolDef> {
        let define = |&(verb_name, verb, pinned)| {
            let mut contract = Contract::read(if pinned { Temporal::Immutable } else { Temporal::Snapshot }).budgeted();
            contract.footprint = Footprint::Only(vec!["git".into()]);
            let reader = Reader { repository: self.clone(), verb, pinned };
            declaration::of(verb, pinned).define(name, verb_name, contract, reader)
        };
        declaration::TOOLS.iter().map(define).collect()
    }

    /// Opens it for one call, so that nothing cached can be out of date.
    fn reopen(&self) -> Result<gix::Repository, Failure> {
        open(&self.git_dir).map_err(damaged)
    }
}

fn open(path: &Path) -> gix::Result<gix::Repository> {
    let mut repo = gix::open_opts(path, gix::open::Options::isolated().config_overrides([ALLOCATION_LIMIT]))?;
    // A replacement would change what a commit id means.
    repo.objects.ignore_replacements = true;
    repo.object_cache_size(OBJECT_CACHE);
    Ok(repo)
}

/// The library's own messages hold Host paths.
fn damaged<E>(_: E) -> Failure {
    let message = "the repository lacks data that this needs, or cannot be read; ask the operator to run git fsck, \
                   or to fetch what a partial clone left out";
    Failure::new(FailureKind::Transient, message)
}

#[async_trait]
impl Tool for Reader {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        let (repository, verb, pinned, call) = (self.repository.clone(), self.verb, self.pinned, call.clone());
        blocking(call.max_result_bytes, move |progress| {
            let repo = repository.reopen()?;
            // An operator may have given the tool a contract with no snapshot.
            let fresh =
                (!pinned && call.snapshot.is_none()).then(|| revision::snapshot(&repo, progress)).transpose()?;
            let snapshot = fresh.as_deref().or(call.snapshot.as_deref()).filter(|_| !pinned);
            answer(verb, &Names { repo: &repo, snapshot }, &call, progress).map(Reply::new)
        })
        .await
    }

    fn hooks(&self) -> Hooks {
        let mut hooks = Hooks::default();
        hooks.snapshot = !self.pinned;
        hooks
    }

    async fn snapshot(&self) -> Result<String, Failure> {
        let repository = self.repository.clone();
        blocking(0, move |progress| revision::snapshot(&repository.reopen()?, progress)).await
    }

    fn snapshot_group(&self) -> Option<&str> {
        Some(&self.repository.snapshot_group)
    }
}

fn answer(verb: Verb, names: &Names<'_>, call: &Call, progress: &mut Progress) -> Result<Value, Failure> {
    let text = |name| common::text(call, name);
    let (rev, path) = (text("commit").or(text("rev")).unwrap_or("HEAD"), text("path").unwrap_or_default());
    let patches = common::flag(call, "patch", true);
    match verb {
        Verb::Read => Ok(common::decode(&tree::read(&names.commit(rev, progress)?, path, progress)?, path)?.into()),
        Verb::ReadBytes => tree::read(&names.commit(rev, progress)?, path, progress).map(Value::Bytes),
        Verb::List => tree::list(&names.commit(rev, progress)?, path, common::flag(call, "recursive", false), progress),
        Verb::Show => history::show(&names.commit(rev, progress)?, path, patches, progress),
        Verb::Diff => {
            let old = names.commit(text("old").unwrap_or_default(), progress)?;
            diff::between(Some(&old), &names.commit(text("new").unwrap_or("HEAD"), progress)?, path, patches, progress)
        }
        Verb::Log => {
            let limit = match call.args.get("limit") {
                Some(Value::Int(limit)) => *limit as usize,
                Some(Value::Float(limit)) => *limit as usize,
                _ => declaration::LOG_LIMIT,
            };
            history::log(names, rev, path, limit, progress)
        }
        Verb::Resolve => Ok(names.commit(rev, progress)?.id.to_string().into()),
        Verb::Branches => names.under(&["refs/heads/", "refs/remotes/"], progress),
        Verb::Tags => names.under(&["refs/tags/"], progress),
    }
}
