//! The `memory` import, which puts a body straight into a guest's memory.
//!
//! A `list<u8>` would be copied three times, and be in the guest twice. wasmtime shows a component's memory only to
//! the code that lowers a result, so the writing is done there, and the interface is linked by hand.
//!
//! Invariant: the guest's address and length are checked against its memory and against the body.

use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex};

use wasmtime::component::__internal::{CanonicalAbiInfo, InstanceType, InterfaceType, LowerContext};
use wasmtime::component::{ComponentType, HasData, Linker, Lower};
use wasmtime::{Result, StoreContextMut, format_err};

use super::imports::Taken;
use super::pages::Loan;
use crate::guest::HostState;
use crate::lock;

/// The bytes copied, and the bytes shared.
type Counts = (u32, u32);

/// A body on its way. The guest sees it as its [`Counts`].
pub struct Delivery {
    taken: Mutex<Option<Taken>>,
    address: usize,
    length: usize,
    /// The size of the guest's image.
    image: usize,
    loan: Arc<Loan>,
}

/// This and the next two are what the generated bindings expect of an interface's module.
pub trait Host {
    fn receive(&mut self, address: u32, length: u32) -> Delivery;
}

pub trait HostWithStore<T>: HasData {}

impl<T, D: HasData> HostWithStore<T> for D {}

pub fn add_to_linker<T: 'static, D: HasData>(linker: &mut Linker<T>, host: fn(&mut T) -> D::Data<'_>) -> Result<()>
where
    for<'a> D::Data<'a>: Host,
{
    let receive = move |mut store: StoreContextMut<'_, T>, (address, length): (u32, u32)| {
        Ok((host(store.data_mut()).receive(address, length),))
    };
    linker.instance("pysolate:guest/memory@0.1.0")?.func_wrap("receive", receive)
}

impl Host for &mut HostState {
    fn receive(&mut self, address: u32, length: u32) -> Delivery {
        let (taken, loan) = (self.arrays.taken.take().into(), self.arrays.loan.clone());
        let image = self.memory.image.unwrap_or(usize::MAX);
        Delivery { taken, address: address as usize, length: length as usize, image, loan }
    }
}

impl Delivery {
    fn complete(&self, memory: &mut [u8]) -> Result<Counts> {
        let unfit = || format_err!("it asked for an array that it had not taken, or gave no place that fits it");
        let place = memory.get_mut(self.address..).and_then(|rest| rest.get_mut(..self.length)).ok_or_else(unfit)?;
        let shared = match lock(&self.taken).take().ok_or_else(unfit)? {
            Taken::Claimed(body) => body.copy_to(place).then_some(0).ok_or_else(unfit)?,
            Taken::Dataset(view) if view.dataset.pages.len() == place.len() => {
                let in_image = self.image.saturating_sub(self.address);
                // SAFETY: the place is in the memory of the guest that has this loan, and is past its image from
                // `in_image` on.
                let shared = unsafe { view.dataset.pages.put(place, in_image, &self.loan) }?;
                view.delivered(shared);
                shared
            }
            Taken::Dataset(_) => return Err(unfit()),
        };
        Ok(((self.length - shared) as u32, shared as u32))
    }
}

// SAFETY: every item is that of `Counts`.
unsafe impl ComponentType for Delivery {
    type Lower = <Counts as ComponentType>::Lower;
    const ABI: CanonicalAbiInfo = Counts::ABI;

    fn typecheck(ty: &InterfaceType, types: &InstanceType<'_>) -> Result<()> {
        Counts::typecheck(ty, types)
    }
}

// SAFETY: `Counts` does the lowering. Before that, only the guest's own memory is written, through a checked slice.
unsafe impl Lower for Delivery {
    fn linear_lower_to_flat<T>(
        &self,
        cx: &mut LowerContext<'_, T>,
        ty: InterfaceType,
        dst: &mut MaybeUninit<Self::Lower>,
    ) -> Result<()> {
        self.complete(cx.as_slice_mut())?.linear_lower_to_flat(cx, ty, dst)
    }

    fn linear_lower_to_memory<T>(&self, cx: &mut LowerContext<'_, T>, ty: InterfaceType, offset: usize) -> Result<()> {
        self.complete(cx.as_slice_mut())?.linear_lower_to_memory(cx, ty, offset)
    }
}
