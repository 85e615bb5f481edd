"""What a run tells its caller. The names are those of the result object."""

import json
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal, TypeVar

from . import _native


class Record(dict[str, Any]):
    """A dict whose keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        if name in _OPTIONAL.get(type(self), ()):
            return None
        raise AttributeError(f"{type(self).__name__} has no {name!r}; it has {', '.join(self)}")


class ProgramError(Record):
    """Why a run's status is not "ok"."""

    type: str
    message: str
    line: int | None


class LimitReached(Record):
    """A limit that a run reached."""

    name: str
    message: str


class LogicalCall(Record):
    """A call that the program made."""

    tool: str
    args: dict[str, Any]
    line: int
    served: Literal["adopted", "direct"]
    start_ms: float
    end_ms: float
    error: str | None
    effect: Literal["done", "unknown"] | None


class PhysicalCall(Record):
    """A request that reached a tool."""

    tool: str
    origin: Literal["stream", "plan", "scout", "demand"]
    fate: str
    kind: str
    line: int
    start_ms: float
    end_ms: float


class Event(Record):
    """Something that has just happened in a run. Later versions may add kinds.

    "stdout" and "stderr" have `text`. "call" has `index`, `tool`, `args` and `line`. "return" has `index`, `tool`,
    `served` and `error`. "sealed" has nothing more.
    """

    event: str


class Proposal(Record):
    """A call that waits for approval."""

    tool: str
    args: dict[str, Any]
    line: int


class Reloaded(Record):
    """What a reload changed."""

    added: list[str]
    changed: list[str]
    removed: list[str]
    plans_kept: int
    plans_dropped: int


_OPTIONAL: dict[type, tuple[str, ...]] = {LogicalCall: ("error", "effect"), Event: ("error",)}
R = TypeVar("R", bound=Record)


def _integer(digits: str) -> int:
    """`int` refuses the longest numbers that a program can pass."""
    return int(digits) if len(digits) < 600 else int(Decimal(digits))


_decode = json.JSONDecoder(parse_int=_integer).decode


def event(text: str, args: dict[str, Any] | None) -> Event:
    return Event(_decode(text)) if args is None else Event(_decode(text), args=args)


class Result:
    """Everything that a run produced. Each field is converted when it is first read."""

    def __init__(self, outcome: _native.Outcome) -> None:
        self._outcome = outcome

    def _one(self, field: str, kind: type[R]) -> R | None:
        fields = _decode(self._outcome.json(field))
        return None if fields is None else kind(fields)

    def _all(self, field: str, kind: type[R]) -> list[R]:
        return [kind(fields) for fields in _decode(self._outcome.json(field))]

    @property
    def status(self) -> Literal["ok", "error", "limit", "cancelled"]:
        status: Literal["ok", "error", "limit", "cancelled"] = self._outcome.status()
        return status

    @property
    def exit_code(self) -> int:
        return self._outcome.exit_code()

    @property
    def elapsed_ms(self) -> float:
        """From the first source byte to the end of the run."""
        return self._outcome.elapsed_ms()

    @cached_property
    def stdout(self) -> str:
        """Bytes that are not UTF-8 become U+FFFD."""
        return self.stdout_bytes.decode(errors="replace")

    @cached_property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")

    @property
    def stdout_bytes(self) -> bytes:
        return self._outcome.stdout()

    @property
    def stderr_bytes(self) -> bytes:
        return self._outcome.stderr()

    @cached_property
    def value(self) -> Any:
        """The value of a last expression statement: as plain data. A part that has no such form is its `repr`."""
        return self._outcome.value()

    @cached_property
    def error(self) -> ProgramError | None:
        return self._one("error", ProgramError)

    @cached_property
    def limit(self) -> LimitReached | None:
        return self._one("limit", LimitReached)

    @cached_property
    def calls(self) -> list[LogicalCall]:
        """The program's calls, in order."""
        calls = self._all("calls", LogicalCall)
        for call, args in zip(calls, self._outcome.arguments(), strict=True):
            call["args"] = args
        return calls

    @cached_property
    def physical(self) -> list[PhysicalCall]:
        """Every request that reached a tool, early or not."""
        return self._all("physical", PhysicalCall)

    @cached_property
    def objects(self) -> list[Record]:
        """The arrays that were to be read ahead of `np.load`."""
        return self._all("objects", Record)

    @cached_property
    def dataset(self) -> Record | None:
        """How its family's array reached it."""
        return self._one("dataset", Record)

    @cached_property
    def changes(self) -> list[Record]:
        """What the program changed in its overlay mounts."""
        return self._all("changes", Record)

    @property
    def committed(self) -> bool:
        return self._outcome.json("committed") == "true"

    @cached_property
    def scout(self) -> Record | None:
        return self._one("scout", Record)

    def to_dict(self) -> dict[str, Any]:
        """The result object, as `pysolate-wasm run --json` prints it. It is ready for `json.dumps`."""
        fields: dict[str, Any] = _decode(self._outcome.json(""))
        return fields

    def __repr__(self) -> str:
        shown = {"value": self.value, "stdout": self.stdout, "error": self.error}
        fields = "".join(f", {name}={value!r:.200}" for name, value in shown.items() if value not in (None, ""))
        return f"Result(status={self.status!r}{fields})"
