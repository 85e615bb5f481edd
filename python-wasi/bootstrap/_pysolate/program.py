"""One program: its `__main__`, its code, and how it ended."""

import ast
import builtins
import linecache
import logging
import marshal
import os
import sys
import time
import warnings
from collections.abc import Coroutine
from importlib.util import decode_source
from types import CodeType, ModuleType
from typing import Any, cast

from wit_world import Uncaught

from _pysolate import (
    arrays,
    awaiting,
    catalogue,
    ending,
    last_statement,
    rewrite,
    shadows,
    shutdown,
    site,
    tools,
    values,
)
from _pysolate.frames import without_ours
from _pysolate.text import has_any
from _pysolate.threads import loop, preemption

Outcome = tuple[int, bytes | None, Uncaught | None]

# No program can spell this name, and it is in the globals only after the last statement.
VALUE = "<value>"
MAX_MESSAGE = 10_000
FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
WARNINGS_FAIL = [("error", None, Warning, None, 0)]


class MainLoader:
    """`__main__.__loader__`. Only the program's globals refer to it, so its end marks theirs."""

    def __init__(self, text: str) -> None:
        self.text = text

    def get_source(self, name: str) -> str:
        return self.text


class Program:
    # The compiler's flags for features from `__future__` that are already on.
    futures = 0

    def __init__(self, source: bytes, filename: str) -> None:
        if source.startswith((b"\xff\xfe", b"\xfe\xff")):
            source = source.decode("utf-16", "replace").encode()
        self.source = source
        self.filename = filename
        self.error: BaseException | None = None

    def enter(self, argv: list[str], directory: str, inputs: bytes, tool_names: str) -> None:
        """Makes the interpreter look as `python FILE` leaves it just before the first line."""
        sys.path[:] = [directory]
        site.show(first=True)
        os.chdir(directory)
        vars(logging)["_startTime"] = time.time_ns()
        main = sys.modules["__main__"] = ModuleType("__main__")
        self.globals = main.__dict__
        self.globals.update(
            __loader__=None, __builtins__=builtins, __file__=None, __cached__=None, inputs=marshal.loads(inputs)
        )
        self.introduce(argv, tool_names)
        tools.install(self.globals, tool_names)
        arrays.bind_dataset(self.globals)

    def introduce(self, argv: list[str], tool_names: str) -> None:
        """Makes this the source that runs in its globals."""
        self.text = text = _text(self.source)
        lines = [line + "\n" for line in text.removesuffix("\n").split("\n")]
        linecache.cache[self.filename] = (len(text), None, lines, self.filename)
        sys.argv = argv
        shadows.begin()
        self.globals.update(__loader__=MainLoader(text), __file__=self.filename)
        self.has_tools = bool(tool_names)
        tools.take_lines_from(self.filename)

    def compile(self, want_value: bool, sinks: list[tuple[int, int]]) -> list[CodeType]:
        """Compiles the source, by way of its tree only if that must be changed. A last expression may come apart.

        Each sink is the position of a top-level `name = tool(...)`, and how many statements to materialize it after.
        """
        awaits = self.has_tools and awaiting.may_await(self.source)
        try:
            parts = self._compile_text() if want_value and not sinks and not awaits else None
            if parts is None:
                source: Any = self.source
                if want_value or sinks or awaits:
                    source = compile(source, self.filename, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
                    for statement, passes in reversed(sinks):
                        rewrite.sink(source.body, statement, passes)
                    if want_value:
                        rewrite.keep_value(source.body, VALUE)
                    if awaits:
                        awaiting.allow_in(source)
                parts = [self._compile(source, "exec")]
            for code in parts:
                if has_any(self.source, b"while"):
                    preemption.add(code)
                if self.has_tools:
                    catalogue.define_types(code)
            return parts
        except SyntaxError as error:
            # For errors found after parsing, CPython looks for the line in a file.
            if error.text is None and error.lineno:
                error.text = linecache.getline(self.filename, error.lineno)
            raise

    def _compile(self, source: Any, mode: str) -> CodeType:
        return cast(CodeType, compile(source, self.filename, mode, FLAGS | self.futures, dont_inherit=True))

    def _compile_text(self) -> list[CodeType] | None:
        source, at = self.source, last_statement.start(self.source)
        if at is None or has_any(source, b"await", b"async"):
            return None
        if last_statement.has_no_value(tail := source[at:]):
            return [self._compile(source, "exec")]
        # The tree's compilation gives any warning, once and in order.
        filters, vars(warnings)["filters"] = warnings.filters, WARNINGS_FAIL
        try:
            last = self._compile(b"\n" * source.count(b"\n", 0, at) + tail, "eval")
            return [self._compile(source[:at], "exec"), last] if at else [last]
        except (SyntaxError, Warning):
            return None
        finally:
            vars(warnings)["filters"] = filters

    def await_code(self, module: Coroutine[Any, Any, Any]) -> None:
        loop.run_module(module, self.filename)

    def keep(self, value: object) -> None:
        if value is not None:
            self.globals[VALUE] = value

    def finish(self) -> Outcome:
        outcome = self.outcome()
        shutdown.finish()
        return outcome

    def outcome(self) -> Outcome:
        """Reports how the program ended, and lets go of everything that it made."""
        sys.setprofile(None)
        ending.end()
        shadows.end()
        if isinstance(self.error, NameError):
            # Its traceback suggests a name.
            tools.complete(getattr(self, "globals", {}))
        tools.forget_lines()
        value = vars(self).pop("globals", {}).pop(VALUE, None)
        error, self.error = self.error, None
        if error is None:
            return 0, None if value is None else _value(value), None
        # An assignment would fail on a frozen dataclass.
        BaseException.with_traceback(error, without_ours(error.__traceback__))
        uncaught = Uncaught(_printable(type(error).__name__), _message(error), self._line(error))
        status = _exit_status(error) if isinstance(error, SystemExit) else _print_uncaught(error)
        return status, None, uncaught if status else None

    def _line(self, error: BaseException) -> int | None:
        """The innermost line of the program that the exception passed through."""
        line = None
        if isinstance(error, SyntaxError) and error.filename == self.filename:
            line = error.lineno
        trace = error.__traceback__
        while trace is not None:
            if trace.tb_frame.f_code.co_filename == self.filename:
                line = trace.tb_lineno
            trace = trace.tb_next
        return line if type(line) is int and 0 < line < 2**32 else None


def _text(source: bytes) -> str:
    if has_any(source[:1024], b"coding") or has_any(source, b"\r") or source.startswith(b"\xef\xbb\xbf"):
        try:
            return decode_source(source)
        except (SyntaxError, ValueError, LookupError):
            pass  # The compiler reports it.
    return source.decode(errors="replace")


def _printable(text: str) -> str:
    return text[:MAX_MESSAGE].encode(errors="backslashreplace").decode()


def _message(error: BaseException) -> str:
    try:
        return _printable(str(error.msg if isinstance(error, SyntaxError) else error))
    except BaseException:
        return "<exception str() failed>"


def _value(value: object) -> bytes:
    if type(value) in values.SCALARS:
        return marshal.dumps(cast(Any, value), 2)
    copier = values.Result()
    try:
        return marshal.dumps(copier.copy(value), 2)
    except BaseException:
        return marshal.dumps(copier.unknown(value), 2)


def _exit_status(error: SystemExit) -> int:
    if error.code is None:
        return 0
    if isinstance(error.code, int):
        return int.__and__(error.code, 0xFF)
    try:
        print(error.code, file=sys.stderr)
    except BaseException:
        pass  # CPython too says nothing when it cannot say this.
    return 1


def _print_uncaught(error: BaseException) -> int:
    try:
        sys.excepthook(type(error), error, error.__traceback__)
    except SystemExit as stop:
        return _exit_status(stop)
    except BaseException as broken:
        BaseException.with_traceback(broken, without_ours(broken.__traceback__))
        for title, shown in ((b"Error in sys.excepthook:\n", broken), (b"\nOriginal exception was:\n", error)):
            try:
                os.write(2, title)
                sys.__excepthook__(type(shown), shown, shown.__traceback__)
            except BaseException:
                break
    return 130 if isinstance(error, KeyboardInterrupt) else 1
