//! An array for many guests, and the lending of its pages to one.
//!
//! wasmtime reuses a guest's memory for later runs, and cleans it by dropping its dirty pages. Under a mapping that it
//! does not know of, that would show the array to the next run.
//!
//! Invariant: pages are lent only past the guest's image, where wasmtime has plain zeroed memory, and that is put
//! back before wasmtime sees the memory again. The lent file is sealed, so nothing can change or shorten it.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use rustix::mm::{MapFlags, ProtFlags};

use crate::bindings::pysolate::guest::arrays::Schema;

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);
const IN_PLACE: MapFlags = MapFlags::PRIVATE.union(MapFlags::FIXED).union(MapFlags::NORESERVE);

/// An array that never changes, and that each of many guests has as its own.
pub struct Dataset {
    pub(crate) schema: Schema,
    /// In bytes.
    pub size: usize,
    pages: Pages,
}

enum Pages {
    /// A sealed file in memory.
    Lendable(File),
    Plain(Box<[u8]>),
}

/// The addresses at which one guest has a dataset's pages.
#[derive(Default)]
pub(crate) struct Loan(Option<Range<usize>>);

impl Dataset {
    /// Copies `bytes`. Guests share the pages of a `lendable` one until they write to them, where the system can.
    pub fn new(schema: Schema, bytes: &[u8], lendable: bool) -> Self {
        let file = lendable.then(|| sealed_file(bytes).ok()).flatten();
        Self { schema, size: bytes.len(), pages: file.map_or_else(|| Pages::Plain(bytes.into()), Pages::Lendable) }
    }

    /// Makes `place`, which is of the same length, hold these bytes. It says how many of them are shared.
    ///
    /// # Safety
    ///
    /// `place` must be in the memory of the guest that has `loan`, and from `in_image` on, be past its image.
    pub(crate) unsafe fn put(&self, place: &mut [u8], in_image: usize, loan: &mut Loan) -> io::Result<usize> {
        let file = match &self.pages {
            Pages::Lendable(file) => file,
            Pages::Plain(bytes) => {
                place.copy_from_slice(bytes);
                return Ok(0);
            }
        };
        let (page, address, lent) = (rustix::param::page_size(), place.as_mut_ptr(), &mut loan.0);
        let shared = in_image.min(place.len()).next_multiple_of(page)..place.len() / page * page;
        if shared.is_empty() || !address.addr().is_multiple_of(page) || lent.is_some() {
            return file.read_exact_at(place, 0).map(|()| 0);
        }
        let start = address.wrapping_add(shared.start);
        // It is noted first, since even a mapping that fails may remove what was there.
        *lent = Some(start.expose_provenance()..start.addr() + shared.len());
        // SAFETY: these are whole pages of `place`, which is borrowed exclusively, and they stay readable, writable and
        // private. A failure ends the guest before it runs again.
        unsafe { rustix::mm::mmap(start.cast(), shared.len(), READ_WRITE, IN_PLACE, file, shared.start as u64) }?;
        file.read_exact_at(&mut place[..shared.start], 0)?;
        file.read_exact_at(&mut place[shared.end..], shared.end as u64)?;
        Ok(shared.len())
    }
}

impl Loan {
    /// Puts zeroed memory in place of the lent pages. If that fails, the guest's memory must never be reused.
    ///
    /// # Safety
    ///
    /// The guest's store must still exist, and the guest must not be running.
    pub unsafe fn recall(&mut self) -> io::Result<()> {
        let Some(lent) = self.0.take() else { return Ok(()) };
        let start = std::ptr::with_exposed_provenance_mut(lent.start);
        // SAFETY: the store still owns these addresses, since a guest's memory has its whole range reserved and never
        // moves or shrinks. Nothing is using them.
        Ok(unsafe { rustix::mm::mmap_anonymous(start, lent.len(), READ_WRITE, IN_PLACE) }.map(drop)?)
    }
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn sealed_file(bytes: &[u8]) -> io::Result<File> {
    use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

    let file = File::from(memfd_create("pysolate-family", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
    file.write_all_at(bytes, 0)?;
    fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL)?;
    Ok(file)
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
fn sealed_file(_: &[u8]) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}
