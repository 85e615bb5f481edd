"""Lets a compiled package read its data, such as fonts and templates, by path. The files are in the guest's memory."""

import builtins
import errno
import functools
import io
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any, Self

from _pysolate import library
from _pysolate.frames import frameless

# The names in each of the packages' folders.
_folders: dict[str, list[str]] = {}


class Served:
    """Stands for a built-in function, and like one is never bound as a method."""

    def __init__(self, real: Callable[..., Any], serve: Callable[..., Any]) -> None:
        self._real, self._serve = real, serve
        functools.update_wrapper(self, real)
        self.__module__ = "builtins" if real is io.open else "os"
        for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if real in supported:
                supported.add(self)

    @frameless
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], (str, PurePath)) and (given := os.fspath(args[0])).startswith(library.ROOT):
            if (path := os.path.normpath(given)) in library.package_files or path in _folders:
                return self._serve(path, *args[1:], **kwargs)
        return self._real(*args, **kwargs)

    def __repr__(self) -> str:
        return repr(self._real)

    def __reduce__(self) -> str:
        return self._real.__name__


class File(io.BytesIO):
    name, mode = "", "rb"


def _refusal(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


@frameless
def _open(
    path: str,
    mode: str = "r",
    buffering: int = -1,
    encoding: Any = None,
    errors: Any = None,
    newline: Any = None,
    **_: Any,
) -> Any:
    if path in _folders or set(mode) - set("rbt"):
        raise _refusal(errno.EISDIR if path in _folders else errno.EROFS, path)
    file = File(library.read(path))
    file.name = path
    return file if "b" in mode else io.TextIOWrapper(file, encoding, errors, newline)


def _stat(path: str, **_: Any) -> os.stat_result:
    mode, size = (stat.S_IFDIR | 0o555, 0) if path in _folders else (stat.S_IFREG | 0o444, library.package_files[path])
    return os.stat_result((mode, hash(path), 0, 1, 0, 0, size, 0, 0, 0, 0.0, 0.0, 0.0, 0, 0, 0))


def _access(path: str, mode: int, **_: Any) -> bool:
    return not mode & (os.W_OK if path in _folders else os.W_OK | os.X_OK)


@frameless
def _listdir(path: str) -> list[str]:
    if path not in _folders:
        raise _refusal(errno.ENOTDIR, path)
    return list(_folders[path])


class Entry:
    def __init__(self, folder: str, name: str) -> None:
        self.name, self.path = name, f"{folder}/{name}"

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self.path in _folders

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return not self.is_dir()

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return _stat(self.path)


class Listing(Iterator[Entry]):
    def __init__(self, path: str) -> None:
        self._entries = (Entry(path, name) for name in _listdir(path))

    def __next__(self) -> Entry:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def close(self, *_: object) -> None:
        self._entries.close()

    __exit__ = close


def install() -> None:
    """It comes before any module that keeps one of these functions. The smaller guests have no such data."""
    if "pandas" not in library.guests:
        return
    for path in sorted(library.package_files):
        while path != library.ROOT:
            folder, _, name = path.rpartition("/")
            if name not in (names := _folders.setdefault(folder, []))[-1:]:
                names.append(name)
            path = folder
    vars(builtins)["open"] = vars(io)["open"] = Served(io.open, _open)
    served: dict[str, Callable[..., Any]] = {"stat": _stat, "lstat": _stat, "access": _access}
    for name, serve in (served | {"listdir": _listdir, "scandir": Listing}).items():
        vars(os)[name] = Served(vars(os)[name], serve)
