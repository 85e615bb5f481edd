"""Fills the gaps between WASI and what ordinary programs expect of the standard library."""

import sys
import time
import zoneinfo

from _pysolate import archives, frames, memo, pbkdf2, program, shutdown, strftime, system, unraisable, writes
from _pysolate.threads import loop, pool, primitives, turns


def apply() -> None:
    # WASI has no processor clock, and libc's stand-in counts from the build. The monotonic clock starts with the run.
    vars(time).update(process_time=time.monotonic, process_time_ns=time.monotonic_ns)
    vars(time).update(thread_time=time.monotonic, thread_time_ns=time.monotonic_ns)

    for patch in (archives, loop, memo, pbkdf2, pool, primitives, strftime, system, unraisable, writes):
        patch.install()
    # These call back into a program: its exit functions, finalisers, hooks, threads and `__repr__`.
    frames.hide(program, program.Program, shutdown, loop, pool.ThreadPoolExecutor, primitives, primitives.Handle, turns)

    zoneinfo.reset_tzpath([])
    sys.dont_write_bytecode = True
    sys.path_importer_cache.clear()
