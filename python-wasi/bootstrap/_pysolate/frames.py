"""Keeps the bootstrap's frames out of a program's sight."""

import inspect
import opcode
from collections.abc import Callable
from types import FunctionType, TracebackType
from typing import TypeVar

Function = TypeVar("Function", bound=Callable[..., object])

FOLDER = __file__.rpartition("/")[0]


def frameless(function: Function) -> Function:
    """Hides a function's frame from tracebacks, `sys._getframe`, `f_back` and tracers.

    CPython treats a frame as still being set up, and skips it, until it has passed its first RESUME instruction.
    With that instruction gone it never has. The function must not be a generator.
    """
    code = function.__code__
    instructions = bytearray(code.co_code)
    if (resume := instructions[::2].find(opcode.opmap["RESUME"])) >= 0:
        instructions[resume * 2] = opcode.opmap["NOP"]
        function.__code__ = code.replace(co_code=bytes(instructions))
    return function


def hide(*owners: object) -> None:
    """Makes the bootstrap's plain functions in these modules and classes frameless."""
    for owner in owners:
        for function in vars(owner).values():
            ours = isinstance(function, FunctionType) and function.__code__.co_filename.startswith(FOLDER)
            if ours and not inspect.isgeneratorfunction(function):
                frameless(function)


def without_ours(trace: TracebackType | None) -> TracebackType | None:
    """Drops the bootstrap's frames from the start of a traceback."""
    while trace is not None and trace.tb_frame.f_code.co_filename.startswith(FOLDER):
        trace = trace.tb_next
    return trace
