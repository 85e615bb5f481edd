"""Carries open files from one guest to the next, under the same numbers and at the same positions.

libc holds each through a resource handle, which is not in the memory. So a cell ends with none.
"""

import os
import posix
from types import TracebackType
from typing import Any, Self

from wit_world.imports import handover, native

# libc keeps those below for the standard streams and the root.
FIRST = 4
# Beyond the Host's limit on open files.
LAST = 1024

_open, _close, _seek, _scandir = os.open, os.close, os.lseek, os.scandir
# For each descriptor: its file, its flags and its position.
_detached: dict[int, tuple[bytes, int, int]] = {}


def detach() -> None:
    count = handover.open_count()
    for descriptor in range(FIRST, LAST):
        if len(_detached) >= count:
            break
        if (flags := native.file_flags(descriptor)) >= 0:
            try:
                position = _seek(descriptor, 0, os.SEEK_CUR)
            except OSError:
                position = 0
            handover.detach()
            _close(descriptor)
            _detached[descriptor] = (handover.detached(), flags, position)
    native.close_all()


def reopen() -> None:
    fillers: list[int] = []
    for descriptor, (file, flags, position) in _detached.items():
        # An empty table gives its numbers out in order.
        while len(fillers) < descriptor - FIRST:
            fillers.append(_open(os.devnull, os.O_RDONLY))
        handover.attach(file)
        fillers.append(_open("/", flags))
        try:
            _seek(descriptor, position, os.SEEK_SET)
        except OSError:
            pass  # It has no position, or the Host could not open it again.
    for filler in fillers:
        if filler not in _detached:
            _close(filler)
    _detached.clear()


class Listing:
    """Return an iterator of DirEntry objects for given path. In a session, it has read them all."""

    def __init__(self, path: Any = None) -> None:
        with _scandir(path) as entries:
            self._entries = iter(list(entries))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def install() -> None:
    """libc's listing of a folder holds a handle that cannot be opened again."""
    vars(os)["scandir"] = vars(posix)["scandir"] = Listing
