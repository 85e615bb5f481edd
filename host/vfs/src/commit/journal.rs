//! The steps of a commit, kept in its folder while it lasts, so that one which is killed can be finished or undone.
//!
//! Invariant: the journal is there before any draft, and is marked ready before any step. A step can be repeated, and
//! destroys only what the journal describes.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt as _;

use cap_std::fs::{Dir, DirBuilder, DirBuilderExt, Metadata, MetadataExt};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use crate::errno::{Errno, Result};
use crate::guard::is_guarded;
use crate::host::{self, HostFile};

pub(crate) const JOURNAL: &str = ".pysolate-commit";
const HEADER: &[u8] = b"pysolate-commit 1\n";
const READY: &[u8] = b"ready\n";
/// Above what the most changes take with the longest paths, at the default limits.
const MAX_BYTES: u64 = 1 << 30;

/// Paths are within the folder.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Step {
    Remove { path: String, old: Mark },
    MakeDirectory { path: String, mode: u32 },
    Publish { path: String, draft: String, old: Option<Mark> },
    SetMode { path: String, mode: u32 },
}

/// Tells an entry from one that has taken its place, and a file from its later self.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Mark {
    kind: u32,
    inode: u64,
    contents: Option<(u64, i64, i64)>,
}

impl Mark {
    pub(super) fn at(folder: &Dir, path: &str) -> Result<Option<Self>> {
        match folder.symlink_metadata(path) {
            Ok(found) => Ok(Some(Self::of(&found))),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    fn of(found: &Metadata) -> Self {
        let contents = (!found.is_dir()).then(|| (found.len(), found.mtime(), found.mtime_nsec()));
        Self { kind: found.mode() >> 12, inode: found.ino(), contents }
    }

    fn is_directory(&self) -> bool {
        self.contents.is_none()
    }
}

/// Why a commit that had begun to change a folder is not whole. Paths are within that folder.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.problem())]
#[expect(missing_docs, reason = "`problem` spells each out")]
pub enum Unfinished {
    /// The other steps were made, apart from removals, and the journal is gone. `kept` has the drafts that are left.
    Step { path: String, cause: Errno, kept: Vec<String> },
    /// The journal cannot be acted on.
    Journal(Errno),
}

impl Unfinished {
    pub(crate) fn problem(&self) -> pysolate_contract::Problem {
        match self {
            Self::Step { path, cause, kept } => (
                format!("a commit to it was interrupted, and could not be finished at {path:?}: {cause}"),
                format!("check that path{}, and go on", super::list(kept)),
            ),
            Self::Journal(cause) => (
                format!("its {JOURNAL} tells of an interrupted commit, but cannot be used: {cause}"),
                "use the folder once as the user who made that commit, or check the folder and delete the file".into(),
            ),
        }
        .into()
    }
}

/// A journal that is being written. Dropping it undoes the commit, unless it is ready.
pub(super) struct Journal<'a> {
    folder: &'a Dir,
    file: File,
    steps: Vec<Step>,
    ready: bool,
}

impl<'a> Journal<'a> {
    pub(super) fn begin(folder: &'a Dir, steps: Vec<Step>) -> Result<Self> {
        let file =
            HostFile::open_with_mode(folder, JOURNAL, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, 0o600)?.file;
        let mut journal = Self { folder, file, steps, ready: false };
        let body = postcard::to_stdvec(&(home(folder, &journal.file)?, &journal.steps)).map_err(|_| Errno::Io)?;
        journal.file.write_all(&[HEADER, &body].concat())?;
        Ok(journal)
    }

    /// From here on, the commit is finished and not undone.
    pub(super) fn mark_ready(&mut self) -> Result<()> {
        self.file.write_all(READY)?;
        Ok(self.file.sync_all()?)
    }

