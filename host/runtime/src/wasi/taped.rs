//! Clocks, randomness and input, by way of the guest's tape when it has one.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, ReadBuf};
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::bindings::random::random;

use super::Reader;
use crate::guest::HostState;
use crate::journal::Tape;

pub(super) fn add_to_linker(linker: &mut Linker<HostState>) -> Result<()> {
    wall_clock::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    monotonic_clock::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    random::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

impl HostState {
    fn playing(&self) -> Option<&Tape> {
        self.tape.as_deref().filter(|tape| tape.is_playing())
    }
}

impl wall_clock::Host for HostState {
    fn now(&mut self) -> Result<Datetime> {
        let live = wall_clock::Host::now(&mut self.clocks())?;
        let Some(tape) = &self.tape else { return Ok(live) };
        let nanoseconds = Duration::new(live.seconds, live.nanoseconds).as_nanos().try_into()?;
        let taped = Duration::from_nanos(tape.wall_clock(nanoseconds)?);
        Ok(Datetime { seconds: taped.as_secs(), nanoseconds: taped.subsec_nanos() })
    }

    fn resolution(&mut self) -> Result<Datetime> {
        wall_clock::Host::resolution(&mut self.clocks())
    }
}

impl monotonic_clock::Host for HostState {
    fn now(&mut self) -> Result<u64> {
        let live = monotonic_clock::Host::now(&mut self.clocks())?;
        self.tape.as_ref().map_or(Ok(live), |tape| tape.monotonic_clock(live))
    }

    fn resolution(&mut self) -> Result<u64> {
        monotonic_clock::Host::resolution(&mut self.clocks())
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        let skipped = self.playing().map(|tape| tape.skip_sleep(|_| when));
        self.clocks().subscribe_instant(if skipped.is_some() { 0 } else { when })
    }

    fn subscribe_duration(&mut self, wait: u64) -> Result<Resource<DynPollable>> {
        let skipped = self.playing().map(|tape| tape.skip_sleep(|now| now.saturating_add(wait)));
        self.clocks().subscribe_duration(if skipped.is_some() { 0 } else { wait })
    }
}

impl random::Host for HostState {
    fn get_random_bytes(&mut self, len: u64) -> Result<Vec<u8>> {
        let live = self.wasi.random().get_random_bytes(len)?;
        match &self.tape {
            Some(tape) => tape.random(live),
            None => Ok(live),
        }
    }

    fn get_random_u64(&mut self) -> Result<u64> {
        Ok(u64::from_le_bytes(self.get_random_bytes(8)?[..].try_into()?))
    }
}

/// Standard input that is written to a tape as it is read, or played from one.
pub(super) struct TapedReader {
    pub tape: Arc<Tape>,
    pub live: Reader,
}

impl AsyncRead for TapedReader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.tape.is_playing() {
            // A halted tape ends its guest, which must not take the halt for the end of its input meanwhile.
            let Ok(bytes) = self.tape.play_stdin() else { return Poll::Pending };
            buffer.put_slice(&bytes[..bytes.len().min(buffer.remaining())]);
            return Poll::Ready(Ok(()));
        }
        let before = buffer.filled().len();
        let read = ready!(self.live.as_mut().poll_read(context, buffer));
        self.tape.keep_stdin(&buffer.filled()[before..]);
        Poll::Ready(read)
    }
}
