//! Makes each overlay's changes in its real folder.
//!
//! Invariant: nothing is published until every change of every overlay is checked and staged. No change destroys what
//! somebody else made, or changed after the run had seen it.

mod check;
mod journal;
mod stage;
mod stamp;

use std::collections::{BTreeMap, HashSet};
use std::fs::{File, TryLockError};
use std::sync::Arc;
use std::time::{Duration, Instant};

use cap_std::fs::Dir;
use rustix::fs::{Mode, OFlags};

pub(crate) use self::journal::JOURNAL;
use self::journal::Journal;
pub use self::journal::{Unfinished, finish_commit};
pub(crate) use self::stamp::Stamp;
use crate::changes::{Change, ChangeKind};
use crate::errno::Errno;
use crate::host;
use crate::types::Kind;
use crate::upper::Origin;
use crate::vfs::Vfs;

/// How long a commit waits for another one in the same folder.
const PATIENCE: Duration = Duration::from_secs(10);

/// Why overlays were not committed. Paths are the guest's. Only after `Partial` has any folder changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum CommitError {
    #[error("nothing was committed: {path:?} was changed outside this run; run the program again")]
    Conflict { path: String },
    #[error("nothing was committed: {path:?} {problem}")]
    Refused { path: String, problem: &'static str },
    #[error(
        "nothing was committed: {path:?} cannot be changed: {cause}; check the folder's permissions and free space"
    )]
    Unstaged { path: String, cause: Errno },
    #[error("the commit stopped at {path:?}: {cause}; compare the folder with the run's changes{}", list(kept))]
    Partial { path: String, cause: Errno, kept: Vec<String> },
    #[error("nothing was committed: conflicts were not watched for; call prepare_to_commit before the run")]
    Unprepared,
}

fn list(kept: &[String]) -> String {
    if kept.is_empty() { String::new() } else { format!(", and the files that it left at {kept:?}") }
}

/// One overlay's changes, sorted by path.
struct Batch<'a> {
    volume: usize,
    folder: &'a Arc<Dir>,
    mount: &'a str,
    changes: &'a [Change],
    stamps: &'a BTreeMap<Origin, Stamp>,
    /// The paths that get something new, of any kind.
    created: HashSet<&'a str>,
}

impl Vfs {
    /// Starts to remember what the overlays' real entries are when the run first meets them, which [`Self::commit`]
    /// needs. Call it before any other operation.
    pub fn prepare_to_commit(&mut self) {
        self.stamps.get_or_insert_default();
    }

