"""Fills the gaps between WASI and what ordinary programs expect of the standard library."""

import asyncio.selector_events
import selectors
import sys
import time
import zoneinfo
from typing import Any

from _pysolate import archives, frames, memo, pbkdf2, program, shutdown, strftime, system, unraisable, writes


class SleepingSelector(selectors.SelectSelector):
    """WASI cannot select on nothing, which is how an event loop waits for its timers."""

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if self.get_map():
            return super().select(timeout)
        if timeout is None or timeout > 0:
            time.sleep(3600 if timeout is None else timeout)
        return []


def _do_nothing(self: Any) -> None:
    """An event loop's self-pipe is a socket pair. With no other thread and no signal, nothing needs to wake it."""


def _replace(owner: object, **attributes: object) -> None:
    for name, value in attributes.items():
        setattr(owner, name, value)


def apply() -> None:
    loop = asyncio.selector_events.BaseSelectorEventLoop
    _replace(loop, _make_self_pipe=_do_nothing, _close_self_pipe=_do_nothing, _write_to_self=_do_nothing)
    _replace(selectors, DefaultSelector=SleepingSelector)
    # WASI has no processor clock, and libc's stand-in counts from the build. The monotonic clock starts with the run.
    _replace(time, process_time=time.monotonic, process_time_ns=time.monotonic_ns)
    _replace(time, thread_time=time.monotonic, thread_time_ns=time.monotonic_ns)

    for patch in (archives, memo, pbkdf2, strftime, system, unraisable, writes):
        patch.install()
    # These call back into a program: its exit functions, finalisers, hooks and `__repr__`.
    frames.hide(program, program.Program, shutdown)

    zoneinfo.reset_tzpath([])
    sys.dont_write_bytecode = True
    sys.path_importer_cache.clear()
