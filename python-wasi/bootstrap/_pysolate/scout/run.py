"""One pass of the scout."""

import ast
import marshal
import sys
from typing import Any

from componentize_py_types import Err
from wit_world.imports import hints

from _pysolate import tools
from _pysolate.scout import calls, flow, operators
from _pysolate.scout.statements import Statements
from _pysolate.scout.unknown import Alias, Blocked, Unknown, holds_unknown, state

# Rewritten code has a helper's frames between each two of its own.
FRAMES_PER_CALL = 4

_asked: set[tuple[int, bytes]] = set()


def _begin(notes: tuple[tuple[str, ...], tuple[str, ...]]) -> None:
    state.worklists, state.calm = notes


HELPERS: dict[str, Any] = {
    f"<{name}>": value
    for name, value in {
        **{name: value for module in (flow, operators) for name, value in vars(module).items() if callable(value)},
        **{"call": calls.call, "mutate": calls.mutate, "begin": _begin, "Alias": Alias, "Blocked": Blocked},
        **{"set": set, "dict": dict},
    }.items()
}


def instrument(source: bytes, filename: str, tool_names: str) -> bytes:
    """The program, rewritten and compiled."""
    tree = ast.parse(source, filename)
    Statements().module(tree, tool_names.split())
    return marshal.dumps(compile(tree, filename, "exec", dont_inherit=True))


def run(code: bytes, filename: str, namespace: dict[str, Any]) -> bool:
    """Runs rewritten code, and says whether there may be calls that it could not see."""
    state.filename = filename
    namespace.update(HELPERS)
    tools.Tool.__call__ = _ask  # type: ignore[method-assign]
    sys.setrecursionlimit(sys.getrecursionlimit() * FRAMES_PER_CALL)
    try:
        exec(marshal.loads(code), namespace)
    except BaseException:
        return state.blind or not state.sure
    return state.blind


def _ask(tool: tools.Tool, /, *args: Any, **kwargs: Any) -> Any:
    """A tool call: the result if the Host has it, and else a hint and an unknown."""
    if holds_unknown(args, kwargs):
        state.blind = True
        flow.miss((tool._id,))
        return Unknown()
    call = (tool._id, tools.encode(tool, args, kwargs))
    if call not in _asked:
        _asked.add(call)
        state.asked += 1
    elif state.past_exit:
        # A loop that repeats a call is retrying or polling, and will stop as soon as it can.
        flow.miss((tool._id,))
        return Unknown()
    try:
        result = hints.ask(*call, tools.line(sys._getframe(1)), state.sure)
    except Err as error:
        refusal = error.value
    else:
        return Unknown() if result is None else marshal.loads(result)
    raise tools.exception(tool, refusal)
