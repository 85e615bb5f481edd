"""The last steps of the build: what is imported, warmed and frozen before memory is saved."""

import atexit
import gc
import importlib
import logging
import marshal
import sys
from collections.abc import Callable

from _pysolate import heap, immortal, library, packages, patches, shutdown
from _pysolate.program import Outcome, Program
from _pysolate.scout import run as scouting

# What agents commonly import. A module in the snapshot costs a run nothing until the run uses it.
PRELOADED = """
    __future__ _strptime abc argparse array ast asyncio base64 bisect calendar cmath collections collections.abc
    concurrent.futures concurrent.futures.thread contextlib copy csv dataclasses datetime decimal difflib
    encodings.ascii encodings.cp437 encodings.latin_1 encodings.unicode_escape encodings.utf_8_sig encodings.utf_16
    enum fnmatch fractions functools glob gzip hashlib heapq hmac html html.parser importlib.resources
    importlib.resources._adapters inspect io ipaddress itertools json locale logging math numbers operator os.path
    pathlib pickle platform pprint queue random re secrets shlex shutil sqlite3 statistics string struct tempfile
    textwrap threading time timeit tomllib traceback types typing unicodedata urllib.parse uuid warnings weakref
    xml.etree.ElementTree zipfile zlib zoneinfo
""".split()

# CPython specialises an instruction after a few executions. Doing that here saves each run from rewriting the code.
WARM_UP_RUNS = 64
PACKAGE_WARM_UP_RUNS = 16
WARM_UP_SOURCES = (b"x = 42\n", b"import json\nx = [1, 'a']\nx\n", b"x = 1; x\n")
WARM_UP_SCOUTED = b"def f(x):\n for y in [t(f'{z}') for z in x]:\n  if not y['a'] or y.b: continue\n  x.append(y)\n"


def take(run: Callable[..., Outcome], reserve: object) -> None:
    """`reserve` is the one object that a run must be able to free."""
    for name in PRELOADED:
        importlib.import_module(name)
    packages.preload()
    patches.apply()
    _freeze()
    for package, source in packages.WARM_UP_SOURCES.items():
        for _ in range(PACKAGE_WARM_UP_RUNS if package in library.guests else 0):
            _rehearse(run, source)
    packages.forget_randomness()
    _freeze()
    for _ in range(WARM_UP_RUNS):
        for source in WARM_UP_SOURCES:
            _rehearse(run, source)
        scouting.instrument(Program, WARM_UP_SCOUTED, "main.py", [], "", b"", "tool")
    # Those runs used up the exit functions.
    atexit.register(logging.shutdown)
    # The snapshot's own handlers have nothing to flush or close.
    vars(logging)["_handlerList"].clear()
    sys.modules["__main__"] = type(sys)("__main__")
    _freeze()
    immortal.list_all(reserve)
    heap.fill_holes()


def _rehearse(run: Callable[..., Outcome], source: bytes) -> None:
    inputs, options = marshal.dumps({}), marshal.dumps([True, [], None, []])
    _, _, error = run("main", source, "main.py", ["main.py"], library.ROOT, inputs, "tool", options)
    if error is not None:
        raise RuntimeError(error)


def _freeze() -> None:
    """Takes the snapshot's objects out of the collector's sight: walking them would dirty every page."""
    gc.collect()
    gc.freeze()
    shutdown.remember_modules()
