"""The pure-Python packages that the Host shows to this run. Each is a read-only folder at the end of `sys.path`."""

import sys
from collections.abc import Sequence

ROOT = "/site-packages/"

#: What the Host has named, and what was last put on `sys.path`.
granted: list[str] = []
_shown: list[str] = []


def show(first: bool) -> None:
    """A later cell may have other packages than the one before it."""
    global _shown
    if first:
        sys.path += granted
    elif granted != _shown:
        sys.path[:] = [folder for folder in sys.path if folder not in _shown] + granted
    _shown = granted


def own_path() -> list[str]:
    """The rest of `sys.path`, which alone comes before the standard library."""
    return [folder for folder in sys.path if folder not in _shown]


def is_gone(path: Sequence[str]) -> bool:
    """Whether a package with this `__path__` was imported from a folder that the run no longer has."""
    folders = [folder for folder in path if folder.startswith(ROOT)]
    return bool(folders) and not any(folder.startswith(f"{each}/") for folder in folders for each in granted)
