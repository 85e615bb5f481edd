"""Tools, mounts and limits, ready to run programs."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _native
from ._errors import ConfigError
from ._host import Approve
from ._process import log, process
from ._result import Reloaded
from ._runner import Runner, checked_hook
from ._session import Session, opened
from ._settings import Mounts, Path, Prepared, Table, limit_keys, mount_list, prepared_tables, table
from ._tools import Tool
from ._types import Limits

if TYPE_CHECKING:
    from typing_extensions import Self

Tools = Iterable[Callable[..., Any]]


class _Given(NamedTuple):
    """What Python adds to the file's configuration."""

    tools: list[Tool]
    mounts: list[tuple[Path, str, str]]
    limits: Table
    prepared: list[Table]
    packages: list[str] | None

    def changed(
        self,
        tools: Tools | None,
        mounts: Mounts | None,
        limits: Limits | None,
        prepared: Prepared | None,
        packages: Sequence[str] | None,
    ) -> "_Given":
        if packages is not None and (isinstance(packages, str) or not all(isinstance(name, str) for name in packages)):
            raise ConfigError("packages is a list of names; write packages=['tabulate']")
        if callable(tools) or isinstance(tools, str | dict):
            raise ConfigError("tools is a list of functions; write tools=[get_user], or [tool(f, name='get_user')]")
        return _Given(
            self.tools if tools is None else [self._tool(function) for function in tools],
            self.mounts if mounts is None else mount_list(mounts),
            self.limits if limits is None else limit_keys(limits),
            self.prepared if prepared is None else prepared_tables(prepared),
            self.packages if packages is None else list(packages),
        )

    def _tool(self, function: Callable[..., Any]) -> Tool:
        """A function that is given again is the same tool, and keeps its plans and results."""
        return next((tool for tool in self.tools if tool.function == function), None) or Tool(function)

    def settings(self, file: str | None, previous: _native.Runtime | None) -> _native.Settings:
        tools = [tool.native for tool in self.tools]
        settings = _native.Settings(file, tools, self.mounts, self.limits, self.prepared, self.packages, previous)
        for warning in settings.warnings():
            log.warning("%s", warning)
        return settings


class Runtime(Runner):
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
        packages: Sequence[str] | None = None,
        approve: Approve | None = None,
    ) -> None:
        self._given = _Given([], [], {}, [], None).changed(tools, mounts, limits, prepared, packages)
        settings = self._given.settings(self._file, None)
        self._native = _native.Runtime(process(), settings)
        self._approve = checked_hook("approve", approve)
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
        packages: Sequence[str] | None = None,
        approve: Approve | None = None,
    ) -> "Self":
        """Reads a configuration file and starts its MCP servers. `limits` and `packages` override it; others add."""
        runtime = cls.__new__(cls)
        runtime._file = os.path.join(os.getcwd(), path)
        Runtime.__init__(
            runtime, tools, mounts=mounts, limits=limits, prepared=prepared, packages=packages, approve=approve
        )
        return runtime

    def session(self, saved: bytes | None = None, *, tools: Iterable[Mapping[str, Any]] | None = None) -> Session:
        """A new session, or one that goes on from what `Session.save` gave, whichever runtime made that.

        `tools` declares the client tools that you execute for it. Each has a `name`, a `description`, an `input_schema`
        and any keys of a contract. A cell that calls one is suspended.
        """
        cells = opened(self._native, saved)
        if isinstance(tools, Mapping | str):
            raise ConfigError("tools is a list of dicts; write tools=[{'name': 'price', 'input_schema': {...}}]")
        if tools is not None:
            cells.declare([table(tool) if isinstance(tool, Mapping) else None for tool in tools])
        return Session(self, cells)

    def stubs(self, *, budget: int | None = None) -> str:
        """Typed stubs of the tools, after comments on what the sandbox has and lacks. It is ready for a prompt.

        Stubs of more than `budget` bytes, or 48 KiB, give way to an overview, and a program finds them by searching.
        """
        return self._native.stubs(budget)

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
        packages: Sequence[str] | None = None,
    ) -> Reloaded:
        """Reads the file again, if there is one, and replaces the keywords that are given.

        Runs under way lose what was removed, and gain nothing. If this raises, nothing has changed.
        """
        with self._reloading:
            given = self._given.changed(tools, mounts, limits, prepared, packages)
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
