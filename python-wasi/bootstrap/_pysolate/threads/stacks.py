"""A thread's own stack, identity and state in the interpreter."""

import itertools
import threading
from collections.abc import Callable
from typing import Any

from wit_world.imports import native

# The Host allows no more. Further threads start as these end.
MAX_STACKS = 128

Work = Callable[[], object]

_idents = itertools.count(1)
_idle: list[int] = []
# The memory of each stack.
_addresses: dict[int, int] = {}
_in_use = 0
# None in the main thread.
current: "Runner | None" = None
# Those that have not been closed.
runners: dict["Runner", None] = {}


def has_room() -> bool:
    return _in_use < MAX_STACKS


def switch(function: Callable[..., None], *args: int) -> None:
    """Each change of stack passes through here. A scout replaces this."""
    function(*args)


def _new_stack() -> int:
    if not (address := native.allocate_stack()):
        raise MemoryError
    stack: int = native.new_stack(address)
    _addresses[stack] = address
    return stack


def leave() -> None:
    """Gives up this guest's stacks, which are all idle."""
    for stack in _idle:
        native.free_stack(_addresses.pop(stack))
    _idle.clear()


def _enter() -> None:
    runner: Any = current
    try:
        runner.work()
    finally:
        runner.work = None


class Runner:
    """It has a stack only while it has work, but keeps its `threading.local` values until it is closed."""

    def __init__(self, thread: Any) -> None:
        self.ident = thread._ident = next(_idents)
        self.daemon = thread.daemon
        self.state = self.stack = 0
        self.work: Work | None = None
        vars(threading)["_active"][self.ident] = thread
        runners[self] = None

    def start(self, work: Work, then: Work) -> None:
        """Runs `work` until it ends or suspends. Once it has ended, the main thread runs `then`."""
        global _in_use
        self.state = self.state or native.new_thread()
        if not self.state:
            raise MemoryError
        self.stack = _idle.pop() if _idle else _new_stack()
        _in_use += 1
        self.work, self.then = work, then
        self._run(native.start_thread, self.stack, self.state, self.ident, id(_enter))

    def resume(self) -> None:
        self._run(native.resume_thread, self.stack)

    def suspend(self) -> None:
        switch(native.suspend_thread)

    def _run(self, function: Callable[..., None], *args: int) -> None:
        global current, _in_use
        current = self
        try:
            switch(function, *args)
        finally:
            current = None
        if self.work is None:
            _idle.append(self.stack)
            _in_use -= 1
            vars(self).pop("then")()

    def close(self) -> None:
        """Ends a thread that has no work."""
        del runners[self]
        vars(threading)["_active"].pop(self.ident, None)
        if self.state:
            native.free_thread(self.state)
