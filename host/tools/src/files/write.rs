//! Writes a whole file: the contents early, and the name at the call.
//!
//! Invariant: staging makes no name and decides nothing. The commit resolves the path afresh, so a draft that was
//! made for another directory is only wasted work.

use std::borrow::Cow;
use std::io::{self, ErrorKind, Read};
use std::sync::Arc;

use async_trait::async_trait;
use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, MetadataExt};
use pysolate_contract::{Call, Failure, Hooks, Reply, Staged, Tool};
use pysolate_vfs::{Draft, Likeness, is_guarded};
use rustix::fs::{Access, AtFlags, Mode, OFlags};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::place::{self, End, Place, Problem};
use super::{read, style};
use crate::common::{self, blocking, quoted, refusal};

/// Each early draft holds a descriptor. Past this many in a folder, contents are written at the call.
const MAX_DRAFTS: usize = 64;

#[derive(Clone)]
pub(super) struct Writer {
    /// Its counter in each run's tally.
    counter: Arc<str>,
    folder: Arc<Dir>,
    limit: u64,
    drafts: Arc<Semaphore>,
}

struct Pending {
    writer: Writer,
    call: Call,
    early: Option<Early>,
}

struct Early {
    draft: Draft,
    /// The directory that it was made in, which gave it its file system, group and default permissions.
    made_in: (Vec<String>, [u64; 2]),
    _held: OwnedSemaphorePermit,
}

impl Writer {
    pub fn new(name: &str, folder: Arc<Dir>, limit: u64) -> Self {
        Self { counter: format!("{name}.write").into(), folder, limit, drafts: Semaphore::new(MAX_DRAFTS).into() }
    }

    fn draft(&self, call: &Call) -> Option<Early> {
        let (path, mut content) = arguments(call);
        let held = self.drafts.clone().try_acquire_owned().ok().filter(|_| content.len() as u64 <= self.limit)?;
        let place = self.target(path).ok()?;
        let draft = Draft::unnamed(&self.folder, &place.above.join("/"), &mut content).ok()??;
        draft.sync().ok()?;
        Some(Early { draft, made_in: identity(&place).ok()?, _held: held })
    }

    /// Where a path leads, if a file may be written there.
    fn target(&self, path: &str) -> Result<Place, Failure> {
        let place = place::find(&self.folder, path).map_err(|problem| problem.at(path))?;
        let rest = match &place.end {
            _ if path.ends_with('/') => return Err(Problem::IsDirectory.at(path)),
            End::Directory => return Err(Problem::IsDirectory.at(path)),
            End::Entry(_, found) if !found.is_file() => return Err(Problem::Special.at(path)),
            End::Entry(name, _) => std::slice::from_ref(name),
            End::Missing(names) => names,
        };
        if is_guarded(&self.folder, &[&place.above, rest].concat().join("/")) {
            let problem = "is Git's or Pysolate's own, and they act on what they find there; write to the working tree";
            return Err(refusal("denied", format!("{} {problem}", quoted(path))));
        }
        Ok(place)
    }

    fn publish(&self, place: Place, mut content: &[u8], early: Option<Early>) -> Result<(), Problem> {
        let (here, at) = (identity(&place)?, place.above.join("/"));
        let (names, old) = match place.end {
            End::Entry(name, _) => {
                // A rename would replace a file that this user may not write to.
                rustix::fs::accessat(&place.dir, &name, Access::WRITE_OK, AtFlags::empty())?;
                let old = Likeness::of(&place.dir, &name)?;
                (vec![name], Some(old))
            }
            End::Missing(names) => (names, None),
            End::Directory => (Vec::new(), None),
        };
        let (name, parents) = names.split_last().ok_or(Problem::IsDirectory)?;
        let draft = match early.filter(|early| early.made_in == here) {
            Some(Early { draft, .. }) => old.as_ref().map_or(Ok(()), |old| draft.inherit(old)).map(|()| draft)?,
            None => {
                let draft = Draft::new(&self.folder, &at, &mut content, old.as_ref())?;
                draft.sync().map(|()| draft)?
            }
        };
        let mut dir = place.dir;
        for parent in parents {
            match dir.create_dir(parent) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
                _ => sync(&dir),
            }
            dir = dir.open_dir_nofollow(parent)?;
        }
        draft.publish(&dir, name)?;
        sync(&dir);
        Ok(())
    }
}

#[async_trait]
impl Tool for Writer {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        Box::new(Pending { writer: self.clone(), call: call.clone(), early: None }).commit().await
    }

    fn hooks(&self) -> Hooks {
        let mut hooks = Hooks::default();
        hooks.stage = true;
        hooks
    }

    async fn stage(&self, call: &Call) -> Result<Box<dyn Staged>, Failure> {
        let (writer, call) = (self.clone(), call.clone());
        Ok(Box::new(blocking(0, move |_| Ok(Pending { early: writer.draft(&call), writer, call })).await?))
    }
}

#[async_trait]
impl Staged for Pending {
    async fn commit(self: Box<Self>) -> Result<Reply, Failure> {
        let Self { writer, call, early } = *self;
        blocking(0, move |_| {
            let path = arguments(&call).0;
            let place = writer.target(path)?;
            let content = content(&call, &place).map_err(|error| Problem::Io(error).at(path))?;
            let (size, limit) = (content.len() as u64, writer.limit);
            if !call.tally.charge(&writer.counter, size, limit) {
                return Err(Failure::over_limit(format!(
                    "a run may write {limit} bytes to this folder; write less, or raise max_written"
                )));
            }
            let early = early.filter(|_| matches!(content, Cow::Borrowed(_)));
            writer.publish(place, &content, early).map_err(|problem| {
                call.tally.refund(&writer.counter, size);
                problem.at(path)
            })?;
            Ok(Reply::new(size as i64))
        })
        .await
    }
}

fn arguments(call: &Call) -> (&str, &[u8]) {
    (common::text(call, "path").unwrap_or_default(), call.args.get("content").map(common::bytes).unwrap_or_default())
}

/// The bytes to write. Text takes the style of a file that the program could have read.
fn content<'a>(call: &'a Call, place: &Place) -> io::Result<Cow<'a, [u8]>> {
    let (Some(text), Ok(file)) = (common::text(call, "content"), read::open(place)) else {
        return Ok(arguments(call).1.into());
    };
    let mut old = Vec::new();
    if file.metadata()?.len() <= call.max_result_bytes {
        file.take(call.max_result_bytes).read_to_end(&mut old)?;
    }
    Ok(style::restyle(text, &old))
}

fn identity(place: &Place) -> io::Result<(Vec<String>, [u64; 2])> {
    place.dir.dir_metadata().map(|dir| (place.above.clone(), [dir.dev(), dir.ino()]))
}

/// Makes a directory's new name survive a power cut. The name is there already, so a failure is not the call's.
fn sync(dir: &Dir) {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let _ = rustix::fs::openat(dir, ".", flags, Mode::empty()).and_then(rustix::fs::fsync);
}
