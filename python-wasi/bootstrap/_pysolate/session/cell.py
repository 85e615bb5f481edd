"""A program that runs in the globals of those before it, and whose end is not the interpreter's."""

import __future__

import asyncio
import contextlib
import contextvars
import linecache
import marshal
import os
import sys
import weakref
from collections.abc import Coroutine
from types import CodeType, ModuleType
from typing import Any

from wit_world.imports import handover

from _pysolate import ending, heap, library, packages, shadows, shutdown, site
from _pysolate.program import VALUE, Outcome, Program
from _pysolate.session import descriptors, randomness, rebinding
from _pysolate.threads import loop, turns

FUTURES = __future__.annotations.compiler_flag
DAEMONS_ENDED = b"Pysolate ended the daemon threads that were still waiting: no thread outlives its cell.\n"


class Session:
    def __init__(self) -> None:
        # Absent before the first cell.
        self.main: ModuleType | None = None
        self.futures = 0
        self.hidden: list[str] = []
        self.runner: asyncio.Runner | None = None
        # The text of each cell whose code may run again, by its filename.
        self.sources: dict[str, str] = {}


session = Session()


class Cell(Program):
    """Its methods have no frames, which `super()` needs."""

    def __init__(self, told: tuple[int, bool, bool, list[str], int], source: bytes, filename: str) -> None:
        number, self.has_inputs, self.echoes, self.hidden, self.image_size = told
        Program.__init__(self, source, f"{filename} (cell {number})" if filename in session.sources else filename)
        self.futures = session.futures
        self.has_entered = False
        self.has_functions = False
        self.parts: list[weakref.ref[CodeType]] = []

    def enter(self, argv: list[str], directory: str, inputs: bytes, tool_names: str) -> None:
        if self.hidden != session.hidden:
            packages.hide(self.hidden)
            session.hidden = self.hidden
        if session.main is None:
            heap.leave_image(self.image_size)
            Program.enter(self, argv, directory, inputs, tool_names)
            session.main = sys.modules["__main__"]
            library.has_own_module = shadows.has_own_module
            rebinding.begin(self.globals, tool_names)
            descriptors.install()
            randomness.install()
        else:
            descriptors.reopen()
            self.globals = vars(session.main)
            site.show(first=False)
            self.introduce(argv, tool_names)
            if self.has_inputs:
                self.globals["inputs"] = marshal.loads(inputs)
            rebinding.rebind(self.globals, tool_names)
            randomness.reseed()
        self.has_entered = True

    def compile(self, want_value: bool, sinks: list[tuple[int, int]]) -> list[CodeType]:
        parts = Program.compile(self, want_value or self.echoes, sinks)
        session.futures |= parts[0].co_flags & FUTURES
        self.parts = [weakref.ref(code) for code in parts]
        self.has_functions = CodeType in map(type, parts[0].co_consts + parts[-1].co_consts)
        return parts

    def await_code(self, module: Coroutine[Any, Any, Any]) -> None:
        loop.run_module(module, self.filename, _run_on_kept_loop)

    def finish(self) -> Outcome:
        if self.echoes and self.error is None:
            try:
                sys.displayhook(self.globals.pop(VALUE, None))
            except BaseException as error:
                self.error = error
        if self.echoes and isinstance(self.error, SystemExit) and self.error.code in (None, 0):
            # The prompt could not tell `exit()` from any other success.
            self.error, self.globals[VALUE] = None, True
        outcome = self.outcome()
        try:
            if self.has_entered:
                self._hand_over()
        except BaseException:
            pass  # The Host, which is not told that this guest is ready, keeps the state from before.
        return outcome

    def _hand_over(self) -> None:
        daemons = turns.leave()
        ending.end()
        shutdown.flush(sys.__stdout__, sys.__stderr__)
        if daemons:
            os.write(2, DAEMONS_ENDED)
        randomness.note_generators()
        if self.has_functions or self._is_in_a_traceback():
            session.sources[self.filename] = self.text
        else:
            linecache.cache.pop(self.filename, None)
        descriptors.detach()
        handover.ready()

    def _is_in_a_traceback(self) -> bool:
        """Beside such a frame, only the entry point and this call refer to a cell's top-level code."""
        return max([sys.getrefcount(code()) for code in self.parts], default=0) > 2


def _run_on_kept_loop(module: Coroutine[Any, Any, Any]) -> None:
    """As in a notebook, all cells share one event loop and one context."""
    session.runner = session.runner or asyncio.Runner()
    context = contextvars.copy_context()
    try:
        session.runner.run(module, context=context)
    except SystemExit:
        # Another task may have raised it. The cell's own code must not go on in the next one.
        for task in asyncio.all_tasks(session.runner.get_loop()):
            if task.get_coro() is module:
                task.cancel()
                with contextlib.suppress(BaseException):
                    session.runner.get_loop().run_until_complete(task)
        raise
    finally:
        for variable, value in context.items():
            variable.set(value)
