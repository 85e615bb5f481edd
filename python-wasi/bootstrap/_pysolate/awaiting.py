"""Lets a program await a tool's result, as if the tool were a coroutine function.

The call has been made by then, so a TypeError would make an effect that happened look failed.
"""

import ast
import asyncio
import builtins
import functools
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from _pysolate import rewrite, tools, values
from _pysolate.frames import frameless

# No program can spell this name.
NAME = "<awaitable>"
PLAIN = values.SCALARS | {list, dict}


@frameless
def is_result(value: object) -> bool:
    """A scout replaces this."""
    return type(value) in PLAIN and id(value) in tools.results


async def _ready(value: object) -> object:
    return value


@frameless
def awaitable(value: Any) -> Any:
    return _ready(value) if is_result(value) else value


@frameless
def allow_in(tree: ast.Module) -> None:
    vars(builtins)[NAME] = awaitable
    rewrite.pass_awaited_through(tree, NAME)


@frameless
def _source_to_code(self: SourceFileLoader, data: bytes, path: str, *, _optimize: int = -1) -> CodeType:
    """Compiles one of the program's own modules, which it may pass its tools to."""
    source: Any = data
    if isinstance(data, bytes) and b"await" in data:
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
    wait = asyncio.wait

    @functools.wraps(wait)
    @frameless
    def wait_for_all(fs: Any, **kwargs: Any) -> Any:
        if isinstance(fs, (list, tuple)):
            fs = [asyncio.ensure_future(each) if is_result(each) else each for each in fs]
        return wait(fs, **kwargs)

    functions = {name: _taking_results(getattr(asyncio, name), 0) for name in ("ensure_future", "wait_for")}
    functions.update(gather=_taking_results(asyncio.gather, 0, None), wait=wait_for_all)
    for module in (asyncio, asyncio.tasks):
        vars(module).update(functions)
    for owner, name in ((asyncio.BaseEventLoop, "create_task"), (asyncio.Runner, "run")):
        setattr(owner, name, _taking_results(getattr(owner, name), 1))
    SourceFileLoader.source_to_code = _source_to_code  # type: ignore[assignment, method-assign]
