"""Puts a program's own module ahead of one that is loaded already, as it would be under `python FILE`."""

import builtins
import importlib._bootstrap
import os
import sys
from typing import Any

from wit_world.imports import files

from _pysolate import shutdown, site
from _pysolate.frames import frameless

_import = builtins.__import__
_import_module = vars(importlib._bootstrap)["_gcd_import"]
# The top-level modules that only the snapshot has imported so far.
_unclaimed: dict[str, bool] = {}
# False in the build, which has no Host to ask.
_running = False


@frameless
def has_own_module(name: str) -> bool:
    folders = [folder for folder in site.own_path() if type(folder) is str and folder.isprintable()]
    return bool(files.has_module([f if f[:1] == "/" else f"{os.getcwd()}/{f}" for f in folders], name))


@frameless
def _claim(name: object) -> None:
    if not _running or type(name) is not str or not _unclaimed.get(top := name.partition(".")[0]):
        return
    _unclaimed[top] = False
    if has_own_module(top):
        for loaded in [loaded for loaded in sys.modules if loaded.partition(".")[0] == top]:
            shutdown.forget_module(loaded)


@frameless
def __import__(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
    if not level:
        _claim(name)
    return _import(name, globals, locals, fromlist, level)


@frameless
def _gcd_import(name: str, package: str | None = None, level: int = 0) -> Any:
    if not level:
        _claim(name)
    return _import_module(name, package, level)


def install() -> None:
    __import__.__doc__, __import__.__module__ = _import.__doc__, "builtins"
    vars(builtins)["__import__"] = __import__
    vars(importlib._bootstrap)["_gcd_import"] = _gcd_import


def begin() -> None:
    global _running
    _running = bool(_unclaimed)


def end() -> None:
    """What reports the program's end needs the standard modules, and may have no memory left to ask the Host with."""
    global _running
    _running = False


def list_modules() -> None:
    """This comes after the build's rehearsals."""
    for name, module in sys.modules.items():
        # CPython has loaded the others before it looks at the program's folder.
        origin = getattr(getattr(module, "__spec__", None), "origin", None) or ""
        if "." not in name and name != "encodings" and origin.startswith("/python/"):
            _unclaimed[name] = True
