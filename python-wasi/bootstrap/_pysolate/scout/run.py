"""One pass of the scout."""

import ast
import functools
import marshal
import sys
from collections.abc import Callable
from typing import Any, cast

from componentize_py_types import Err
from wit_world.imports import hints, plm

from _pysolate import catalogue, tools
from _pysolate.awaiting import awaitable, awaited, may_await
from _pysolate.program import Program
from _pysolate.scout import calls, earlier, flow, loops, operators, tasks
from _pysolate.scout.unknown import Alias, Blocked, Unknown, holds_unknown, state
from _pysolate.session.cell import session
from _pysolate.threads import turns
from _pysolate.threads.calls import Call

# Rewritten code has a helper's frames between each two of its own.
FRAMES_PER_CALL = 4

# How many calls came before each, when it was last asked for.
_asked: dict[tuple[int, bytes], int] = {}
# For each call that a thread or a task has made: its result, or what it raised.
_outcomes: list[Any] = []
_copied, _result = tools.copied, Call.result


def _begin(notes: tuple[tuple[str, ...], tuple[str, ...]]) -> None:
    state.worklists, state.calm = notes


HELPERS: dict[str, Any] = {
    f"<{name}>": value
    for name, value in {
        **{
            name: value
            for module in (flow, loops, operators)
            for name, value in vars(module).items()
            if callable(value)
        },
        **{"call": calls.call, "mutate": calls.mutate, "begin": _begin, "Alias": Alias, "Blocked": Blocked},
        **{"set": set, "dict": dict, "awaitable": awaitable, "awaited": awaited},
    }.items()
}


Make = Callable[[bytes, str], Program]


def instrument(
    make: Make, source: bytes, filename: str, argv: list[str], directory: str, inputs: bytes, names: str
) -> bytes | None:
    """The program, rewritten and compiled, unless it cannot be."""
    program = make(source, filename)
    try:
        tree, text = ast.parse(program.source, program.filename), program.source.decode(errors="replace")
        return marshal.dumps(earlier.rewrite(tree, program.filename, text, names, may_await(program.source)))
    except (SyntaxError, ValueError, RecursionError):
        return None


def scout(
    make: Make, code: bytes, filename: str, argv: list[str], directory: str, inputs: bytes, names: str
) -> bytes | None:
    """Runs rewritten code. It has a value only if there may be calls that it could not see."""
    program = make(b"", filename)
    program.enter(argv, directory, inputs, names)
    state.filename, namespace = program.filename, program.globals
    namespace.update(HELPERS)
    if session.sources:
        calls.adopt = functools.partial(earlier.adopt, names)
    tools.Tool.__call__ = _call  # type: ignore[method-assign]
    Call.result = _take_result  # type: ignore[method-assign]
    tools.begin, tools.collect, tools.copied = _begin_call, _collect_call, _copy
    tasks.install()
    loops.bookmark.take()
    sys.setrecursionlimit(sys.getrecursionlimit() * FRAMES_PER_CALL)
    try:
        catalogue.define_types(compiled := marshal.loads(code))
        if (awaiting := eval(compiled, namespace)) is not None:
            program.await_code(awaiting)
        turns.finish()
    except BaseException:
        state.blind |= not state.sure
    return b"T" if state.blind else None


ENTRIES = {"instrument": instrument, "scout": scout}


def _call(tool: tools.Tool, /, *args: Any, **kwargs: Any) -> Any:
    if turns.interleaving and turns.has_work():
        return tools.overlapping(tool, args, kwargs).wait()
    return _ask(tool, args, kwargs, 0)


def _ask(tool: tools.Tool, args: tuple[Any, ...], kwargs: dict[str, Any], at: int) -> Any:
    """A tool call: the result if the Host has it, and else a hint and an unknown."""
    line = at or tools.line(sys._getframe(1))
    if holds_unknown(args, kwargs):
        state.blind = True
        names = {key: _as_name(value) for key, value in kwargs.items()}
        hints.reach(tool._id, marshal.dumps(([*map(_as_name, args)], names), 2), line)
        return Unknown()
    call = (tool._id, tools.encode(tool, args, kwargs))
    last = _asked.get(call, -1)
    if state.past_exit and last >= min(state.past_exit):
        # A loop that repeats a call is retrying or polling, and will stop as soon as it can.
        flow.miss((tool._id,))
        return Unknown()
    _asked[call] = state.calls
    state.asked += last < state.loop_start
    if state.calls == loops.bookmark.behind > 0:
        loops.bookmark.leave()
    if state.ahead and state.sure and session.sources and earlier.is_in_plain_code(sys._getframe(1)):
        state.sure, state.blind = False, True
    try:
        result = hints.ask(*call, line, state.sure, bool(state.past_exit), state.stops_at_short)
    except Err as error:
        refusal = error.value
        state.calls += isinstance(refusal, plm.Refusal_ToolError)
    else:
        state.calls += 1
        if result is None and (expected := hints.expects()) is not None:
            state.expected = expected
        if result is None and session.sources and earlier.is_in_plain_code(sys._getframe(1)):
            state.sure, state.blind = False, True
        return Unknown() if result is None else marshal.loads(result)
    raise tools.exception(tool, refusal)


def _as_name(argument: object) -> str | int | None:
    """An argument as far as a footprint could use it."""
    is_name = type(argument) is str and argument.isprintable() or type(argument) is int and argument.bit_length() < 64
    return cast(str | int, argument) if is_name else None


def _begin_call(tool: tools.Tool, args: tuple[Any, ...], kwargs: dict[str, Any], at: int = 0) -> int:
    sure = state.sure
    try:
        _outcomes.append(_ask(tool, args, kwargs, at))
    except tools.ToolError as error:
        _outcomes.append(error)
    # Whatever it gives or raises, the program learns of it only when it is collected.
    state.sure = sure
    return len(_outcomes) - 1


def _collect_call(tool: tools.Tool, job: int) -> Any:
    outcome = _outcomes[job]
    if type(outcome) is tools.ToolError:
        raise outcome
    return Unknown() if type(outcome) is Unknown else outcome


def _take_result(self: Call) -> Any:
    """An unknown must be made where the program gets it, inside any of its handlers."""
    value = _result(self)
    return Unknown() if type(value) is Unknown else value


def _copy(tool: tools.Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return ((Alias(),), {}) if holds_unknown(args, kwargs) else _copied(tool, args, kwargs)
