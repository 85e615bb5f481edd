"""The component's exports, and the order in which the snapshot is made."""

from _pysolate import data_files, library

library.install()
data_files.install()

import functools  # noqa: E402
import marshal  # noqa: E402
import sys  # noqa: E402
from inspect import CO_COROUTINE  # noqa: E402

from _pysolate import arrays, catalogue, shadows, site, snapshot  # noqa: E402
from _pysolate.frames import frameless  # noqa: E402
from _pysolate.program import Outcome, Program  # noqa: E402
from _pysolate.scout import run as scouting  # noqa: E402
from _pysolate.session.cell import Cell  # noqa: E402
from _pysolate.tools import fetch_names  # noqa: E402

# Given up when a program fails, so that one which has used all its memory still gets a traceback.
_reserve = [bytes(2 << 20)]
# A program may replace the builtin.
evaluate = eval


class Untracing(functools.partial[object]):
    """A call that turns tracing off as it ends, before its exception reaches a frame that tracers cannot see."""

    __slots__ = ()
    __del__ = staticmethod(functools.partial(sys.settrace, None))


class WitWorld:
    @frameless
    def run(
        self,
        entry: str,
        source: bytes,
        filename: str,
        argv: list[str],
        directory: str,
        inputs: bytes,
        tools: str,
        options: bytes,
    ) -> Outcome:
        want_value, sinks, cell, site.granted = marshal.loads(options)
        if tools.startswith("#"):
            tools = fetch_names(tools)
        make: scouting.Make = Program if cell is None else functools.partial(Cell, cell)
        if entry != "main":
            return 0, scouting.ENTRIES[entry](make, source, filename, argv, directory, inputs, tools), None
        program = make(source, filename)
        try:
            program.enter(argv, directory, inputs, tools)
            parts = program.compile(want_value, sinks)
            if parts[0].co_flags & CO_COROUTINE:
                Untracing(program.await_code, eval(parts[0], program.globals))()
            else:
                for index in range(len(parts)):
                    program.keep(Untracing(evaluate, parts[index], program.globals)())
        except BaseException as error:
            if cell is None or issubclass(type(error), MemoryError):
                _reserve.clear()
            program.error = error
        return program.finish()

    def grow(self, pages: int) -> None:
        raise NotImplementedError("the merge replaces this")


snapshot.take(WitWorld().run, _reserve[0])
catalogue.has_host = True
arrays.install()
shadows.list_modules()
