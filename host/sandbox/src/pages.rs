//! An array for many guests, and the lending of its pages, or of a state's, to one.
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

use pysolate_state::sealed_file;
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

/// The addresses at which one guest has been lent pages, and all those between.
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
        let (page, address) = (rustix::param::page_size(), place.as_mut_ptr());
        let shared = in_image.min(place.len()).next_multiple_of(page)..place.len() / page * page;
        if shared.is_empty() || !address.addr().is_multiple_of(page) || loan.0.is_some() {
            return file.read_exact_at(place, 0).map(|()| 0);
        }
        // SAFETY: these are whole pages past the image.
        unsafe { loan.lend(&mut place[shared.clone()], file, shared.start as u64) }?;
        file.read_exact_at(&mut place[..shared.start], 0)?;
        file.read_exact_at(&mut place[shared.end..], shared.end as u64)?;
        Ok(shared.len())
    }
}

impl Loan {
    /// Maps a sealed file, from `offset` on, privately over `place`. After a failure, the guest must not run again.
    ///
    /// # Safety
    ///
    /// `place` must be whole pages in the memory of the guest that has this loan, past its image.
    pub unsafe fn lend(&mut self, place: &mut [u8], file: &File, offset: u64) -> io::Result<()> {
        let Range { start, end } = place.as_mut_ptr_range();
        // It is noted first, since even a mapping that fails may remove what was there.
        let lent = self.0.get_or_insert(start.expose_provenance()..end.addr());
        *lent = lent.start.min(start.addr())..lent.end.max(end.addr());
        // SAFETY: `place` is borrowed exclusively, and its pages stay readable, writable and private.
        Ok(unsafe { rustix::mm::mmap(start.cast(), place.len(), READ_WRITE, IN_PLACE, file, offset) }.map(drop)?)
    }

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
