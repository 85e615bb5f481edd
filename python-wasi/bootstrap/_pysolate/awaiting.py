"""Lets a program use a tool as a coroutine function.

Where the source shows that a call is awaited, other tasks run while it waits. Elsewhere the call has ended by the time
that its result is awaited, and a TypeError would make an effect that happened look failed.
"""

import ast
import asyncio
import builtins
import functools
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import CodeType, CoroutineType, FunctionType, GeneratorType, MethodType
from typing import Any

from wit_world.imports import process

from _pysolate import rewrite, tools, values
from _pysolate.frames import frameless
from _pysolate.text import has_any
from _pysolate.threads import calls, turns

# No program can spell this name.
NAME = "<awaitable>"
PLAIN = values.SCALARS | {list, dict}

# Whether `asyncio.run` is cancelling the tasks that its program has left. Their calls are left to end.
_closing = False


def may_await(source: bytes) -> bool:
    return has_any(source, b"await", b"asyncio")


@frameless
def is_result(value: object) -> bool:
    """A scout replaces this."""
    return type(value) in PLAIN and id(value) in tools.results


async def _ready(value: object) -> object:
    return value


@frameless
def awaitable(value: Any) -> Any:
    return _ready(value) if is_result(value) else value


async def _outcome(call: calls.Call) -> Any:
    call.start_in_turn()
    if not call.is_done:
        loop = asyncio.get_running_loop()
        ended = loop.create_future()
        settle = functools.partial(vars(asyncio.futures)["_set_result_unless_cancelled"], ended, None)
        call.then = lambda: loop.is_closed() or loop.call_soon_threadsafe(settle)
        try:
            await ended
        except asyncio.CancelledError:
            if not _closing:
                call.abandon()
            raise
    return call.result()


@frameless
def _start(tool: tools.Tool, /, *args: Any, **kwargs: Any) -> Any:
    try:
        if calls.has_room():
            call = tools.overlapping(tool, args, kwargs)
            call.start()
        else:
            call = tools.overlapping(tool, *tools.copied(tool, args, kwargs))
    except BaseException as error:
        error.__traceback__ = None
        raise
    outcome = _outcome(call)
    outcome.__qualname__ = "a tool call"  # type: ignore[attr-defined]
    return outcome


@frameless
def _has_company() -> bool:
    """Whether anything could run during an `await`. If not, a plain call is faster, and a scout is surer of it."""
    loop: Any = asyncio._get_running_loop()
    return isinstance(loop, asyncio.BaseEventLoop) and bool(
        vars(loop)["_ready"] or vars(loop)["_scheduled"] or turns.has_work()
    )


@frameless
def _is_asyncios(function: object) -> bool:
    function = function.__func__ if type(function) is MethodType else function
    return type(function) is FunctionType and str(function.__module__).startswith("asyncio.")


@frameless
def _as_task(value: Any) -> Any:
    is_call = type(value) is CoroutineType and value.cr_code is _outcome.__code__
    return asyncio.ensure_future(value) if is_call or is_result(value) else value


@frameless
def awaited(function: Any, taker: Any = None) -> Any:
    """The coroutine function for a tool whose result goes to asyncio. Anything else stays as it is."""
    is_partial = type(function) is functools.partial
    tool = function.func if is_partial else function
    if type(tool) is not tools.Tool:
        return function
    if not (_has_company() if taker is None else taker is True or _is_asyncios(taker)) or process.is_legacy():
        return function
    if is_partial:
        return functools.partial(_start, tool, *function.args, **function.keywords)
    return functools.partial(_start, tool)


@frameless
def mark_calls_in(tree: ast.Module) -> None:
    vars(builtins)[rewrite.AWAITED] = awaited
    rewrite.mark_awaited_calls(tree)


@frameless
def allow_in(tree: ast.Module) -> None:
    mark_calls_in(tree)
    vars(builtins)[NAME] = awaitable
    rewrite.pass_awaited_through(tree, NAME)


@frameless
def _source_to_code(self: SourceFileLoader, data: bytes, path: str, *, _optimize: int = -1) -> CodeType:
    """Compiles one of the program's own modules, which it may pass its tools to."""
    source: Any = data
    if isinstance(data, bytes) and may_await(data):
        source = compile(data, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
        allow_in(source)
    return compile(source, path, "exec", dont_inherit=True, optimize=_optimize)


def _taking_results(function: Callable[..., Any], first: int, count: int | None = 1) -> Callable[..., Any]:
    """`function`, where `count` arguments from the `first` may be results."""
    end = count and first + count

    @frameless
    def call(*args: Any, **kwargs: Any) -> Any:
        given = list(args)
        given[first:end] = map(awaitable, args[first:end])
        return function(*given, **kwargs)

    return functools.update_wrapper(call, function)


def install() -> None:
    wait, cancel_all = asyncio.wait, vars(asyncio.runners)["_cancel_all_tasks"]

    @frameless
    def close(loop: object) -> None:
        global _closing
        _closing = True
        try:
            cancel_all(loop)
        finally:
            _closing = False

    vars(asyncio.runners)["_cancel_all_tasks"] = close

    @functools.wraps(wait)
    @frameless
    def wait_for_all(fs: Any, **kwargs: Any) -> Any:
        if isinstance(fs, (list, tuple, set, map, GeneratorType)):
            fs = list(map(_as_task, fs))
        return wait(fs, **kwargs)

    functions = {name: _taking_results(getattr(asyncio, name), 0) for name in ("ensure_future", "wait_for")}
    functions.update(gather=_taking_results(asyncio.gather, 0, None), wait=wait_for_all)
    for module in (asyncio, asyncio.tasks):
        vars(module).update(functions)
    for owner, name in ((asyncio.BaseEventLoop, "create_task"), (asyncio.Runner, "run")):
        setattr(owner, name, _taking_results(getattr(owner, name), 1))
    SourceFileLoader.source_to_code = _source_to_code  # type: ignore[assignment, method-assign]