    /// Makes the [`changes`](Self::changes) in the real folders, each file in one step. It blocks, and is the last
    /// thing to do with a `Vfs`.
    pub fn commit(&self) -> Result<(), CommitError> {
        let stamps = self.stamps.as_ref().ok_or(CommitError::Unprepared)?;
        let written = self.upper.roots.keys().filter_map(|&volume| Some((volume, self.volumes[volume].0.as_ref()?)));
        // Every commit locks in the order of these ids, and a folder that is mounted twice is locked once.
        let by_id = written.clone().filter_map(|(_, mount)| Some((host::id(&host::stat_dir(&mount.dir).ok()?), mount)));
        let by_id: BTreeMap<_, _> = by_id.collect();
        let _locks = by_id.values().map(|it| lock(&it.dir, it.guest_path())).collect::<Result<Vec<_>, _>>()?;
        // Another process may have been killed in a commit while this run went on.
        by_id
            .values()
            .try_for_each(|mount| journal::recover(&mount.dir).map_err(|cause| stopped(mount.guest_path(), cause)))?;

        let changes: Vec<_> = written.map(|(volume, mount)| (volume, mount, self.changes_of(volume))).collect();
        let batches = changes.iter().map(|(volume, mount, changes)| {
            let (volume, folder, mount) = (*volume, &mount.dir, mount.guest_path());
            let created = changes.iter().filter(|change| change.change == ChangeKind::Created);
            let created = created.map(|change| &change.path[mount.len() + 1..]).collect();
            Batch { volume, folder, mount, changes, stamps, created }
        });
        let batches: Vec<_> = batches.collect();

        check::all(&batches)?;
        let mut room = self.budget.quota.bytes;
        batches.iter().try_for_each(|batch| batch.reserve(&mut room))?;
        let drafts: Vec<_> = batches.iter().map(Batch::name_drafts).collect();
        let mut journals = Vec::new();
        for (id, mount) in by_id {
            let is_here = |batch: &&Batch| host::stat_dir(batch.folder).is_ok_and(|folder| host::id(&folder) == id);
            let here = batches.iter().zip(&drafts).filter(|(batch, _)| is_here(batch));
            let steps = here.map(|(batch, drafts)| batch.steps(drafts)).collect::<Result<Vec<_>, _>>()?;
            let steps: Vec<_> = steps.into_iter().flatten().collect();
            if !steps.is_empty() {
                let path = mount.guest_path();
                journals.push((path, Journal::begin(&mount.dir, steps).map_err(unstaged(path))?));
            }
        }
        batches.iter().zip(&drafts).try_for_each(|(batch, drafts)| batch.write(drafts))?;
        // Writing takes time, so this is the check that counts. Linking comes after it, since that changes a stamp.
        check::all(&batches)?;
        batches.iter().zip(&drafts).try_for_each(|(batch, drafts)| batch.link(drafts, &mut room))?;
        journals.iter_mut().try_for_each(|(mount, journal)| journal.mark_ready().map_err(unstaged(mount)))?;
        let finished =
            journals.into_iter().map(|(mount, journal)| journal.finish().map_err(|cause| stopped(mount, cause)));
        finished.fold(Ok(()), Result::and)
    }
}

fn unstaged(mount: &str) -> impl FnOnce(Errno) -> CommitError {
    move |cause| CommitError::Unstaged { path: mount.to_owned(), cause }
}

fn stopped(mount: &str, unfinished: Unfinished) -> CommitError {
    let (path, cause, kept) = match unfinished {
        Unfinished::Step { path, cause, kept } => (path, cause, kept),
        Unfinished::Journal(cause) => (JOURNAL.into(), cause, Vec::new()),
    };
    let guest_path = |path: String| format!("{mount}/{path}");
    CommitError::Partial { path: guest_path(path), cause, kept: kept.into_iter().map(guest_path).collect() }
}

impl<'a> Batch<'a> {
    /// A change's path within the folder.
    fn path(&self, change: &'a Change) -> &'a str {
        &change.path[self.mount.len() + 1..]
    }

    fn guest_path(&self, path: &str) -> String {
        [self.mount, "/", path].concat()
    }

    /// The nearest directory above `path` that is there both before and after the commit.
    fn anchor(&self, path: &'a str) -> &'a str {
        let parents = path.match_indices('/').map(|(end, _)| &path[..end]);
        parents.take_while(|parent| !self.created.contains(parent)).last().unwrap_or("")
    }

    fn unstaged<E: Into<Errno>>(&self, path: &str) -> impl FnOnce(E) -> CommitError {
        move |cause| CommitError::Unstaged { path: self.guest_path(path), cause: cause.into() }
    }
}

impl Change {
    fn is(&self, change: ChangeKind, kind: Kind) -> bool {
        (self.change, self.kind) == (change, kind)
    }
}

/// Keeps other commits, of any process, out of a folder. Where the file system has no locks, it holds nothing.
struct Held {
    _lock: Option<File>,
}

fn try_lock(folder: &Dir) -> Option<Held> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let file = rustix::fs::openat(folder, ".", flags, Mode::empty()).map(File::from).ok();
    let is_taken = matches!(file.as_ref().map(File::try_lock), Some(Err(TryLockError::WouldBlock)));
    (!is_taken).then_some(Held { _lock: file })
}

fn lock(folder: &Dir, mount: &str) -> Result<Held, CommitError> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        if let Some(held) = try_lock(folder) {
            return Ok(held);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    let problem = "is locked by another commit or program; wait for that, and run the program again";
    Err(CommitError::Refused { path: mount.to_owned(), problem })
}
