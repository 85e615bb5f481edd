"""Sets up packages.

The work is done by `python -m pysolate setup` in a process of its own, which an interruption can end.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence

from . import _native
from ._errors import Error
from ._settings import Path

Progress = Callable[[str], object]


def packages() -> list[str]:
    """The packages that programs can import, beyond the standard library."""
    return _native.packages()


def setup(
    package: str | None = None,
    *more: str,
    requirements: Path | None = None,
    remove: Sequence[str] = (),
    export: Path | None = None,
    progress: Progress | None = None,
) -> None:
    """Compiles the plain guest ahead of the first `Runtime`, and sets up the packages that are named or in a file.

    Each is `science`, a compiled package such as numpy, which takes minutes, or a pure-Python one as pip names it.
    `progress` is told of each step. After an interruption, the next set-up carries on. `export` names a file to write
    the guest of the compiled ones to, for `import_guest` on other machines.
    """
    files = {"requirement": requirements, "export": export}
    flags = [f"--{flag}={os.fspath(file)}" for flag, file in files.items() if file]
    flags += [f"--remove={name}" for name in ([remove] if isinstance(remove, str) else remove)]
    _command([*flags, *(["--", package, *more] if package else [])], progress)


def import_guest(file: Path, *, progress: Progress | None = None) -> None:
    """Sets up the guest in a file that the same version of Pysolate exported. It needs no network."""
    _command([f"--import={os.fspath(file)}"], progress)


def _command(arguments: list[str], progress: Progress | None) -> None:
    command = [sys.executable, os.path.join(os.path.dirname(__file__), "__main__.py"), "setup", *arguments]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log) as child,
    ):
        try:
            for step in child.stdout or ():
                if progress is not None:
                    progress(step.decode(errors="replace").rstrip())
        except BaseException:
            child.terminate()
            raise
        if child.wait() != 0:
            log.seek(0)
            raise Error(log.read().decode(errors="replace").strip() or "the set-up was stopped; run it again")
