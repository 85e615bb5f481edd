"""Fills the gaps between WASI and what ordinary programs expect of the standard library."""

import sys
import zoneinfo

from _pysolate import (
    archives,
    awaiting,
    catalogue,
    clocks,
    frames,
    memo,
    modes,
    outputs,
    pbkdf2,
    program,
    shadows,
    shutdown,
    strftime,
    system,
    unraisable,
    values,
    writes,
)
from _pysolate.session import cell, descriptors, randomness
from _pysolate.threads import calls, loop, pool, preemption, primitives, stacks, turns


def apply() -> None:
    for patch in (archives, awaiting, clocks, memo, modes, pbkdf2, shadows, strftime, system, unraisable, writes):
        patch.install()
    for patch in (catalogue, loop, outputs, pool, primitives):
        patch.install()
    # These call back into a program: its exit functions, finalisers, hooks, threads and `__repr__`.
    frames.hide(outputs, program, program.Program, shutdown, values.Copier, values.Result)
    frames.hide(calls, calls.Call)
    frames.hide(cell, cell.Cell, descriptors, descriptors.Listing, randomness)
    frames.hide(loop, pool.ThreadPoolExecutor, preemption, primitives, primitives.Handle, stacks, stacks.Runner, turns)

    zoneinfo.reset_tzpath([])
    sys.dont_write_bytecode = True
    sys.path_importer_cache.clear()
