"""The environment and identity of a run, and plain errors for what it can never have: processes and a network."""

import errno
import os
import socket
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from wit_world.imports import process

from _pysolate.frames import frameless

USER = "user"
USER_ID = 1000
NO_PROCESSES = "a program in Pysolate cannot start a process; do the work in Python, or call a tool"
NO_NETWORK = "a program in Pysolate has no network; call a tool"


class KeptEnviron(os._Environ):  # type: ignore[type-arg]
    """componentize-py deletes every key that `os.environ` lists just before the snapshot. This lists none, once."""

    def keys(self) -> Any:
        self.__class__ = os._Environ  # type: ignore[assignment]
        return []


def _failing(code: int, message: str) -> Callable[..., NoReturn]:
    @frameless
    def fail(*args: object, **kwargs: object) -> NoReturn:
        raise OSError(code, message)

    return fail


def _exit(status: int) -> None:
    """WASI's own exit knows only success and failure."""
    process.exit(status & 0xFF)


def install() -> None:
    os.environ.clear()
    os.environ.update(HOME="/tmp", TMPDIR="/tmp", LANG="C.UTF-8", USER=USER)
    os.environ.__class__ = KeptEnviron

    vars(threading)["get_native_id"] = lambda: threading.get_ident()
    vars(os).update(dict.fromkeys(["getuid", "geteuid", "getgid", "getegid"], lambda: USER_ID))
    vars(os).update(
        _exit=_exit,
        getlogin=lambda: USER,
        getppid=lambda: 1,
        get_terminal_size=_failing(errno.ENOTTY, os.strerror(errno.ENOTTY)),
        system=_failing(errno.ENOTSUP, NO_PROCESSES),
        pipe=_failing(errno.ENOTSUP, "a program in Pysolate has no pipes or other processes; use io.BytesIO or a file"),
    )

    # The Host refuses all of these anyway, but cannot say why.
    no_network = _failing(errno.EACCES, NO_NETWORK)
    vars(socket).update(dict.fromkeys(["getaddrinfo", "gethostbyname", "gethostbyaddr"], no_network))
    socket.socket.__init__ = no_network  # type: ignore[method-assign]
