# Goes before the other programs.
import marshal
import os
import sys

from componentize_py_types import Err
from wit_world.imports import arrays, hints, native, plm

READ, WRITE, STUCK = range(3)


def pack(*args):
    return marshal.dumps((args, {}), 2)


def attempt(function, *args):
    """What an import returns, or the message of its refusal."""
    try:
        return function(*args)
    except Err as error:
        refusal = error.value.value
        return refusal if isinstance(refusal, str) else marshal.loads(refusal)[0]


def chosen():
    return globals()[inputs["case"]]()


