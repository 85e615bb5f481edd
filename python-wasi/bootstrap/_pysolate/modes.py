"""`chmod` and `umask`, which WASI lacks. `native.wat` passes on the modes of `open`, `mkdir` and `stat`."""

import errno
import operator
import os
from typing import Any

from wit_world.imports import files

from _pysolate.frames import frameless

_mask = 0o022


@frameless
def umask(mask: int, /) -> int:
    """Sets the permissions that new files do not get, and returns the previous ones."""
    global _mask
    previous, _mask = _mask, mask & 0o777
    files.set_mask(_mask)
    return previous


@frameless
def chmod(path: Any, mode: int, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> None:
    """Changes the permissions of a path, or of an open file."""
    mode = operator.index(mode) & 0o777
    if isinstance(path, int):
        failure = files.set_mode(files.Target_Open(os.fstat(path).st_ino), mode)
    elif dir_fd is not None:
        file = os.open(path, os.O_RDONLY | (0 if follow_symlinks else os.O_NOFOLLOW), dir_fd=dir_fd)
        try:
            return chmod(file, mode)
        finally:
            os.close(file)
    else:
        name = os.fsdecode(path := os.fspath(path))
        # The bindings cannot pass a lone surrogate.
        name.encode()
        failure = files.set_mode(files.Target_Path((name and os.path.join(os.getcwd(), name), follow_symlinks)), mode)
    if failure is not None:
        code = getattr(errno, failure)
        raise OSError(code, os.strerror(code), path)


@frameless
def fchmod(fd: int, mode: int) -> None:
    """Changes the permissions of an open file."""
    chmod(operator.index(fd), mode)


def install() -> None:
    vars(os).update(umask=umask, chmod=chmod, fchmod=fchmod)
    for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        supported.add(chmod)
