# Goes before each program of abi.rs.
import marshal
from collections.abc import Callable
from typing import Any

from componentize_py_types import Err
from wit_world.imports import plm


def pack(*args: object) -> bytes:
    return marshal.dumps((args, {}), 2)


def collect(job: int) -> Any:
    return marshal.loads(plm.materialize(job))


def refused(function: Callable[..., object], *args: object) -> bool:
    try:
        function(*args)
    except Err:
        return True
    return False
