"""Cells that build on each other."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._errors import Error
from ._native import Runtime
from ._native import Session as Cells
from ._result import Result
from ._runner import Answers, Options, Runner, whole
from ._types import FileEntry, Pending, Plm

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


def opened(runtime: Runtime, saved: object) -> Cells:
    if saved is not None and not isinstance(saved, bytes | bytearray | memoryview):
        raise TypeError(f"a saved session is the bytes that save() gave, not {type(saved).__name__}")
    return Cells(runtime, whole(saved))


class Session(Runner):
    """A name for the latest state. `Runtime.session` makes one.

    Each `run` is a cell, which starts from what the last one left. A cell that raises is kept. One that is cancelled,
    crashes or passes a limit is undone. It runs one cell at a time, and raises `Error` at a second.
    """

    def __init__(self, runtime: Runner, cells: Cells) -> None:
        self._runtime = runtime  # It keeps its Python tools alive.
        self._native, self._approve = runtime._native, runtime._approve
        self._open: Cells | None = cells

    def _cells(self) -> Cells:
        if self._open is None:
            raise Error("this Session is closed; make a new one, or fork it before it closes")
        return self._open

    def resume(
        self, answers: Mapping[str, Mapping[str, Any]], *, plm: Plm = "full", **options: "Unpack[Options]"
    ) -> Result:
        """Goes on with the suspended cell, given answers to some or all of what is pending, by their ids.

        An answer is `{"value": ...}` or `{"error": "..."}` for a call, and `{"approved": bool}` for an approval.
        """
        return self.run(Answers(answers), plm=plm, **options)

    async def resume_async(
        self, answers: Mapping[str, Mapping[str, Any]], *, plm: Plm = "full", **options: "Unpack[Options]"
    ) -> Result:
        """As `resume`, without blocking the loop."""
        return await self.run_async(Answers(answers), plm=plm, **options)

    @property
    def pending(self) -> list[Pending]:
        """What its suspended cell waits for, if it has one."""
        return Result(self._cells().pending()).pending

    def abandon(self) -> None:
        """Undoes its suspended cell, if it has one. The effects that the cell has had remain."""
        self._cells().abandon()

    def fork(self) -> "Session":
        """Another session, which starts from this one's state. It copies nothing."""
        return Session(self._runtime, self._cells().fork())

    def save(self) -> bytes:
        """Its state, for `Runtime.session`. That holds the program's data, and no configured secret."""
        return self._cells().save()

    def restore(self, state: "Session | bytes") -> None:
        """Rolls back to the state of a fork, or to a saved one."""
        self._cells().restore(state._cells() if isinstance(state, Session) else opened(self._native, state or b""))

    def files(self) -> list[FileEntry]:
        """Its own files, in `/tmp` and in overlays."""
        return [FileEntry(path=path, bytes=size) for path, size in self._cells().files()]

    def read_file(self, path: str) -> bytes:
        """One of those, by its absolute guest path."""
        return self._cells().read_file(path)

    def write_file(self, path: str, contents: str | bytes) -> None:
        """Makes or replaces one, and makes its folders."""
        if (data := whole(contents)) is None:
            raise TypeError(f"a file's contents are a str or bytes, not {type(contents).__name__}")
        self._cells().write_file(path, data)

    def stubs(self, *, budget: int | None = None) -> str:
        """As `Runtime.stubs`, with its client tools and what a session keeps."""
        return self._cells().stubs(self._native, budget)

    def close(self) -> None:
        """Frees its state, as far as no fork shares that."""
        self._open = None

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> "Self":
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()
