//! What WASI lacks for a process.

use wasmtime::Result;
use wasmtime_wasi::I32Exit;

use crate::bindings::pysolate::guest::process;
use crate::host::Clock;
use crate::state::State;
use crate::stop::{Limit, Stop};

impl State {
    /// `live` counts from this guest's start, if it is not the wall clock's.
    pub(crate) fn clock(&self, clock: Clock, live: u64) -> Result<u64> {
        let live = match clock {
            Clock::Wall => live,
            Clock::Monotonic => live.saturating_add(self.epoch.monotonic),
            Clock::Processor => live.saturating_add(self.epoch.processor),
        };
        Ok(self.environment.as_ref().map_or(Ok(live), |environment| environment.clock(clock, live))?)
    }
}

impl process::Host for State {
    fn exit(&mut self, status: u8) -> Result<()> {
        Err(I32Exit(status.into()).into())
    }

    async fn display(&mut self, bundle: Vec<u8>) -> Result<bool> {
        let is_valid = self.host.display(&bundle)?;
        self.host.await_room().await;
        Ok(is_valid)
    }

    async fn tick(&mut self) -> Result<()> {
        if self.stacks.measure() > self.memory.allowance {
            self.memory.refused = true;
            return Err(Stop::from(Limit::Memory).into());
        }
        self.slice.tick().await;
        Ok(())
    }

    fn slept(&mut self) {
        self.host.slept();
    }

    fn processor_time(&mut self) -> Result<u64> {
        self.clock(Clock::Processor, self.usage.cpu_within().as_nanos() as u64)
    }

    async fn reserve_stack(&mut self) -> Result<()> {
        self.stacks.reserve(!self.background).await
    }

    fn entered_stack(&mut self) {
        self.stacks.enter();
    }

    fn is_legacy(&mut self) -> bool {
        self.legacy
    }
}
