//! Puts a state's memory into a fresh guest, and takes the next state's out of it.
//!
//! Invariant: the Host touches a guest's memory only while that is not running, and only where `grow` has just said
//! that it is. The merge writes `grow`, so no guest can make it say anything else.

use std::ops::Range;
use std::sync::Arc;

use pysolate_state::Memory;
use wasmtime::{Result, ensure, format_err};

use crate::bindings;
use crate::pagemap::Pagemap;
use crate::state::{Place, Store};

/// WebAssembly's page.
const GROWTH: usize = 64 << 10;

/// A guest that never runs, whose memory is therefore its image.
pub(crate) struct Pristine {
    place: Place,
    pagemap: Pagemap,
    _owner: parking_lot::Mutex<Store>,
}

impl AsRef<[u8]> for Pristine {
    fn as_ref(&self) -> &[u8] {
        let whole = &self.place.whole;
        // SAFETY: this holds the store, whose memory never moves, and which is never used again.
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(whole.start), whole.len()) }
    }
}

impl Pristine {
    pub async fn new(instance: bindings::Guest, mut store: Store) -> Result<Arc<Self>> {
        let place = grow(&instance, &mut store, 0).await?;
        Ok(Arc::new(Self { place, pagemap: Pagemap::open(), _owner: store.into() }))
    }
}

pub(crate) async fn grow(instance: &bindings::Guest, store: &mut Store, bytes: usize) -> Result<Place> {
    store.0.data_mut().memory.place = None;
    instance.call_grow(&mut *store.0, (bytes / GROWTH).try_into()?).await?;
    let place = store.0.data_mut().memory.place.take();
    // A memory of all 4 GiB has its end at address 0.
    place.filter(|place| place.stack < place.whole.len()).ok_or_else(|| format_err!("its memory is too large to keep"))
}

/// Gives a guest that has not run yet a memory which was made from its image.
pub(crate) async fn restore(instance: &bindings::Guest, store: &mut Store, memory: &Memory) -> Result<()> {
    let Place { whole, .. } = grow(instance, store, memory.growth()).await?;
    let state = store.0.data_mut();
    ensure!(state.memory.image == Some(memory.size() - memory.growth()), "the state is for another image");
    // SAFETY: wasmtime has checked that these bytes are the guest's memory. Nothing else refers to them while its store
    // is borrowed exclusively.
    let whole = unsafe {
        std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut::<u8>(whole.start), whole.len())
    };
    for (address, segment) in memory.segments() {
        let place = &mut whole[address..][..segment.size()];
        match segment.file() {
            // SAFETY: a segment lies past the image, whose size was just checked, and is whole pages of WebAssembly.
            Some(file) => unsafe { state.arrays.loan.lend(place, file, 0) }?,
            None => place.copy_from_slice(&segment.read(0..segment.size())),
        }
    }
    memory.pages().for_each(|(address, page)| whole[address..][..page.len()].copy_from_slice(page));
    Ok(())
}

/// A guest that has ended, and the parts of its memory that may differ from what it started with.
pub(crate) struct Ended {
    pub store: Store,
    place: Place,
    touched: Vec<Range<usize>>,
}

impl Ended {
    pub async fn new(instance: &bindings::Guest, mut store: Store, pristine: &Pristine) -> Result<Self> {
        let place = grow(instance, &mut store, 0).await?;
        let mut ended = Self { store, place, touched: Vec::new() };
        ended.touched = pristine.pagemap.touched(ended.bytes());
        // Nothing on an idle stack matters.
        let stack = ended.place.stack / GROWTH * GROWTH;
        ended.touched.iter_mut().for_each(|range| range.start = range.start.max(stack));
        Ok(ended)
    }

    fn bytes(&self) -> &[u8] {
        let whole = &self.place.whole;
        // SAFETY: this holds the store, and its guest has not run since it said where its memory is.
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(whole.start), whole.len()) }
    }

    /// How much [`memory`](Self::memory) has to compare.
    pub fn work(&self) -> usize {
        self.touched.iter().map(ExactSizeIterator::len).sum()
    }

    pub fn memory(&self, before: &Memory) -> Memory {
        before.succeed(self.bytes(), &self.touched)
    }
}
