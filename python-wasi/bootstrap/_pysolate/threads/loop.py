"""The event loop, which has no sockets to select on, and runs threads while it is idle."""

import asyncio
import asyncio.selector_events
import selectors
from collections.abc import Callable, Coroutine, Iterable
from types import TracebackType
from typing import Any

from wit_world.imports import process

from _pysolate import awaiting
from _pysolate.threads import stacks, turns

# Tasks that are all about to start a thread get this many rounds to do so, before the first thread runs.
MAX_BUSY_ROUNDS = 100


class Selector(selectors.SelectSelector):
    """WASI cannot select on nothing, which is how an event loop waits for its timers."""

    _busy_rounds = 0
    # Whether another thread has given the loop work.
    woken = False

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if self.get_map():
            return super().select(timeout)
        self._busy_rounds = self._busy_rounds + 1 if timeout == 0 and turns.has_work() else 0
        if timeout == 0 and self._busy_rounds < MAX_BUSY_ROUNDS:
            return []
        self._busy_rounds = 0
        self.woken = False
        if stacks.current is not None:
            turns.wait_until(lambda: self.woken, timeout)
        elif not (turns.run_ready() or turns.step(timeout) or timeout is None and turns.break_deadlock()):
            turns.sleep_alone(3600 if timeout is None else max(timeout, 0))
        return []


def _do_nothing(self: Any) -> None:
    """An event loop's self-pipe is a socket pair."""


def _wake(self: Any) -> None:
    if isinstance(self._selector, Selector):
        self._selector.woken = True


def _run_timer(self: asyncio.TimerHandle) -> None:
    process.slept()
    asyncio.Handle._run(self)


class InOrder(asyncio.tasks._AsCompletedIterator):  # type: ignore[name-defined,misc]
    """`as_completed` starts its coroutines in the order of their addresses, which a scout's guest does not share."""

    def __init__(self, awaitables: Iterable[Any], timeout: float | None) -> None:
        distinct = dict.fromkeys(map(awaiting.awaitable, awaitables))
        super().__init__([asyncio.ensure_future(awaitable) for awaitable in distinct], timeout)


def run_module(module: Coroutine[Any, Any, Any], filename: str, run: Callable[[Any], object] = asyncio.run) -> None:
    """Runs a program that has a top-level `await`. Its traceback starts at its own first line."""
    try:
        run(module)
    except BaseException as error:
        trace: TracebackType | None = error.__traceback__
        while trace is not None and trace.tb_frame.f_code.co_filename != filename:
            trace = trace.tb_next
        BaseException.with_traceback(error, trace)
        raise


def install() -> None:
    for name, method in {
        "_make_self_pipe": _do_nothing,
        "_close_self_pipe": _do_nothing,
        "_write_to_self": _wake,
    }.items():
        setattr(asyncio.selector_events.BaseSelectorEventLoop, name, method)
    asyncio.TimerHandle._run = _run_timer  # type: ignore[assignment, method-assign]
    vars(asyncio.tasks)["_AsCompletedIterator"] = InOrder
    vars(selectors)["DefaultSelector"] = Selector
