//! Clocks and randomness, by way of the guest's environment when it has one.

use std::time::Duration;

use pysolate_state::Clocks;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::bindings::random::random;

use crate::host::Clock;
use crate::state::State;

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    wall_clock::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    monotonic_clock::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    random::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

impl State {
    /// What the next cell's clocks go on from.
    pub(crate) fn final_clocks(&mut self) -> Result<Clocks> {
        Ok(Clocks {
            wall: Clocks::wall_now(),
            monotonic: monotonic_clock::Host::now(&mut self.clocks())?.saturating_add(self.epoch.monotonic),
            processor: (self.usage.cpu().as_nanos() as u64).saturating_add(self.epoch.processor),
        })
    }
}

impl wall_clock::Host for State {
    fn now(&mut self) -> Result<Datetime> {
        let live = wall_clock::Host::now(&mut self.clocks())?;
        let live = Duration::new(live.seconds, live.nanoseconds).as_nanos().try_into()?;
        let now = Duration::from_nanos(self.clock(Clock::Wall, live)?);
        Ok(Datetime { seconds: now.as_secs(), nanoseconds: now.subsec_nanos() })
    }

    fn resolution(&mut self) -> Result<Datetime> {
        wall_clock::Host::resolution(&mut self.clocks())
    }
}

impl monotonic_clock::Host for State {
    fn now(&mut self) -> Result<u64> {
        let live = monotonic_clock::Host::now(&mut self.clocks())?;
        self.clock(Clock::Monotonic, live)
    }

    fn resolution(&mut self) -> Result<u64> {
        monotonic_clock::Host::resolution(&mut self.clocks())
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        let skipped = self.environment.as_ref().is_some_and(|it| it.skips_sleep(&|_| when));
        let when = if skipped { 0 } else { when.saturating_sub(self.epoch.monotonic) };
        self.clocks().subscribe_instant(when)
    }

    fn subscribe_duration(&mut self, wait: u64) -> Result<Resource<DynPollable>> {
        let skipped = self.environment.as_ref().is_some_and(|it| it.skips_sleep(&|now| now.saturating_add(wait)));
        self.clocks().subscribe_duration(if skipped { 0 } else { wait })
    }
}

impl random::Host for State {
    fn get_random_bytes(&mut self, len: u64) -> Result<Vec<u8>> {
        let live = self.wasi.random().get_random_bytes(len)?;
        Ok(if let Some(environment) = &self.environment { environment.random(live)? } else { live })
    }

    fn get_random_u64(&mut self) -> Result<u64> {
        Ok(u64::from_le_bytes(self.get_random_bytes(8)?[..].try_into()?))
    }
}
