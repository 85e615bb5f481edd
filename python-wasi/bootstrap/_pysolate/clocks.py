"""Processor time, which WASI has no clock for. libc's stand-in counts wall time from the build."""

import os
import time

from wit_world.imports import process

from _pysolate.frames import frameless


@frameless
def process_time_ns() -> int:
    """The processor time that the program has used, in nanoseconds."""
    nanoseconds: int = process.processor_time()
    return nanoseconds


@frameless
def process_time() -> float:
    """The processor time that the program has used, in seconds."""
    return process_time_ns() / 1e9


@frameless
def times() -> os.times_result:
    """The user time, the system time, those of child processes, and the time elapsed."""
    return os.times_result((process_time(), 0.0, 0.0, 0.0, time.monotonic()))


def install() -> None:
    vars(time).update(process_time=process_time, process_time_ns=process_time_ns)
    vars(time).update(thread_time=process_time, thread_time_ns=process_time_ns)
    vars(os)["times"] = times
