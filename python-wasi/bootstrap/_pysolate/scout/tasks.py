"""Threads and asyncio's tasks, as a scout runs them."""

import asyncio
import functools
from collections.abc import Callable
from typing import Any

from _pysolate import awaiting
from _pysolate.scout import calls
from _pysolate.scout.unknown import is_unknown, state
from _pysolate.threads import stacks, turns


def _resume(sure: bool, catches: bool, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Work is as sure to run as it was when it was scheduled: nothing orders it after its siblings."""
    outer, state.sure = state.sure, sure
    state.trying += catches
    try:
        return calls.call(function, *args, **kwargs)
    finally:
        state.trying -= catches
        state.sure &= outer


def _thread(function: Callable[..., Any]) -> Callable[..., Any]:
    # A thread's exception does not end the program.
    return functools.partial(_resume, state.sure, True, function)


def _switch(function: Callable[..., None], *args: int) -> None:
    """A thread's handlers are its own, and it is no surer than those that ran meanwhile."""
    sure, trying = state.sure, state.trying
    function(*args)
    state.sure, state.trying = state.sure and sure, trying


def _is_result(value: object) -> bool:
    return is_unknown(value) or type(value) in awaiting.PLAIN


def install() -> None:
    loop: Any = asyncio.BaseEventLoop
    call_soon = loop._call_soon

    def soon(self: Any, callback: Callable[..., Any], args: Any, context: Any) -> Any:
        return call_soon(self, functools.partial(_resume, state.sure, False, callback), args, context)

    loop._call_soon = soon
    turns.scheduled = _thread
    stacks.switch = _switch
    awaiting.is_result = _is_result
