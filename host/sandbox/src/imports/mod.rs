//! The Host's side of `wit/guest.wit`.

mod arrays;
mod calls;
mod files;
mod handover;
mod process;

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, HasSelf, Linker};

use crate::bindings::pysolate::guest as wit;
use crate::state::State;

const NATIVE: &str = "pysolate:guest/native@0.1.0";

pub(crate) fn add_to_linker(linker: &mut Linker<State>, guest: &Component) -> wasmtime::Result<()> {
    wit::plm::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    wit::hints::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    wit::arrays::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    wit::process::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    wit::files::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    wit::handover::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    // Generated bindings would copy the place.
    let mut memory = linker.instance("pysolate:guest/memory@0.1.0")?;
    memory.func_wrap("receive-array", arrays::receive)?;
    memory.func_wrap("locate", handover::locate)?;

    // The guest still lists these, but the merge has taken away every call of them.
    let (engine, guest) = (guest.engine(), guest.component_type());
    if let Some(ComponentItem::ComponentInstance(native)) = guest.get_import(engine, NATIVE).map(|import| import.ty) {
        let mut instance = linker.instance(NATIVE)?;
        for (name, _) in native.exports(engine) {
            instance.func_new(name, |_, _, _, _| wasmtime::bail!("the guest was not merged"))?;
        }
    }
    Ok(())
}
