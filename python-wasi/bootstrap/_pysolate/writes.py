"""Gives a failed write its real error, such as ENOSPC. libc reports every failure of a WASI stream as EIO."""

import errno
import gc
import io
import os
import sys
from collections.abc import Buffer
from typing import NoReturn

from _pysolate.frames import frameless

_file_write = io.FileIO.write
_os_write = os.write


@frameless
def _raise_cause(fd: int, data: Buffer) -> NoReturn:
    """Repeats a failed write through `pwrite`, which uses no stream. It aims past the end, so it overwrites nothing."""
    size = os.fstat(fd).st_size
    os.pwrite(fd, data, max(size, os.lseek(fd, 0, os.SEEK_CUR)))
    os.ftruncate(fd, size)
    raise OSError(errno.EIO, os.strerror(errno.EIO))


@frameless
def file_write(self: io.FileIO, data: Buffer, /) -> int:
    try:
        return _file_write(self, data)
    except OSError as error:
        if error.errno != errno.EIO:
            raise
    _raise_cause(self.fileno(), data)


@frameless
def os_write(fd: int, data: Buffer, /) -> int:
    try:
        return _os_write(fd, data)
    except OSError as error:
        if error.errno != errno.EIO:
            raise
    _raise_cause(fd, data)


def install() -> None:
    os.write = os_write
    # `open` builds a FileIO whatever `io` says, and the class is immutable except through its real dict.
    gc.get_referents(vars(io.FileIO))[0]["write"] = file_write
    sys._clear_internal_caches()
    # These two cannot fill a disk, and `print` should not pay for the detour.
    for stream in (sys.stdout, sys.stderr):
        vars(stream.buffer)["write"] = _file_write.__get__(stream.buffer)
