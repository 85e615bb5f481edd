"""What a run tells its caller. The names are those of the result object."""

import json
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any

from . import _native, _notebook
from ._record import Record
from ._types import RECORDS, Reason, ResultFields


class Event(Record):
    """Something that has just happened in a run. Later versions may add kinds.

    "stdout" and "stderr" have `text`. "call" has `index`, `tool`, `args` and `line`. "return" has `index`, `tool`,
    `served` and `error`. "display" has `output`. "sealed" has nothing more.
    """

    event: str
    error: str | None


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


def _integer(digits: str) -> int:
    """`int` refuses the longest numbers that a program can pass."""
    return int(digits) if len(digits) < 600 else int(Decimal(digits))


_decode = json.JSONDecoder(parse_int=_integer).decode


def event(text: str, exact: dict[str, Any] | None) -> Event:
    fields = _decode(text)
    return Event(fields if exact is None else fields | {"args" if "args" in fields else "output": exact})


class Result(ResultFields):
    """Everything that a run produced. Each field is converted when it is first read."""

    def __init__(self, outcome: _native.Outcome) -> None:
        self._outcome = outcome

    @property
    def stdout_bytes(self) -> bytes:
        return self._outcome.stdout()

    @property
    def stderr_bytes(self) -> bytes:
        return self._outcome.stderr()

    @cached_property
    def _rest(self) -> dict[str, Any]:
        fields: dict[str, Any] = _decode(self._outcome.json(False))
        for call, args in zip(fields["calls"] + fields["pending"], self._outcome.arguments(), strict=True):
            call["args"] = args
            if "reason" in call:
                call["reason"] = Reason(call["reason"])
        return fields

    def _convert(self, name: str) -> Any:
        if name in ("stdout", "stderr"):
            return getattr(self._outcome, name)().decode(errors="replace")
        if name in ("status", "outputs", "value"):
            return getattr(self._outcome, name)()
        if name not in ResultFields.__annotations__:
            raise AttributeError(f"a Result has no {name!r}; it has {', '.join(ResultFields.__annotations__)}")
        data, kind = self._rest.get(name), RECORDS.get(name)
        return data if kind is None or data is None else list(map(kind, data)) if isinstance(data, list) else kind(data)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            return vars(self).setdefault(name, self._convert(name))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *ResultFields.__annotations__]

    def to_dict(self) -> dict[str, Any]:
        """The result object, as `pysolate-wasm run --json` prints it. It is ready for `json.dumps`."""
        fields: dict[str, Any] = _decode(self._outcome.json(True))
        return fields

    def _repr_html_(self) -> str | None:
        return _notebook.page(repr(self), self.outputs) if self.outputs else None

    def __repr__(self) -> str:
        shown = {"value": self.value, "stdout": self.stdout, "error": self.error, "pending": self.pending}
        fields = "".join(f", {name}={value!r:.200}" for name, value in shown.items() if value not in (None, "", []))
        return f"Result(status={self.status!r}{fields})"
