//! A large stretch of a guest's memory, which later guests map in place of copying it.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustix::process::{Resource, getrlimit};

use crate::blob::{Digest, Name, Sink};

/// The most that one holds. Each costs a cell one mapping.
pub(crate) const SEGMENT: usize = 16 << 20;
/// The part of it that is one blob.
pub(crate) const CHUNK: usize = 1 << 20;

/// How many segments hold a descriptor. They may take a quarter of the process's.
static FILES: AtomicU64 = AtomicU64::new(0);

/// Bytes that never change.
pub struct Segment {
    contents: Contents,
    len: usize,
    pub(crate) chunks: Vec<Arc<Name>>,
}

enum Contents {
    Sealed(File),
    Plain(Box<[u8]>),
}

impl Segment {
    pub(crate) fn new(bytes: &[u8], chunks: Vec<Arc<Name>>) -> Self {
        let has_room = FILES.load(Relaxed) < getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 4;
        let file = has_room.then(|| sealed_file(bytes).ok()).flatten();
        FILES.fetch_add(file.is_some().into(), Relaxed);
        Self {
            contents: file.map_or_else(|| Contents::Plain(bytes.into()), Contents::Sealed),
            len: bytes.len(),
            chunks,
        }
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.len
    }

    /// A sealed file of its bytes, where the system has such files and the process has room for one.
    pub fn file(&self) -> Option<&File> {
        if let Contents::Sealed(file) = &self.contents { Some(file) } else { None }
    }

    /// A copy of some of its bytes, unless it can lend them.
    pub fn read(&self, range: Range<usize>) -> Cow<'_, [u8]> {
        match &self.contents {
            Contents::Plain(bytes) => bytes[range].into(),
            Contents::Sealed(file) => {
                let mut bytes = vec![0; range.len()];
                file.read_exact_at(&mut bytes, range.start as u64).expect("a sealed file in memory keeps its bytes");
                bytes.into()
            }
        }
    }

    pub(crate) fn store(&self, sink: &mut dyn Sink) -> Vec<Digest> {
        let packed = |start: usize| lz4_flex::block::compress(&self.read(start..self.len.min(start + CHUNK))).into();
        self.chunks.iter().enumerate().map(|(index, name)| name.store(sink, || packed(index * CHUNK))).collect()
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        FILES.fetch_sub(self.file().is_some().into(), Relaxed);
    }
}

/// A file in memory that nothing can change or shorten.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub fn sealed_file(bytes: &[u8]) -> io::Result<File> {
    use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

    let file = File::from(memfd_create("pysolate-pages", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
    file.write_all_at(bytes, 0)?;
    fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL)?;
    Ok(file)
}

/// This system has no sealed files.
#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
pub fn sealed_file(_: &[u8]) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}
