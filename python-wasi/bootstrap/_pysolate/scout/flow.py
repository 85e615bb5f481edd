"""Branches, loops and comprehensions over unknowns, and what is forgotten when code is skipped."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from wit_world.imports import hints

from _pysolate.scout.unknown import CONTAINERS, Alias, Blocked, Unknown, hole, is_unknown, partial, state, truth

# Whether some code could only compute and call tools, and the ids of the tools that it could call.
Verdict = tuple[bool, tuple[int, ...]]
HARMFUL: Verdict = (False, ())

MAX_EXITS = 32
# Past an unknown way out, a loop may go round this often without finding a call.
MAX_IDLE_ROUNDS = 1000


class Loop:
    """One execution of a loop. It may ignore a few ways out, and more as the real run confirms more rounds."""

    def __init__(self) -> None:
        # The names that it binds may not hold what the real loop leaves in them.
        self.shaky = False
        self.confirmed = -1
        self.exits = 0
        self.idle = 0
        self.last_round = (0, state.asked)
        self.gaps = state.gaps

    def assume_exit(self) -> None:
        state.sure = False
        state.past_exit += not self.exits
        self.exits += 1
        self.shaky = True

    def _go_on(self) -> bool:
        exits, asked = self.last_round
        self.last_round = (self.exits, state.asked)
        if not self.exits:
            self.confirmed += 1
            return True
        found = state.asked != asked
        self.idle = 0 if found else self.idle + 1
        fruitless = not found and (self.exits != exits or self.idle > MAX_IDLE_ROUNDS)
        state.blind = True
        return not fruitless and self.exits <= min(2 + max(self.confirmed, 0), MAX_EXITS)

    def test(self, condition: object) -> bool:
        """The test of a `while` loop."""
        holds = truth(condition)
        if holds is None:
            self.assume_exit()
        return holds is not False and self._go_on()

    def over(self, iterable: Iterable[Any], width: int = 0) -> Iterator[Any]:
        """The items of a `for` loop, whose target unpacks `width` values if that is not 0."""
        if is_unknown(iterable):
            self.shaky = True
            return
        iterator = iter(iterable)
        while self._go_on():
            try:
                item = next(iterator)
            except StopIteration:
                break
            except Blocked:
                item, state.sure = Alias(), False
            yield tuple(item[index] for index in range(width)) if width and is_unknown(item) else item
        self.shaky |= id(iterable) in state.holed

    def clause(self, iterable: Iterable[Any], width: int, verdict: Verdict) -> Iterator[Any]:
        """The items of a comprehension's `for`."""
        yield from self.over(iterable, width)
        if self.close():
            gap(verdict)

    def filter(self, condition: object) -> bool:
        """The `if` of a generator that `next` reads: a true one is a way out."""
        if truth(condition) is None:
            self.assume_exit()
        return keep(condition, HARMFUL)

    def close(self) -> bool:
        state.past_exit -= bool(self.exits)
        self.exits = 0
        return self.shaky

    def end(self) -> None:
        """Sends a loop that did not run as the real one will to the handler that forgets what it bound."""
        if self.close() or state.gaps != self.gaps and not state.sure:
            raise Blocked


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


def assume(is_exit: bool, *loops: Loop) -> None:
    """A way out of these loops, or only out of one of their rounds, was not taken."""
    state.sure = False
    state.assumed += 1
    for loop in loops:
        loop.shaky = True
        if is_exit:
            loop.assume_exit()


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
