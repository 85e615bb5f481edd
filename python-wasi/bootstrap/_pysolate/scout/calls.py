"""Calls, as rewritten code makes them: an unknown that stops a library function stops only that call."""

import sys
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType, MethodType
from typing import Any

from wit_world.imports import process

from _pysolate.scout.flow import HARMFUL, keep
from _pysolate.scout.loops import FIRST_EXITS, MAX_EXITS, Loop, may_go_on
from _pysolate.scout.unknown import CONTAINERS, Alias, Blocked, Unknown, holds_unknown, hole, is_unknown, state, truth
from _pysolate.threads import turns

MAX_DRAINED = 1000

# What a guess can raise where the real run would not.
GUESSING_ERRORS = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, NameError)

# Given an unknown, these would answer about the stand-in.
INTROSPECTING = {"isinstance", "issubclass", "type", "hasattr", "callable", "id"}
# Ahead of the real run, these would give something that it will not get.
UNREPLAYED = {
    *("time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns", "input", "urandom"),
    *("process_time", "process_time_ns", "datetime.now", "datetime.utcnow", "date.today", "datetime.today"),
    *("uuid4", "token_hex", "token_urlsafe"),
}
# These give the known items of a container that has holes.
PASSING = {
    "list",
    "tuple",
    "set",
    "frozenset",
    "dict",
    "deque",
    "iter",
    "enumerate",
    "zip",
    "map",
    "reversed",
    "sorted",
}
PASSING_METHODS = {"keys", "values", "items", "copy"}
COUNTING_METHODS = {"count", "index", "most_common", "total"}
# Nothing in these changes its arguments or ends the program, apart from the names that follow.
COMPUTING_MODULES = {
    *("builtins", "json", "re", "math", "statistics", "datetime", "decimal", "fractions", "textwrap", "collections"),
    *("urllib.parse", "base64", "posixpath", "html", "copy", "pprint", "dataclasses", "hashlib"),
}
CHANGING = {"setattr", "delattr", "next", "open", "print", "dump", "__import__"}

# For each function being run: the counts of assumptions and calls when it was entered, and its depth.
_entries: dict[CodeType, tuple[int, int, int, int]] = {}


def adopt(function: Any) -> bool:
    """Rewrites a function or a class of an earlier cell, and says whether it is such a function. A pass sets this."""
    return False


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    plain = function.__func__ if type(function) is MethodType else function
    if type(plain) is FunctionType and plain.__code__.co_filename == state.filename or adopt(plain):
        return _own(function, plain.__code__, args, kwargs)
    if type(function).__module__ == "__main__" or is_unknown(function):
        return function(*args, **kwargs)
    name = getattr(function, "__qualname__", "")
    if state.ahead:
        if name in UNREPLAYED or name in INTROSPECTING and any(map(is_unknown, args)):
            return Unknown()
        if name == "sleep" and function.__module__ == "time":
            process.slept()
            turns.give_way()
            return None
    gaps = state.gaps
    try:
        result = SPECIAL.get(id(function), function)(*args, **kwargs)
    except Blocked:
        return _abandon(function, args)
    except Exception as error:
        if holds_unknown(args, kwargs) or not (state.sure or state.trying) and isinstance(error, GUESSING_ERRORS):
            return _abandon(function, args)
        raise
    return _from_holes(function, args, result, state.gaps != gaps) if state.holed or state.gaps else result


def _own(function: Any, code: CodeType, args: Any, kwargs: Any) -> Any:
    """Calls one of the program's functions. Recursion past an unknown way out is throttled as a loop is."""
    outer = _entries.get(code)
    assumed, asked, confirmed, guessed = outer or (state.assumed, state.asked, 0, 0)
    if state.assumed != assumed:
        guessed += 1
        if state.asked == asked or not may_go_on(guessed, FIRST_EXITS + confirmed):
            state.blind = True
            return Alias()
    elif outer and not guessed:
        confirmed += 1
    _entries[code] = (state.assumed, state.asked, confirmed, guessed)
    sure = state.sure
    try:
        result = function(*args, **kwargs)
    except Blocked:
        state.sure, state.blind = False, True
        result = Alias()
    finally:
        if outer:
            _entries[code] = outer
        else:
            _entries.pop(code, None)
    if sure and not state.sure and not state.trying and code.co_qualname in state.calm:
        state.sure = True
        return Alias()
    return result


