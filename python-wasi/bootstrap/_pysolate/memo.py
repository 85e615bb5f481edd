"""`functools.lru_cache` for programs that recurse deeply.

Each level of recursion through the C cache takes C stack, which runs out near 2,300 levels. A call from Python to
Python takes none, so a program that has raised its recursion limit gets this slower cache in its place.
"""

import functools
import sys
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from _pysolate.frames import frameless

# A level counts twice here against the recursion limit, so below this limit the C cache goes deeper.
DEEP = 5000

_in_c: Any = functools._lru_cache_wrapper
_MISSING = object()


def _wrap(function: Callable[..., Any], maxsize: int | None, typed: bool, info: Callable[..., Any]) -> Any:
    if sys.getrecursionlimit() < DEEP:
        return _in_c(function, maxsize, typed, info)
    cache: Any = {} if maxsize is None else OrderedDict()
    hits = misses = 0

    @frameless
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        nonlocal hits, misses
        key: Any = (*args, _MISSING, *kwargs.items()) if kwargs else args
        if typed:
            key = (key, *map(type, args), *map(type, kwargs.values()))
        elif len(key) == 1 and type(key[0]) in (int, str):
            key = key[0]  # As in the C cache, which thereby tells f(1) from f(1.0).
        result = cache.get(key, _MISSING)
        if result is not _MISSING:
            hits += 1
            if maxsize is not None:
                cache.move_to_end(key)
            return result
        misses += 1
        result = cache[key] = function(*args, **kwargs)
        if maxsize is not None and len(cache) > maxsize:
            cache.popitem(last=False)
        return result

    def cache_clear() -> None:
        nonlocal hits, misses
        hits = misses = 0
        cache.clear()

    vars(wrapper).update(cache_info=lambda: info(hits, misses, maxsize, len(cache)), cache_clear=cache_clear)
    return wrapper


def install() -> None:
    vars(functools)["_lru_cache_wrapper"] = _wrap
