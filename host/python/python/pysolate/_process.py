"""What a process needs once: the engine, the threads that serve runs, and an event loop for async tools.

Invariant: one thread is always free to take a message, and none of these threads keeps the interpreter from exiting.
"""

import asyncio
import atexit
import logging
import os
import threading

from . import _native

log = logging.getLogger("pysolate")

_lock = threading.Lock()
_process: _native.Process | None = None
_loop: asyncio.AbstractEventLoop | None = None


def process() -> _native.Process:
    global _process
    with _lock:
        if _process is None:
            loaded = _native.Process()
            _add_thread(loaded)
            _process = loaded
        return _process


def own_loop() -> asyncio.AbstractEventLoop:
    """The loop for async tools in runs that have no loop of their caller's."""
    global _loop
    with _lock:
        if _loop is None:
            loop = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="pysolate-loop", daemon=True).start()
            _loop = loop
        return _loop


def is_on_own_loop() -> bool:
    return _loop is not None and asyncio._get_running_loop() is _loop


def _add_thread(process: _native.Process) -> None:
    threading.Thread(target=_work, args=(process,), name="pysolate-tool", daemon=True).start()


def _work(process: _native.Process) -> None:
    while _serve_one(process):
        pass


def _serve_one(process: _native.Process) -> bool:
    """A function of its own, so that an idle thread keeps nothing alive."""
    taken = process.take()
    if taken is None:
        return False
    request, was_last = taken
    if was_last:
        try:
            _add_thread(process)
        except RuntimeError as error:
            log.warning("tool calls must take turns: %s", error)
    try:
        recipient, kind, contents = request.open()
        if kind == "abandon":
            recipient()
        else:
            getattr(recipient, kind)(request, contents)
    except Exception:
        log.exception("a run's request could not be served")
    return True


def _after_fork() -> None:
    global _lock, _process, _loop
    _native.after_fork()
    _lock, _process, _loop = threading.Lock(), None, None


atexit.register(_native.before_exit)
os.register_at_fork(after_in_child=_after_fork)
