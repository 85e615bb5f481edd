"""Work that has been started, and the waits during which it runs."""

import asyncio
import contextvars
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from wit_world.imports import plm

Work = Callable[[], object]

DEADLOCK = (
    "this would wait for ever: in Pysolate a thread runs to its end when another waits for it, so it cannot wait"
    " for that one in turn; give threads their work before joining them, or use ThreadPoolExecutor"
)
MAX_WAIT_NS = 2**63

# What each thread on the stack has started, the main thread first.
_ready: list[deque[Work]] = [deque()]
_daemons: deque[Work] = deque()
# For each tool call in flight, what collects it.
calls: dict[int, Work] = {}


def scheduled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Each function passes through here as it is given to a thread. A scout replaces this."""
    return function


def start(work: Work, daemon: bool = False) -> None:
    (_daemons if daemon else _ready[-1]).append(work)


def has_work() -> bool:
    return bool(calls) or any(_ready)


def run_as(thread: threading.Thread, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function as another thread would: with no event loop and no context variables."""
    active, ident = vars(threading)["_active"], threading.get_ident()
    outer, loop = active[ident], asyncio._get_running_loop()
    active[ident] = thread
    asyncio._set_running_loop(None)
    _ready.append(deque())
    try:
        return contextvars.Context().run(function, *args, **kwargs)
    finally:
        started = _ready.pop()
        _ready[-1].extend(started)
        asyncio._set_running_loop(loop)
        active[ident] = outer


def step(timeout: float | None, daemons: bool = True) -> bool:
    """Runs one piece of work, or waits for one call, and says whether there was any.

    What the waiting thread started comes first: the others may need a lock that it holds.
    """
    queue = _ready[-1] if _ready[-1] or calls else next((queue for queue in reversed(_ready) if queue), None)
    if queue:
        queue.popleft()()
    elif calls:
        jobs = list(calls)
        first = plm.await_any(jobs, None if timeout is None else int(min(max(timeout, 0) * 1e9, MAX_WAIT_NS)))
        if first is not None:
            calls.pop(jobs[first])()
    elif daemons and _daemons:
        _daemons.popleft()()
    else:
        return False
    return True


def run_ready() -> bool:
    """Runs all that this thread has started, and says whether there was any."""
    any_ready = bool(_ready[-1])
    while _ready[-1]:
        _ready[-1].popleft()()
    return any_ready


def wait_until(done: Callable[[], bool], timeout: float | None = None) -> bool:
    """Work that is ready runs even past the timeout: real threads would all have had that time at once."""
    deadline = None if timeout is None else time.monotonic() + timeout
    while not done():
        if not step(timeout):
            if timeout is None:
                # With no other thread left to wake it, a daemon's work is over.
                raise SystemExit if threading.current_thread().daemon else RuntimeError(DEADLOCK)
            time.sleep(max(timeout, 0))
            return False
        if deadline is not None and not (timeout and _ready[-1]) and (timeout := deadline - time.monotonic()) <= 0:
            return done()
    return True


def finish() -> None:
    """As CPython does at the end of a program, waits for every thread but the daemons."""
    while calls or _ready[0]:
        step(None, daemons=False)
