"""Ends a program whose tool has given the run's value.

`finally` blocks and context managers run, as after `sys.exit()`. No `except` block does, and the program's own code
raises again wherever it would go on. The Host has the value, and refuses any further call.
"""

import asyncio
import linecache
import sys
from types import CodeType

from _pysolate.frames import FOLDER
from _pysolate.library import ROOT
from _pysolate.threads import turns

# sys.monitoring keeps this number for an optimiser.
TOOL = 5
LIBRARY = (FOLDER, f"{ROOT}/", "<frozen ")


class Finished(SystemExit):
    __module__ = "builtins"


def begin(bindings: str) -> Finished:
    """`bindings` is the folder of the generated modules."""

    def at_line(code: CodeType, line: int) -> None:
        if not code.co_filename.startswith((*LIBRARY, bindings)) and not _is_cleaning_up(code, line):
            raise Finished

    if sys.monitoring.get_tool(TOOL) is None:
        sys.monitoring.use_tool_id(TOOL, "ending")
    sys.monitoring.register_callback(TOOL, sys.monitoring.events.LINE, at_line)
    sys.monitoring.set_events(TOOL, sys.monitoring.events.LINE)
    return Finished()


def _is_cleaning_up(code: CodeType, line: int) -> bool:
    error = sys.exception()
    if isinstance(error, Finished):
        words = linecache.getline(code.co_filename, line).lstrip()
        return not words.startswith(("except ", "except:", "except(", "except*"))
    while error is not None and not isinstance(error, Finished | GeneratorExit | asyncio.CancelledError):
        error = error.__context__
    return error is not None


def end() -> None:
    """The program has ended. Its threads do so at their next lines."""
    if sys.monitoring.get_tool(TOOL) == "ending":
        turns.join()
        sys.monitoring.free_tool_id(TOOL)
