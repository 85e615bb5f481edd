"""Tools, mounts and limits, ready to run programs."""

import asyncio
import os
import threading
from collections.abc import AsyncIterable, Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from . import _drive, _native
from ._errors import ConfigError, Error
from ._family import Family
from ._host import Approve, Host
from ._process import is_on_own_loop, process
from ._result import Reloaded, Result
from ._settings import Mounts, Path, Prepared, Table, limit_keys, mount_list, prepared_tables
from ._streams import Chunk
from ._tools import Tool, is_async
from ._types import Limits, Plm

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Tools = Iterable[Callable[..., Any]]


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


_PLAIN: dict[str, Any] = {
    "limits": None,
    "filename": None,
    "args": [],
    "stdin": b"",
    "commit": False,
    "family": None,
    "approvers": 0,
    "listens": False,
}


class _Given(NamedTuple):
    """What Python adds to the file's configuration."""

    tools: list[Tool]
    mounts: list[tuple[Path, str, str]]
    limits: Table
    prepared: list[Table]

    def changed(
        self, tools: Tools | None, mounts: Mounts | None, limits: Limits | None, prepared: Prepared | None
    ) -> "_Given":
        if callable(tools) or isinstance(tools, str | dict):
            raise ConfigError("tools is a list of functions; write tools=[get_user], or [tool(f, name='get_user')]")
        return _Given(
            self.tools if tools is None else [self._tool(function) for function in tools],
            self.mounts if mounts is None else mount_list(mounts),
            self.limits if limits is None else limit_keys(limits),
            self.prepared if prepared is None else prepared_tables(prepared),
        )

    def _tool(self, function: Callable[..., Any]) -> Tool:
        """A function that is given again is the same tool, and keeps its plans and results."""
        return next((tool for tool in self.tools if tool.function == function), None) or Tool(function)

    def settings(self, file: str | None, previous: _native.Runtime | None) -> _native.Settings:
        tools = [tool.native for tool in self.tools]
        return _native.Settings(file, tools, self.mounts, self.limits, self.prepared, previous)


class Runtime:
    """One tenant's authority. Its runs share tool slots, plans and shared results, with each other only.

    Any thread or task may use it. The first one ever made on a machine compiles the guest, which takes a while.
    `approve` is asked in every run, before any hook of the run's own. Both must agree.
    """

    _file: str | None = None

    def __init__(
        self,
        tools: Tools | None = None,
        *,
        mounts: Mounts | None = None,
        limits: Limits | None = None,
        prepared: Prepared | None = None,
        approve: Approve | None = None,
    ) -> None:
        self._given = _Given([], [], {}, []).changed(tools, mounts, limits, prepared)
        settings = self._given.settings(self._file, None)
        self._native = _native.Runtime(process(), settings)
        self._approve = _checked_hook("approve", approve)
        self._reloading = threading.Lock()

    @classmethod
    def from_config(
        cls,
        path: Path,
        *,
        tools: Tools | None = None,
        mounts: Mounts | None = None,
        limits: Limits | None = None,
        prepared: Prepared | None = None,
        approve: Approve | None = None,
    ) -> "Self":
        """Reads a configuration file and starts its MCP servers. The keywords add to it, and `limits` overrides it."""
        runtime = cls.__new__(cls)
        runtime._file = os.path.join(os.getcwd(), path)
        Runtime.__init__(runtime, tools, mounts=mounts, limits=limits, prepared=prepared, approve=approve)
        return runtime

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
    ) -> tuple[_native.Run, Host, Any]:
        source, chunks = _whole(code), None
        if source is None:
            if not isinstance(code, Iterable | AsyncIterable):
                raise TypeError(f"code must be a str, bytes, or an iterator of them, not {type(code).__name__}")
            chunks = code
        hooks = (self._approve, _checked_hook("approve", options.get("approve")))
        host = Host([hook for hook in hooks if hook is not None], loop)
        extras = _extras(options, len(host.hooks)) if options or host.hooks else _PLAIN
        return _native.Run(self._native, host, source, inputs, plm, extras), host, chunks

    def stubs(self) -> str:
        """Typed stubs of the tools, after comments on what the sandbox has and lacks. It is ready for a prompt."""
        return self._native.stubs()

    def explain(self, code: str | bytes) -> str:
        """Says when each of a program's tool calls starts, or why it waits. It runs nothing."""
        return self._native.explain(code.encode() if isinstance(code, str) else code)

    def revoke(self, name: str) -> None:
        """Withdraws a tool, also from runs under way. Its early work stops, and its calls raise `ToolError`."""
        self._native.revoke(name)

    def grant(self, name: str) -> None:
        """Grants a revoked tool again, or renews its grant."""
        self._native.grant(name)

    def reload(
        self,
        tools: Tools | None = None,
        *,
        mounts: Mounts | None = None,
        limits: Limits | None = None,
        prepared: Prepared | None = None,
    ) -> Reloaded:
        """Reads the file again, if there is one, and replaces the keywords that are given.

        Runs under way lose what was removed, and gain nothing. If this raises, nothing has changed.
        """
        with self._reloading:
            given = self._given.changed(tools, mounts, limits, prepared)
            (added, changed, removed), kept, dropped = self._native.reload(given.settings(self._file, self._native))
            self._given = given
        return Reloaded(added=added, changed=changed, removed=removed, plans_kept=kept, plans_dropped=dropped)

    def close(self) -> None:
        """Revokes every tool, stops the MCP servers, and refuses further runs."""
        with self._reloading:
            self._native.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _whole(code: object) -> bytes | None:
    if isinstance(code, str):
        return code.encode()
    return bytes(code) if isinstance(code, bytes | bytearray | memoryview) else None


def _checked_hook(name: str, hook: Any) -> Any:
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
    if stdin is not None and _whole(stdin) is None:
        raise TypeError(f"stdin must be a str or bytes, not {type(stdin).__name__}")
    return {
        "limits": None if limits is None else limit_keys(options["limits"] or {}),
        "filename": options.get("filename"),
        "args": args or [],
        "stdin": _whole(stdin) or b"",
        "commit": bool(options.get("commit")),
        "family": None if family is None else family._native,
        "approvers": approvers,
        "listens": _checked_hook("on_event", options.get("on_event")) is not None,
    }
