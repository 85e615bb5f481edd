//! Arrays that go straight into a guest's memory. As a result, a `list<u8>` would be copied three times.
//!
//! Invariant: a guest is given a body only after it has taken it, and then once.

use pysolate_vfs::MAX_PATH;
use wasmtime::component::WasmList;
use wasmtime::{Result, StoreContextMut, format_err};

use crate::bindings::pysolate::guest::arrays;
use crate::state::{State, Taken};

impl arrays::Host for State {
    async fn offer(&mut self, line: u32, path: String) -> Option<u64> {
        if path.len() > MAX_PATH { None } else { self.host.offer(line, &path).await }
    }

    async fn claim(&mut self, token: u64, occurrence: arrays::Occurrence) -> bool {
        let body = if occurrence.path.len() > MAX_PATH { None } else { self.host.claim(token, &occurrence).await };
        body.map(|body| self.arrays.taken = Some(Taken::Claimed(body))).is_some()
    }

    fn dataset(&mut self) -> Option<(arrays::Schema, u32)> {
        let dataset = self.arrays.dataset.take()?;
        self.arrays.taken = Some(Taken::Dataset(dataset.clone()));
        Some((dataset.schema.clone(), dataset.size as u32))
    }
}

pub(super) fn receive(
    mut store: StoreContextMut<'_, State>,
    (origin, place): (WasmList<u8>, WasmList<u8>),
) -> Result<()> {
    let unfit = || format_err!("it asked for an array that it had not taken, or gave no place that fits it");
    let length = place.len();
    let [origin, address] = [origin, place].map(|list| list.as_le_slice(&store).as_ptr().addr());
    let state = store.data_mut();
    // SAFETY: wasmtime has checked that these bytes lie in the guest's memory, which the system mapped and which never
    // moves. The guest is not running, and nothing else refers to them while the store is borrowed exclusively.
    let place = unsafe { std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(address), length) };
    match state.arrays.taken.take().ok_or_else(unfit)? {
        Taken::Claimed(body) => body(place).then_some(()).ok_or_else(unfit),
        Taken::Dataset(dataset) if dataset.size == length => {
            // A false origin can only be past the true one, which makes this too large.
            let in_image = state.memory.image.unwrap_or(usize::MAX).saturating_sub(address.saturating_sub(origin));
            // SAFETY: the place is in the memory of the guest that has this loan, and is past its image from
            // `in_image` on.
            let shared = unsafe { dataset.put(place, in_image, &mut state.arrays.loan) }?;
            state.usage.shared_bytes.get_or_init(|| shared);
            Ok(())
        }
        Taken::Dataset(_) => Err(unfit()),
    }
}