    /// Takes the steps, once every folder's journal is ready.
    pub(super) fn finish(mut self) -> Result<(), Unfinished> {
        self.ready = true;
        let (mut failed, mut kept) = (None, Vec::new());
        for step in &self.steps {
            // A name that was to go may be all that is left of a file that did not get its new one.
            if failed.is_some() && matches!(step, Step::Remove { .. }) {
                continue;
            }
            if let Err(cause) = step.take(self.folder) {
                failed.get_or_insert((step.path().to_owned(), cause));
                kept.extend(step.draft().filter(|draft| self.folder.symlink_metadata(draft).is_ok()).cloned());
            }
        }
        self.folder.remove_file(JOURNAL).map_err(|error| Unfinished::Journal(error.into()))?;
        failed.map_or(Ok(()), |(path, cause)| Err(Unfinished::Step { path, cause, kept }))
    }
}

impl Drop for Journal<'_> {
    fn drop(&mut self) {
        if !self.ready {
            for name in self.steps.iter().filter_map(Step::draft).map(String::as_str).chain([JOURNAL]) {
                // What cannot be removed has changed nothing.
                let _ = self.folder.remove_file(name);
            }
        }
    }
}

/// What ties a journal to the place and the user that wrote it, so that one from an archive or a clone does nothing.
fn home(folder: &Dir, journal: &File) -> io::Result<(u64, u64, u32)> {
    let journal = journal.metadata()?;
    Ok((folder.dir_metadata()?.ino(), journal.ino(), journal.uid()))
}

impl Step {
    fn path(&self) -> &str {
        match self {
            Self::Remove { path, .. } | Self::MakeDirectory { path, .. } => path,
            Self::Publish { path, .. } | Self::SetMode { path, .. } => path,
        }
    }

    fn draft(&self) -> Option<&String> {
        if let Self::Publish { draft, .. } = self { Some(draft) } else { None }
    }

    fn take(&self, folder: &Dir) -> Result<()> {
        let now = Mark::at(folder, self.path())?;
        match (self, now) {
            (Self::Remove { path, old }, Some(now)) if now == *old && now.is_directory() => {
                Ok(folder.remove_dir(path)?)
            }
            (Self::Remove { path, old }, Some(now)) if now == *old => Ok(folder.remove_file(path)?),
            (Self::Remove { old, .. }, Some(now)) if now.kind == old.kind => Err(Errno::Exist),
            (Self::Remove { .. }, _) => Ok(()),
            (Self::MakeDirectory { .. }, Some(now)) if now.is_directory() => Ok(()),
            (Self::MakeDirectory { path, mode }, _) => Ok(folder.create_dir_with(path, DirBuilder::new().mode(*mode))?),
            (Self::Publish { path, draft, old }, now) => match Mark::at(folder, draft)? {
                None if now.is_none() || now == *old => Err(Errno::NoEntry),
                None => Ok(()),
                Some(_) if now == *old => Ok(folder.rename(draft, folder, path)?),
                Some(_) => Err(Errno::Exist),
            },
            (Self::SetMode { path, mode }, _) => host::set_mode_at(folder, path, *mode),
        }
    }
}

/// Finishes or undoes a commit to this folder that was killed. One that is under way is left alone.
pub fn finish_commit(folder: &Dir) -> Result<(), Unfinished> {
    if folder.symlink_metadata(JOURNAL).is_err() {
        return Ok(());
    }
    match super::try_lock(folder) {
        Some(_held) => recover(folder),
        None => Ok(()),
    }
}

/// The same, for a caller that holds the folder's lock.
pub(super) fn recover(folder: &Dir) -> Result<(), Unfinished> {
    match read(folder).map_err(Unfinished::Journal)? {
        Some((journal, true)) => journal.finish(),
        _undone_as_it_drops => Ok(()),
    }
}