def _abandon(function: Any, args: tuple[Any, ...]) -> Any:
    """Gives up on a library call. The calls that its generators would have made are still found."""
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__name__", "")
    computing = getattr(function, "__module__", None) or type(owner).__module__
    if isinstance(owner, CONTAINERS) and name not in ("get", *COUNTING_METHODS):
        hole(owner)
    elif computing not in COMPUTING_MODULES or name in CHANGING:
        state.sure = False
    for argument in args:
        if not is_unknown(argument) and isinstance(argument, Iterator):
            state.sure = False
            _drain(argument)
        elif not is_unknown(argument) and callable(argument):
            state.sure, state.blind = False, True
    return Alias()


def _drain(iterator: Iterator[Any]) -> None:
    """Reads on while that finds new calls, as an endless iterator with none would never stop."""
    idle = 0
    for _ in range(MAX_DRAINED):
        asked = state.asked
        try:
            next(iterator)
        except Blocked:
            pass
        except Exception:
            return
        idle = 0 if state.asked != asked else idle + 1
        if idle > MAX_EXITS:
            return


def _from_holes(function: Any, args: tuple[Any, ...], result: Any, missed: bool) -> Any:
    """What a library call's result is worth, if what it read had holes."""
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    given = missed or any(id(argument) in state.holed for argument in args)
    if isinstance(owner, CONTAINERS):
        if given and name in ("extend", "update", "extendleft"):
            hole(owner)
        elif id(owner) in state.holed and name in PASSING_METHODS:
            return hole(result)
        elif id(owner) in state.holed and (name in COUNTING_METHODS or name == "get" and args[0] not in owner):
            return Alias()
        return result
    if not given or result is None or name in ("isinstance", "type"):
        return result
    return hole(result) if name in PASSING else Alias()


def mutate(method: Any, /, *args: Any, **kwargs: Any) -> None:
    """A statement such as `name.append(x)`. If an unknown stops it, the statement's own handler knows the name."""
    if isinstance(getattr(method, "__self__", None), CONTAINERS):
        gaps = state.gaps
        method(*args, **kwargs)
        _from_holes(method, args, None, state.gaps != gaps)
    else:
        call(method, *args, **kwargs)


def _print(*args: Any, file: Any = None, **kwargs: Any) -> None:
    if file not in (None, sys.__stdout__, sys.__stderr__) or sys.stdout is not sys.__stdout__:
        print(*args, file=file, **kwargs)


def _extreme(choose: Callable[..., Any]) -> Callable[..., Any]:
    """`min` or `max`, evaluating every key before it compares any."""

    def extreme(*args: Any, key: Any = None, **kwargs: Any) -> Any:
        items = list(args[0] if len(args) == 1 else args)
        if key is None or not items:
            return choose(items, **kwargs)
        keys = [call(key, item) for item in items]
        return items[choose(range(len(items)), key=keys.__getitem__)]

    return extreme


def _search(stop_at: bool) -> Callable[[Iterable[Any]], Any]:
    """`any` or `all`, as a loop that may pass a few unknown ways out."""

    def search(items: Iterable[Any]) -> Any:
        loop, lazy, unsure = Loop(), not isinstance(items, (list, tuple)), False
        for item in loop.over(items):
            holds = truth(item)
            if holds is stop_at:
                loop.close()
                return stop_at
            unsure |= holds is None
            if holds is None and lazy:
                loop.assume_exit()
        return Unknown() if loop.close() or unsure else not stop_at

    return search


def _next(iterator: Any, *default: Any) -> Any:
    """The first item of a filtered generator is unknown if an earlier filter was."""
    gaps = state.gaps
    try:
        item = next(iterator, *default)
    except StopIteration:
        if state.gaps == gaps:
            raise
    return Alias() if state.gaps != gaps else item


def _filter(test: Any, items: Iterable[Any]) -> Iterator[Any]:
    return (item for item in Loop().over(items) if keep(item if test is None else call(test, item), HARMFUL))


def _map(function: Any, *iterables: Iterable[Any], **kwargs: Any) -> Iterator[Any]:
    return map(lambda *items: call(function, *items), *iterables, **kwargs)


def _sorted(items: Iterable[Any], /, *, key: Any = None, reverse: bool = False) -> Any:
    return sorted(items, key=key and (lambda item: call(key, item)), reverse=reverse)


SPECIAL: dict[int, Any] = {
    id(print): _print,
    id(min): _extreme(min),
    id(max): _extreme(max),
    id(any): _search(True),
    id(all): _search(False),
    id(next): _next,
    id(filter): _filter,
    id(map): _map,
    id(sorted): _sorted,
}
