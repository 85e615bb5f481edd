"""Values that the scout does not have yet, and what it knows about its own pass."""

from collections import deque
from typing import Any, NoReturn

CONTAINERS = (list, dict, set, deque, bytearray)
# A search for unknowns gives up after this many objects.
MAX_SEARCHED = 10_000


class Blocked(BaseException):
    """Something needs an unknown's value. The innermost call, element or statement catches it."""


class State:
    def __init__(self) -> None:
        self.filename = ""
        # The program makes each call asked for so far, unless it fails first.
        self.sure = True
        # The pass has met an unknown, so it is ahead of the real run.
        self.ahead = False
        # The pass has gone by code that may hold calls.
        self.blind = False
        # How many of the program's `try` bodies are open.
        self.trying = 0
        # How many calls have been asked for.
        self.calls = 0
        # How many of those were new to their loop, ways out ignored, and items missed by generators.
        self.asked = 0
        self.assumed = 0
        self.gaps = 0
        # For each open loop that has ignored a way out, how many calls came before it.
        self.past_exit: list[int] = []
        # The same for the loop that last began a round, and whether the last to ignore one tests for a short page.
        self.loop_start = 0
        self.stops_at_short = False
        # Whether the Host expects the listing that was last asked for to go that far.
        self.expected: bool | None = None
        # The tools that the Host has been told may be called unseen.
        self.missed: set[int] = set()
        # Containers that lack some of their items, by id.
        self.holed: dict[int, object] = {}
        # Names of containers that a loop both fills and reads, and of functions that only compute.
        self.worklists: tuple[str, ...] = ()
        self.calm: tuple[str, ...] = ()
        # The last tested value, for the expression that tested it.
        self.held: object = None


state = State()


class Unknown:
    """A tool's result, or anything computed from one. Each is fresh: equal containers must not compare equal."""

    __slots__ = ()

    def __init__(self) -> None:
        state.ahead = True
        if state.trying:
            # The real operation may raise, and the program may carry on elsewhere.
            state.sure = False

    def _derive(self, *others: object) -> Any:
        return type(self)()

    def _block(self, *others: object) -> NoReturn:
        raise Blocked

    def _change(self, *others: object) -> None:
        if isinstance(self, Alias) or state.trying:
            state.sure = False

    def __getattr__(self, name: str) -> Any:
        return Method(self, name)

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        state.sure, state.blind = False, True
        return Alias()

    __setitem__ = __delitem__ = __setattr__ = __delattr__ = _change


class Alias(Unknown):
    """An unknown that may be one of the program's known objects, so changing it may change those."""

    __slots__ = ()


class Method(Alias):
    """An attribute of an unknown."""

    __slots__ = ("_owner", "_name")

    def __init__(self, owner: Unknown, name: str) -> None:
        super().__init__()
        object.__setattr__(self, "_owner", owner)
        object.__setattr__(self, "_name", name)

    def _derive(self, *others: object) -> Any:
        return Alias()

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        if self._name not in READING_METHODS:
            self._owner._change()
        return self._owner._derive()


READING_METHODS = frozenset(
    name
    for kind in (str, bytes, int, float, tuple, frozenset)
    for name in (
        *dir(kind),
        "get",
        "keys",
        "values",
        "items",
        "group",
        "groups",
        "isoformat",
        "strftime",
        "most_common",
    )
)


def _complete() -> None:
    arithmetic = "add sub mul truediv floordiv mod divmod pow matmul and or xor lshift rshift".split()
    derived = [
        *arithmetic,
        *("r" + name for name in arithmetic),
        *"eq ne lt le gt ge neg pos abs invert getitem".split(),
    ]
    blocked = "bool iter next reversed len contains hash index int float complex round str repr format bytes fspath"
    for name in derived:
        setattr(Unknown, f"__{name}__", lambda self, *others: self._derive())
    for name in (*blocked.split(), "enter", "exit", "await", "aiter", "aenter", "aexit"):
        setattr(Unknown, f"__{name}__", Unknown._block)


_complete()


def is_unknown(value: object) -> bool:
    return issubclass(type(value), Unknown)


def holds_unknown(*values: object) -> bool:
    """Whether there is an unknown or a hole in any of these, or in the containers within them."""
    pending = list(values) if state.ahead else []
    for _ in range(MAX_SEARCHED):
        if not pending:
            break
        value = pending.pop()
        if is_unknown(value) or id(value) in state.holed:
            return True
        if isinstance(value, dict):
            pending.extend(value.values())
        elif isinstance(value, (list, tuple, deque)):
            pending.extend(value)
    return False


def hole(container: Any) -> Any:
    """Notes that a container lacks items. Not every use of it can be caught, so the rest of the pass is a guess."""
    state.sure, state.ahead = False, True
    state.holed[id(container)] = container
    return container


def partial(container: Any) -> Any:
    """A new container that lacks items. A pass that is still sure would rather stay so than have the rest."""
    return Alias() if state.sure else hole(container)


def truth(value: object) -> bool | None:
    """Whether a value is true, or None if that is not known."""
    try:
        return bool(value) or (None if id(value) in state.holed else False)
    except Blocked:
        return None
