"""Loops over unknowns: how far to go past a way out that may be taken, and which past rounds to leave out."""

import marshal
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from wit_world.imports import hints

from _pysolate.scout.flow import HARMFUL, Verdict, gap, keep
from _pysolate.scout.unknown import Alias, Blocked, is_unknown, state, truth

MAX_EXITS = 32
# A loop may pass this many ways out, and one more for each round that is known to take none.
FIRST_EXITS = 2
FIRST_EXITS_IN_A_LIST = 15
# Past an unknown way out, a loop may go round this often without finding a call.
MAX_IDLE_ROUNDS = 1000
# Rounds with fewer calls than this in all are not worth forgetting what they computed.
MIN_LEFT_OUT = 128

SIZED = (list, tuple, range, str, dict, set, frozenset, deque, *map(type, ({}.keys(), {}.values(), {}.items())))

# How many calls come before a loop, its line and its length.
LoopId = tuple[int, int, int]


class Bookmark:
    """Where the real run is in its long loops. Without it, each pass would repeat all their rounds."""

    def __init__(self) -> None:
        # How many of the real run's calls have ended, or 0 if that is few.
        self.behind = 0
        # For each loop, how many of its rounds and of the run's calls had ended: as the last pass found, and this one.
        self.found: dict[LoopId, tuple[int, int]] = {}
        self.open: dict[LoopId, tuple[int, int]] = {}

    def take(self) -> None:
        self.behind, mark = hints.bookmark()
        self.found = {} if mark is None else marshal.loads(mark)

    def leave(self) -> None:
        hints.leave_bookmark(marshal.dumps(self.open))


bookmark = Bookmark()


def may_go_on(exits: int, allowed: int) -> bool:
    """The Host knows better how long a listing is."""
    expected, state.expected = state.expected, None
    return exits <= min(allowed, MAX_EXITS) if expected is None else expected


class Loop:
    """One execution of a loop. It may ignore a few ways out, and more as the real run confirms more rounds."""

    def __init__(self, line: int = 0, stops_at_short: bool = False) -> None:
        self.line, self.stops_at_short = line, stops_at_short
        # The names that it binds may not hold what the real loop leaves in them.
        self.shaky = False
        self.allowed = FIRST_EXITS - 1
        # How many rounds have ignored a way out, and whether this one has.
        self.exits = 0
        self.doubtful = False
        self.idle = 0
        self.start, self.asked, self.gaps = state.calls, state.asked, state.gaps
        self.has_left_out = self.has_tested = False

    def assume_exit(self) -> None:
        state.sure, state.stops_at_short = False, self.stops_at_short
        if not self.exits:
            state.past_exit.append(self.start)
        self.exits += not self.doubtful
        self.shaky = self.doubtful = True

    def _go_on(self) -> bool:
        found, doubtful = state.asked != self.asked, self.doubtful
        self.asked, self.doubtful, state.loop_start = state.asked, False, self.start
        if not self.exits:
            self.allowed += 1
            return True
        self.idle = 0 if found else self.idle + 1
        state.blind = True
        return may_go_on(self.exits, self.allowed) and (found or not doubtful and self.idle <= MAX_IDLE_ROUNDS)

    def test(self, condition: object) -> bool:
        """The test of a `while` loop."""
        holds = truth(condition)
        if holds is None and not self.has_tested and 0 < self.start == state.calls:
            # The call before the loop is in effect its first round, as in `page = get(0)` and `while page:`.
            self.start, self.asked = self.start - 1, self.asked - 1
        self.has_tested = True
        if holds is None:
            self.assume_exit()
        return holds is not False and self._go_on()

    def over(self, iterable: Iterable[Any], width: int = 0) -> Iterator[Any]:
        """The items of a `for` loop, whose target unpacks `width` values if that is not 0."""
        if is_unknown(iterable):
            self.shaky = True
            return
        sized: Any = iterable
        length = len(sized[: 1 << 30] if type(sized) is range else sized) if type(sized) in SIZED else -1
        if 0 <= length <= MAX_EXITS:
            self.allowed += MAX_EXITS
        elif type(iterable) in (enumerate, zip) or length > 0 and type(iterable) is not range:
            # A long range is more often a bound than a list.
            self.allowed += FIRST_EXITS_IN_A_LIST - FIRST_EXITS
        iterator = self._marking(iter(iterable), length) if bookmark.behind and self.line else iter(iterable)
        while self._go_on():
            try:
                item = next(iterator)
            except StopIteration:
                break
            except Blocked:
                item, state.sure = Alias(), False
            yield tuple(item[index] for index in range(width)) if width and is_unknown(item) else item
        self.shaky |= id(iterable) in state.holed

    def _marking(self, iterator: Iterator[Any], length: int) -> Iterator[Any]:
        name = (self.start, self.line, length)
        rounds, calls = bookmark.found.get(name, (0, 0))
        if rounds:
            deque(islice(iterator, rounds), maxlen=0)
            hints.jump(calls)
            state.calls, self.has_left_out = calls, True
            self.allowed += rounds
        try:
            while True:
                if self.start + MIN_LEFT_OUT <= state.calls <= bookmark.behind:
                    bookmark.open[name] = (rounds, state.calls)
                for item in islice(iterator, 1):
                    yield item
                    break
                else:
                    return
                rounds += 1
        finally:
            bookmark.open.pop(name, None)

    def left_out(self) -> bool:
        """Whether this round follows some that were left out."""
        has_left_out, self.has_left_out = self.has_left_out, False
        return has_left_out

    def clause(self, iterable: Iterable[Any], width: int, verdict: Verdict) -> Iterator[Any]:
        """The items of a comprehension's `for`."""
        for item in self.over(iterable, width):
            if self.has_left_out and self.left_out():
                gap((verdict[0], ()))
            yield item
        if self.close():
            gap(verdict)

    def filter(self, condition: object) -> bool:
        """The `if` of a generator that `next` reads: a true one is a way out."""
        if truth(condition) is None:
            self.assume_exit()
        return keep(condition, HARMFUL)

    def close(self) -> bool:
        if self.exits:
            state.past_exit.remove(self.start)
        self.exits = 0
        return self.shaky

    def end(self) -> None:
        """Sends a loop that did not run as the real one will to the handler that forgets what it bound."""
        if self.close() or state.gaps != self.gaps and not state.sure:
            raise Blocked


def assume(is_exit: bool, *loops: Loop) -> None:
    """A way out of these loops, or only out of one of their rounds, was not taken."""
    state.sure = False
    state.assumed += 1
    for loop in loops:
        loop.shaky = True
        if is_exit:
            loop.assume_exit()
