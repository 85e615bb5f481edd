"""Makes the program's `while` loops give way to other threads, since such a loop may be waiting for one of them.

It counts rounds, not time, so that a replay changes threads at the same places.
"""

import opcode
import sys
from collections.abc import Callable
from types import CodeType

ROUNDS_PER_TURN = 1000
# sys.monitoring sets this number aside for no kind of tool.
TOOL = 4
FOR_LOOP = (opcode.opmap["FOR_ITER"], opcode.opmap["GET_ANEXT"])

# The program's code, or that of each cell, if it has such a loop.
programs: list[CodeType] = []
_give_way: Callable[[], bool] | None = None
_rounds = 0


def begin(give_way: Callable[[], bool]) -> None:
    """It lasts until `give_way` says that there are no other threads."""
    global _give_way
    if not programs or _give_way is not None:
        return
    if sys.monitoring.get_tool(TOOL) is None:
        sys.monitoring.use_tool_id(TOOL, "threads")
        sys.monitoring.register_callback(TOOL, sys.monitoring.events.JUMP, _jumped)
    _give_way = give_way
    _watch(sys.monitoring.events.JUMP)


def add(code: CodeType) -> None:
    programs.append(code)
    if _give_way is not None:
        _watch(sys.monitoring.events.JUMP)


def _watch(events: int) -> None:
    pending: list[object] = [*programs]
    for code in pending:
        if type(code) is CodeType:
            sys.monitoring.set_local_events(TOOL, code, events)
            pending.extend(code.co_consts)


def _jumped(code: CodeType, source: int, destination: int) -> object:
    global _rounds, _give_way
    instructions = code.co_code
    while instructions[destination] == opcode.EXTENDED_ARG:
        destination += 2
    if destination > source or instructions[destination] in FOR_LOOP:
        return sys.monitoring.DISABLE
    _rounds += 1
    if _rounds % ROUNDS_PER_TURN == 0 and _give_way is not None and not _give_way():
        _give_way = None
        _watch(0)
    return None
