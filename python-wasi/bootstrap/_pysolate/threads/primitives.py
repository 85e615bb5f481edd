"""`threading` on one stack. Events, semaphores, barriers, queues and futures all wait through `Condition`."""

import functools
import itertools
import queue
import threading
from collections.abc import Callable
from typing import Any

from _pysolate.threads import turns

_idents = itertools.count(1)


class Handle:
    """Stands in for the operating system's handle on a thread."""

    def __init__(self) -> None:
        self.done = False

    def is_done(self) -> bool:
        # A program may poll `is_alive` and never wait.
        if not self.done:
            turns.step(0, daemons=False)
        return self.done

    def join(self, timeout: float | None) -> None:
        turns.wait_until(lambda: self.done, timeout)


def _start(self: Any) -> None:
    if not self._initialized:
        raise RuntimeError("thread.__init__() not called")
    if self._started.is_set():
        raise RuntimeError("threads can only be started once")
    self._os_thread_handle = Handle()
    self._ident = next(_idents)
    self._started.set()
    turns.start(functools.partial(turns.run_as, self, _run, self, turns.scheduled(self.run)), self.daemon)


def _run(thread: Any, target: Callable[[], object]) -> None:
    try:
        target() if thread._context is None else thread._context.run(target)
    except BaseException:
        thread._invoke_excepthook(thread)
    finally:
        thread._os_thread_handle.done = True


def _wait(self: Any, timeout: float | None = None) -> bool:
    if not self._is_owned():
        raise RuntimeError("cannot wait on un-acquired lock")
    # `notify` releases this.
    signal = threading.Lock()
    signal.acquire()
    self._waiters.append(signal)
    held = self._release_save()
    try:
        return turns.wait_until(lambda: not signal.locked(), timeout)
    finally:
        self._acquire_restore(held)
        if signal.locked():
            self._waiters.remove(signal)


def install() -> None:
    threading.Thread.start = _start  # type: ignore[method-assign]
    threading.Condition.wait = _wait  # type: ignore[method-assign]
    vars(queue)["SimpleQueue"] = vars(queue)["_PySimpleQueue"]
