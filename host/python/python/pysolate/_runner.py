"""What a runtime and a session both do: run a program."""

import asyncio
from collections.abc import AsyncIterable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from . import _drive
from ._errors import Error
from ._family import Family
from ._host import Approve, Host
from ._native import Run, Runtime, Session
from ._process import is_on_own_loop
from ._result import Result
from ._settings import limit_keys
from ._streams import Chunk
from ._tools import is_async
from ._types import Limits, Plm

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class Options(TypedDict, total=False):
    """The rest of a run's keywords."""

    limits: Limits | None
    on_event: _drive.OnEvent | None
    approve: Approve | None
    family: Family | None
    filename: str | None
    args: Sequence[str]
    stdin: str | bytes
    commit: bool
    tools: Sequence[str] | None


_PLAIN: dict[str, Any] = {
    "limits": None,
    "answers": None,
    "tools": None,
    "filename": None,
    "args": [],
    "stdin": b"",
    "commit": False,
    "family": None,
    "approvers": 0,
    "listens": False,
}


class Answers(bytes):
    """Stands for the source of a cell that is resumed."""

    answers: object

    def __new__(cls, answers: object) -> "Self":
        self = super().__new__(cls)
        self.answers = dict(answers) if isinstance(answers, Mapping) else [answers]
        return self


class Runner:
    _native: Runtime
    _approve: Approve | None

    def _cells(self) -> Session | None:
        return None

    def run(
        self,
        code: str | bytes | Iterable[Chunk],
        *,
        inputs: Any = None,
        plm: Plm = "full",
        **options: "Unpack[Options]",
    ) -> Result:
        """Runs a program in a fresh guest, and waits for its result.

        `code` is the source, or its chunks as they are written. Calls may start before the last chunk, but no Python
        runs until then. If the iterator raises, nothing runs and this raises the same exception.
        """
        if not isinstance(code, str) and isinstance(code, AsyncIterable) and not isinstance(code, Iterable):
            raise TypeError("run() cannot read an async iterator; use await run_async()")
        on_event = options.get("on_event")
        if on_event is not None and is_async(on_event):
            raise TypeError("run() cannot await on_event; use a plain function, or await run_async()")
        if is_on_own_loop():
            raise Error("run() would block the loop that async tools run on; in an async tool, use await run_async()")
        run, host, chunks = self._prepare(code, inputs, plm, options, None)
        if chunks is None and on_event is None:
            return Result(_drive.on_this_thread(run))
        return Result(_drive.in_background(run, host, chunks, on_event))

    async def run_async(
        self,
        code: str | bytes | Iterable[Chunk] | AsyncIterable[Chunk],
        *,
        inputs: Any = None,
        plm: Plm = "full",
        **options: "Unpack[Options]",
    ) -> Result:
        """As `run`, without blocking the loop. Async tools run on this loop, and cancelling the task stops the run."""
        run, host, chunks = self._prepare(code, inputs, plm, options, asyncio.get_running_loop())
        return Result(await _drive.on_loop(run, host, chunks, options.get("on_event")))

    def _prepare(
        self, code: Any, inputs: Any, plm: Plm, options: Options, loop: asyncio.AbstractEventLoop | None
    ) -> tuple[Run, Host, Any]:
        source, chunks = whole(code), None
        if source is None:
            if not isinstance(code, Iterable | AsyncIterable):
                raise TypeError(f"code must be a str, bytes, or an iterator of them, not {type(code).__name__}")
            chunks = code
        hooks = (self._approve, checked_hook("approve", options.get("approve")))
        host = Host([hook for hook in hooks if hook is not None], loop)
        extras = _extras(options, len(host.hooks)) if options or host.hooks else _PLAIN
        if isinstance(code, Answers):
            extras = {**extras, "answers": code.answers}
        return Run(self._native, self._cells(), host, source, inputs, plm, extras), host, chunks


def whole(code: object) -> bytes | None:
    if isinstance(code, str):
        return code.encode()
    return bytes(code) if isinstance(code, bytes | bytearray | memoryview) else None


def checked_hook(name: str, hook: Any) -> Any:
    if hook is not None and not callable(hook):
        raise TypeError(f"{name} must be a function, not {type(hook).__name__}")
    return hook


def _extras(options: Options, approvers: int) -> dict[str, Any]:
    for name in options.keys() - Options.__optional_keys__:
        known = ", ".join(["inputs", "plm", *Options.__annotations__])
        raise TypeError(f"a run has no keyword {name!r}; it has {known}")
    limits, family, args, stdin = (options.get(name) for name in ("limits", "family", "args", "stdin"))
    if isinstance(args, str):
        raise TypeError("args must be a list of strings, not one string")
    if family is not None and not isinstance(family, Family):
        raise TypeError(f"family must be a Family, not {type(family).__name__}; write Family(array)")
    if stdin is not None and whole(stdin) is None:
        raise TypeError(f"stdin must be a str or bytes, not {type(stdin).__name__}")
    return {
        "limits": None if limits is None else limit_keys(options["limits"] or {}),
        "answers": None,
        "tools": options.get("tools"),
        "filename": options.get("filename"),
        "args": args or [],
        "stdin": whole(stdin) or b"",
        "commit": bool(options.get("commit")),
        "family": None if family is None else family._native,
        "approvers": approvers,
        "listens": checked_hook("on_event", options.get("on_event")) is not None,
    }
