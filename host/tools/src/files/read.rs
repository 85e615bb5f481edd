//! Reads and lists.
//!
//! Invariant: a version is the digest of the result itself, and a check reads again. Timestamps cannot stand in: they
//! miss a change within one tick, a write through a mapping, and the rest of a long write.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::sync::Arc;

use async_trait::async_trait;
use cap_std::fs::Dir;
use pysolate_abi::Value;
use pysolate_contract::{Call, Failure, Hooks, Reply, Tool, Validation};
use rustix::fs::{Mode, OFlags};

use super::place::{self, End, Place, Problem};
use crate::common::{self, ENTRY_BYTES, Progress, blocking};

#[derive(Clone, Copy)]
pub(super) enum View {
    Text,
    Bytes,
    Listing,
}

pub(super) struct Reader {
    pub folder: Arc<Dir>,
    pub view: View,
}

#[async_trait]
impl Tool for Reader {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        let (folder, view, call) = (self.folder.clone(), self.view, call.clone());
        blocking(call.max_result_bytes, move |progress| {
            let path = common::text(&call, "path").unwrap_or_default();
            let place = place::find(&folder, path).map_err(|problem| problem.at(path))?;
            let value = match view {
                View::Text => common::decode(&read(place, path, progress)?, path)?.into(),
                View::Bytes => Value::Bytes(read(place, path, progress)?),
                View::Listing => list(place, path, common::flag(&call, "recursive", false), progress)?,
            };
            let version = match &value {
                Value::List(_) => blake3::hash(value.to_string().as_bytes()),
                contents => blake3::hash(common::bytes(contents)),
            };
            Ok(Reply::new(value).versioned(version.to_string()))
        })
        .await
    }

    fn hooks(&self) -> Hooks {
        let mut hooks = Hooks::default();
        hooks.validate = true;
        hooks
    }

    async fn validate(&self, call: &Call, version: &str) -> Result<Validation, Failure> {
        let now = self.call(call).await?;
        Ok(if now.version.as_deref() == Some(version) { Validation::Confirmed } else { Validation::Replaced(now) })
    }
}

fn read(place: Place, path: &str, progress: &mut Progress) -> Result<Vec<u8>, Failure> {
    const CHUNK: u64 = 1 << 20;
    let (mut file, mut data) = (open(&place).map_err(|problem| problem.at(path))?, Vec::new());
    // The length is not asked for, since the file may be growing.
    while let count @ 1.. = (&mut file).take(CHUNK).read_to_end(&mut data).map_err(|it| Problem::Io(it).at(path))? {
        progress.add(count as u64)?;
    }
    Ok(data)
}

pub(super) fn open(place: &Place) -> Result<File, Problem> {
    let name = match &place.end {
        End::Entry(name, found) if found.is_file() => name,
        End::Entry(..) => return Err(Problem::Special),
        End::Directory => return Err(Problem::IsDirectory),
        End::Missing(_) => return Err(ErrorKind::NotFound.into()),
    };
    // The name may have been given to something else since.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::openat(&place.dir, name, flags, Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(Problem::Special) }
}

fn list(place: Place, path: &str, recursive: bool, progress: &mut Progress) -> Result<Value, Failure> {
    match place.end {
        End::Directory => {}
        End::Entry(..) => return Err(Problem::from(ErrorKind::NotADirectory).at(path)),
        End::Missing(_) => return Err(Problem::from(ErrorKind::NotFound).at(path)),
    }
    let base: String = place.above.iter().map(|name| format!("{name}/")).collect();
    let (mut pending, mut found) = (vec![String::new()], Vec::new());
    while let Some(below) = pending.pop() {
        let entries = match place.dir.read_dir(format!("./{below}")) {
            Ok(entries) => entries,
            Err(error) if below.is_empty() => return Err(Problem::Io(error).at(path)),
            // One closed or vanished directory does not spoil the listing of a tree.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => continue,
            Err(error) => return Err(Problem::Io(error).at(&format!("{base}{below}"))),
        };
        for entry in entries {
            let entry = entry.map_err(|error| Problem::Io(error).at(path))?;
            let (Ok(name), Ok(metadata)) = (entry.file_name().into_string(), entry.metadata()) else { continue };
            let (kind, size) = match &metadata {
                it if it.is_file() => ("file", it.len()),
                it if it.is_dir() => ("directory", 0),
                it if it.is_symlink() => ("symlink", 0),
                _ => ("other", 0),
            };
            if recursive && metadata.is_dir() {
                pending.push(format!("{below}{name}/"));
            }
            let path = format!("{base}{below}{name}");
            progress.add((ENTRY_BYTES + name.len() + path.len()) as u64)?;
            found.push((path, name, kind, size as i64));
        }
    }
    Ok(common::listing(found))
}