/// The folder's journal, and whether it is marked ready.
fn read(folder: &Dir) -> Result<Option<(Journal<'_>, bool)>> {
    let file = match HostFile::open(folder, JOURNAL, OFlags::RDWR) {
        Err(Errno::NoEntry) => return Ok(None),
        opened => opened?.file,
    };
    let mut bytes = Vec::new();
    (&file).take(MAX_BYTES).read_to_end(&mut bytes)?;
    let body = bytes.strip_prefix(HEADER).or(HEADER.starts_with(&bytes).then_some(&[])).ok_or(Errno::Invalid)?;
    let (steps, ready) = match postcard::take_from_bytes::<((u64, u64, u32), Vec<Step>)>(body) {
        Ok(((written_at, steps), rest)) => {
            let user = rustix::process::geteuid();
            let is_ours = written_at == home(folder, &file)? && (user.is_root() || user.as_raw() == written_at.2);
            let guarded =
                |step: &Step| is_guarded(folder, step.path()) || step.draft().is_some_and(|at| is_guarded(folder, at));
            if !is_ours || steps.iter().any(guarded) {
                return Err(Errno::NotPermitted);
            }
            (steps, rest == READY)
        }
        // It was killed as it wrote this, before it had made any draft.
        Err(postcard::Error::DeserializeUnexpectedEnd) => (Vec::new(), false),
        Err(_) => return Err(Errno::Invalid),
    };
    Ok(Some((Journal { folder, file, steps, ready: false }, ready)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "a=1 b=2 gone=3 kind=4";
    const NEW: &str = "a=2 b=1 kind/ new=5";

    fn tree(folder: &Dir) -> String {
        let names = folder.entries().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let show = |name| folder.read_to_string(&name).map_or(format!("{name}/"), |text| format!("{name}={text}"));
        let mut entries: Vec<_> = names.map(show).collect();
        entries.sort();
        entries.join(" ")
    }

    /// A folder whose commit from `OLD` to `NEW` was killed while it staged, or else after this many steps.
    fn killed(after: Option<usize>) -> (tempfile::TempDir, Dir) {
        let real = tempfile::tempdir().unwrap();
        let folder = Dir::open_ambient_dir(real.path(), cap_std::ambient_authority()).unwrap();
        OLD.split(' ').filter_map(|it| it.split_once('=')).for_each(|(name, text)| folder.write(name, text).unwrap());
        let mark = |path| Mark::at(&folder, path).unwrap();
        let remove = |path| Step::Remove { old: mark(path).unwrap(), path: String::from(path) };
        let publish = |path| Step::Publish { old: mark(path), draft: format!("{path}.tmp"), path: String::from(path) };
        let make = Step::MakeDirectory { path: "kind".into(), mode: 0o700 };
        let steps = vec![remove("kind"), publish("a"), publish("b"), make, publish("new"), remove("gone")];
        let mut journal = Journal::begin(&folder, steps).unwrap();
        folder.write("new.tmp", "5").and_then(|()| folder.hard_link("b", &folder, "a.tmp")).unwrap();
        if let Some(count) = after {
            folder.hard_link("a", &folder, "b.tmp").unwrap();
            journal.mark_ready().unwrap();
            journal.steps[..count].iter().for_each(|step| step.take(&folder).unwrap());
        }
        journal.ready = true;
        drop(journal);
        (real, folder)
    }

    #[test]
    fn a_commit_that_is_killed_at_any_point_ends_undone_or_whole() {
        for after in [None].into_iter().chain((0..=6).map(Some)) {
            let (_real, folder) = killed(after);
            assert_eq!((finish_commit(&folder), &*tree(&folder)), (Ok(()), after.map_or(OLD, |_| NEW)), "{after:?}");
        }
    }

    #[test]
    fn what_was_changed_since_is_kept_and_reported() {
        let (_real, folder) = killed(Some(1));
        folder.write("new", "mine").unwrap();
        let kept = vec!["new.tmp".into()];
        assert_eq!(finish_commit(&folder), Err(Unfinished::Step { path: "new".into(), cause: Errno::Exist, kept }));
        assert_eq!((finish_commit(&folder), &*tree(&folder)), (Ok(()), "a=2 b=1 gone=3 kind/ new.tmp=5 new=mine"));
    }

    #[test]
    fn a_commit_under_way_and_a_journal_from_elsewhere_are_left_alone() {
        let ((_real, folder), (_other, other)) = (killed(Some(0)), killed(Some(0)));
        let held = crate::commit::try_lock(&folder);
        assert_eq!((finish_commit(&folder), folder.exists("gone")), (Ok(()), true));
        drop(held);
        folder.write(JOURNAL, other.read(JOURNAL).unwrap()).unwrap();
        assert_eq!(
            (finish_commit(&folder), folder.exists("gone")),
            (Err(Unfinished::Journal(Errno::NotPermitted)), true)
        );
    }
}
