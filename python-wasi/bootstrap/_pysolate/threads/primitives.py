"""`Thread`, and the locks through which conditions, events, semaphores, barriers, queues and futures all wait."""

import _thread
import functools
import gc
import queue
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from _pysolate.ending import Finished
from _pysolate.frames import frameless
from _pysolate.threads import turns
from _pysolate.threads.stacks import Runner, runners

_restore = vars(_thread.RLock)["_acquire_restore"]
# Code that has already run may have these in its caches, which hold no reference.
_replaced: list[object] = []


class Handle:
    """Stands in for the operating system's handle on a thread."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner

    @property
    def done(self) -> bool:
        return self.runner not in runners

    def is_done(self) -> bool:
        # A program may poll `is_alive` and never wait.
        if not self.done:
            turns.give_way()
        return self.done

    def join(self, timeout: float | None) -> None:
        turns.wait_until(lambda: self.done, timeout)


def _start(self: Any) -> None:
    if not self._initialized:
        raise RuntimeError("thread.__init__() not called")
    if self._started.is_set():
        raise RuntimeError("threads can only be started once")
    handle = self._os_thread_handle = Handle(Runner(self))
    self._started.set()
    work = functools.partial(_run, self, turns.scheduled(self.run))
    turns.start(functools.partial(handle.runner.start, work, handle.runner.close), self.daemon)


def _run(thread: Any, target: Callable[[], object]) -> None:
    try:
        target() if thread._context is None else thread._context.run(target)
    except Finished:
        pass
    except BaseException:
        thread._invoke_excepthook(thread)


def _waiting(take: Callable[..., bool]) -> Callable[..., bool]:
    """A lock's `acquire`. CPython's own would wait on the processor, which no other thread could then have."""

    @frameless
    def acquire(self: Any, blocking: bool = True, timeout: float = -1) -> bool:
        if not blocking or not (timeout == -1 or timeout >= 0):
            return take(self, blocking, timeout)
        if take(self, False):
            return True
        return turns.wait_until(lambda: not self.locked(), None if timeout == -1 else timeout) and take(self, False)

    acquire.__doc__ = take.__doc__
    return acquire


def _acquire_restore(self: Any, state: object) -> None:
    turns.wait_until(lambda: not self.locked())
    _restore(self, state)


def install() -> None:
    threading.Thread.start = _start  # type: ignore[method-assign]
    # These classes are immutable, except through their real dicts.
    for lock in (_thread.LockType, _thread.RLock):
        methods = gc.get_referents(vars(lock))[0]
        names = methods.keys() & {"acquire", "acquire_lock", "__enter__"}
        _replaced.extend(methods[name] for name in names)
        methods.update(dict.fromkeys(names, _waiting(methods["acquire"])))
    gc.get_referents(vars(_thread.RLock))[0]["_acquire_restore"] = _acquire_restore
    sys._clear_internal_caches()
    vars(queue)["SimpleQueue"] = vars(queue)["_PySimpleQueue"]
    vars(time)["sleep"] = turns.sleep
    turns.sleep.__module__ = "time"
