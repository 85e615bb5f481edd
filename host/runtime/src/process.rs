//! The Host's side of what WASI lacks for a process.

use wasmtime::Result;
use wasmtime_wasi::I32Exit;

use crate::guest::pysolate::guest::{native, process};
use crate::guest::{HostState, Role};
use crate::result::{Limit, Stop};

impl process::Host for HostState {
    fn exit(&mut self, status: u8) -> Result<()> {
        Err(I32Exit(status.into()).into())
    }

    async fn tick(&mut self) -> Result<()> {
        if self.stacks.measure() > self.memory.allowance {
            self.memory.refused = true;
            return Err(Stop { limit: Limit::Memory, line: 0 }.into());
        }
        match self.role {
            Role::Real(_) => self.slice.tick().await,
            Role::Scout(_) => self.slice.tick_alone().await,
        }
        Ok(())
    }

    fn slept(&mut self) {
        match &self.role {
            Role::Real(calls) => calls.jobs.slept(),
            Role::Scout(pass) => pass.slept(),
        }
    }

    fn processor_time(&mut self) -> Result<u64> {
        let live = self.processor.read_within().as_nanos() as u64;
        self.tape.as_ref().map_or(Ok(live), |tape| tape.processor_time(live))
    }

    async fn reserve_stack(&mut self) -> Result<()> {
        self.stacks.reserve(matches!(self.role, Role::Real(_))).await
    }

    fn entered_stack(&mut self) {
        self.stacks.enter();
    }

    fn replays_version_one(&mut self) -> bool {
        self.tape.as_ref().is_some_and(|tape| tape.replays_version_one())
    }
}

fn unmerged<T>() -> Result<T> {
    wasmtime::bail!("the guest was not merged")
}

/// The merge takes every call of these away.
impl native::Host for HostState {
    fn new_stack(&mut self) -> Result<u32> {
        unmerged()
    }

    fn new_thread(&mut self) -> Result<u32> {
        unmerged()
    }

    fn free_thread(&mut self, _: u32) -> Result<()> {
        unmerged()
    }

    fn start_thread(&mut self, _: u32, _: u32, _: u32, _: u32) -> Result<()> {
        unmerged()
    }

    fn resume_thread(&mut self, _: u32) -> Result<()> {
        unmerged()
    }

    fn suspend_thread(&mut self) -> Result<()> {
        unmerged()
    }

    fn sleep_through(&mut self, _: u32) -> Result<()> {
        unmerged()
    }
}
