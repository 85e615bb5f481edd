//! What a cell needs to hand its open files and its memory on.

use wasmtime::component::WasmList;
use wasmtime::{Result, StoreContextMut};

use crate::bindings::pysolate::guest::handover;
use crate::state::{Place, State};

impl handover::Host for State {
    fn open_count(&mut self) -> u32 {
        self.handover.open
    }

    fn detach(&mut self) {
        self.handover.detaching = true;
    }

    fn detached(&mut self) -> Vec<u8> {
        self.handover.detached.take().unwrap_or_default()
    }

    fn attach(&mut self, file: Vec<u8>) {
        self.handover.attaching = Some(file);
    }

    fn ready(&mut self) {
        self.handover.ready = true;
    }
}

pub(super) fn locate(mut store: StoreContextMut<'_, State>, (stack, end): (WasmList<u8>, WasmList<u8>)) -> Result<()> {
    let [start, end] = [&stack, &end].map(|list| list.as_le_slice(&store).as_ptr().expose_provenance());
    store.data_mut().memory.place = Some(Place { whole: start..end, stack: stack.len() });
    Ok(())
}
