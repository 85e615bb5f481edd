"""What CPython does after a program's last line, without touching the snapshot's own objects."""

import _io
import atexit
import gc
import sys
import weakref
from typing import Any

from _pysolate import ending, site
from _pysolate.threads import turns

_modules = sys.modules
_snapshot_modules = 0


def remember_modules() -> None:
    global _snapshot_modules
    _snapshot_modules = len(_modules)


def forget_module(name: str) -> None:
    """Unloads one of the snapshot's."""
    global _snapshot_modules
    del _modules[name]
    _snapshot_modules -= 1


def finish() -> None:
    """Joins threads, runs exit functions and finalisers, and flushes. No failure here changes the status."""
    try:
        turns.finish()
        ending.end()
        atexit._run_exitfuncs()
        flush(sys.stdout, sys.stderr)
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
        _finalise()
        flush(sys.stdout, sys.stderr)
    except BaseException:
        pass


def flush(*files: Any) -> None:
    for file in files:
        try:
            file.flush()
        except Exception:
            pass  # It is closed, or has nowhere to write.


def _finalise() -> None:
    """Drops `__main__` as CPython does: while finalisers run, the globals that they use are still in place."""
    imported = len(_modules) > _snapshot_modules
    namespace = vars(_modules.pop("__main__"))
    loader = weakref.ref(namespace["__loader__"])
    if sys.getrefcount(namespace) > 1:
        # The globals are part of a cycle. Collecting while they live sorts owners ahead of what they own, so that a
        # file is finalised before its buffer, and after an object that writes to it.
        gc.collect()
    del namespace
    gc.collect()
    if loader() is not None:
        # Something in the library, such as a cache or a logging handler, still refers to the program's globals.
        for holder in gc.get_referrers(loader()):
            if type(holder) is dict and "__builtins__" in holder:
                _clear(holder)
    elif not imported:
        return
    for module in reversed(list(_modules.values())[_snapshot_modules - 1 :]):
        if getattr(module, "__file__", None) and not str(module.__file__).startswith(("/python/", site.ROOT)):
            _clear(vars(module))
    gc.collect()
    flush(*(thing for thing in gc.get_objects() if issubclass(type(thing), _io._IOBase)))


def _clear(namespace: dict[str, Any]) -> None:
    """Releases instances before the plain data, functions and modules that their finalisers may use."""
    names = [name for name in namespace if name != "__builtins__"]
    for name in sorted(names, key=lambda name: not hasattr(type(namespace[name]), "__del__")):
        namespace[name] = None
