"""Branches and comprehensions over unknowns, and what is forgotten when code is skipped."""

import sys
from collections.abc import Callable
from typing import Any

from wit_world.imports import hints

from _pysolate.scout.unknown import CONTAINERS, Alias, Blocked, Unknown, hole, is_unknown, partial, state, truth

# Whether some code could only compute and call tools, and the ids of the tools that it could call.
Verdict = tuple[bool, tuple[int, ...]]
HARMFUL: Verdict = (False, ())


class Trying:
    """Surrounds the body of a `try` or `with` that may catch an exception."""

    def __enter__(self) -> None:
        state.trying += 1

    def __exit__(self, *error: object) -> None:
        state.trying -= 1


def miss(tools: tuple[int, ...]) -> None:
    """Calls to these went unseen. One may be an effect, which reads must not overtake."""
    for tool in tools:
        if tool not in state.missed:
            state.missed.add(tool)
            hints.miss(tool)


def skip(verdict: Verdict) -> None:
    """Code was left out. Unless it could only have computed, the rest of the pass is a guess."""
    harmless, tools = verdict
    miss(tools)
    state.ahead = state.blind = True
    state.sure &= harmless and not state.trying


def gap(verdict: Verdict) -> None:
    """A comprehension or generator has missed an item."""
    state.gaps += 1
    skip(verdict)


def decide(condition: object) -> bool:
    holds = truth(condition)
    if holds is None:
        raise Blocked
    return holds


def doubts(condition: object, staying: bool) -> bool:
    """The test of an `if` with one arm that leaves. `held` then gives the arm to take."""
    holds = truth(condition)
    state.held = staying if holds is None else holds
    return holds is None


def goes_on(value: object, wanted: bool, verdict: Verdict) -> bool:
    """Whether `and`, `or` or a conditional evaluates its next part. If not, `held` gives the value so far."""
    holds = truth(value)
    if holds is None:
        skip(verdict)
    state.held = Alias() if holds is None else value
    return holds is wanted


def held() -> Any:
    value, state.held = state.held, None
    return value


def decided() -> bool:
    """After `goes_on`, whether the test of a conditional was known."""
    return not is_unknown(state.held)


def keep(condition: object, verdict: Verdict) -> bool:
    holds = truth(condition)
    if holds is None:
        gap(verdict)
    return bool(holds)


def element(compute: Callable[[], Any], verdict: Verdict) -> Any:
    try:
        return compute()
    except Blocked:
        skip(verdict)
        return Alias()


def gaps() -> int:
    return state.gaps


def built(before: int, items: list[Any], kind: Callable[[list[Any]], Any] | None) -> Any:
    """A comprehension's result. The items that it missed are now its own holes, and nobody else's gaps."""
    missed, state.gaps = state.gaps != before, before
    if kind is not None:
        keys = [item[0] if kind is dict else item for item in items]
        known = [item for item, key in zip(items, keys, strict=True) if _is_hashable(key)]
        missed |= len(known) < len(items)
        items = kind(known)
    return partial(items) if missed else items


def _is_hashable(key: object) -> bool:
    try:
        hash(key)
    except Blocked:
        return False
    return True


def lose(box: list[Any], name: str, rebinding: bool) -> Any:
    """What a name holds after skipped code might have changed its container, or rebound it as `+=` does."""
    if isinstance(signal := sys.exception(), Blocked):
        signal.__traceback__ = None  # Its frames may refer to the container.
    if is_unknown(box[0]):
        box[0]._change()
    elif not isinstance(box[0], CONTAINERS):
        state.sure &= rebinding
        return Unknown() if rebinding else box[0]
    # With only the name, the box and this call referring to it, nothing else can see that it is incomplete.
    elif state.sure and name not in state.worklists and sys.getrefcount(box[0]) <= 3:
        return Unknown()
    else:
        hole(box[0])
    return box[0]


def blot(find: Callable[[], Any], attribute: str | None) -> None:
    """Skipped code might have changed this object, or that attribute of it."""
    state.sure = False
    try:
        target = find() if attribute is None else getattr(find(), attribute, None)
        if isinstance(target, CONTAINERS):
            hole(target)
        elif attribute is not None:
            setattr(find(), attribute, Alias())
    except (Exception, Blocked):
        pass  # The skipped code would have made it, or could not have changed it.


def result(value: Any, unsure: bool) -> Any:
    """A function's result, which is unknown if it has gone past a `return`."""
    return Alias() if unsure else value
