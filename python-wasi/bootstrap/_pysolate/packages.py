"""numpy and pandas: puts those that this guest has into the snapshot, and says how to get the others."""

import errno
import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from _pysolate import library, site
from _pysolate.frames import frameless

PRELOADED = {
    "numpy": """
        numpy numpy.char numpy.fft numpy.lib.recfunctions numpy.linalg.lapack_lite numpy.ma numpy.polynomial
        numpy.random numpy.rec numpy.strings numpy.typing
    """,
    "pandas": """
        pandas pandas.core.methods.to_dict pandas.core.reshape.reshape pandas.io.formats.csvs pandas.io.formats.string
    """,
}

BRINGS = {"numpy": ["numpy"], "pandas": ["pandas", "dateutil", "six"]}
_hidden_modules: dict[str, ModuleType] = {}

# These fill the packages' caches, and specialise the code that most programs pass through.
WARM_UP_SOURCES = {
    "numpy": b"""
import io
import numpy as np
a = np.eye(10) * 2 + np.arange(100).reshape(10, 10) / 100
x = np.linalg.solve(a, np.ones(10))
text = f"{a @ x - 1} {a.sum()} {a.mean(axis=0)!r} {a[a > 1].std()} {np.unique(np.array([1, 2]) * 2 + 1)} {a.max()}"
file = io.BytesIO()
np.save(file, a)
file.seek(0)
np.load(file)
""",
    "pandas": b"""
import io
import pandas as pd
table = pd.read_csv(io.StringIO("key,n,x\\na,1,0.5\\nb,2,1.5\\n"))
totals = table[table["n"] > 0].groupby("key").sum().reset_index().merge(table, on="key").sort_values("key")
text = f"{totals} {totals.to_csv()} {totals.to_dict()}"
""",
}


class Absent:
    """The last finder. It explains a failed import, and leaves `importlib.util.find_spec` to answer None."""

    @staticmethod
    @frameless
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> None:
        if name in PRELOADED and _is_importing():
            fix = f"to add it, run `pysolate-wasm setup {name}` or `python -m pysolate setup {name}` on the Host"
            raise ModuleNotFoundError(f"No module named {name!r}; {fix}", name=name)
        if path is not None and site.is_gone(path) and _is_importing():
            cause = "its package was replaced or withdrawn after this session imported it"
            raise ImportError(f"cannot import {name!r}: {cause}; start a new session", name=name)


def _is_importing() -> bool:
    frame = sys._getframe()
    while frame.f_back is not None and frame.f_code.co_name != "_find_spec":
        frame = frame.f_back
    return frame.f_back is not None and frame.f_back.f_code.co_name == "_find_and_load_unlocked"


class Unseeded:
    """Keeps `numpy.random` out of sight until a run asks for it, and then seeds it. Other runs pay nothing."""

    def __init__(self) -> None:
        names = [name for name in sys.modules if f"{name}.".startswith("numpy.random.")]
        self.modules = {name: sys.modules.pop(name) for name in names}
        self.spec = self.modules["numpy.random"].__spec__
        del vars(sys.modules["numpy"])["random"]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name == "numpy.random" else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return self.modules[spec.name]

    def exec_module(self, module: ModuleType) -> None:
        module.__spec__ = self.spec
        sys.modules.update(self.modules)
        module.seed()


class NoMap:
    """Stands for `mmap.mmap`, which pandas names in type checks."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise OSError(errno.ENOTSUP, "a program in Pysolate cannot map a file; leave out memory_map")


def _import_pandas() -> None:
    """pandas imports two modules that the guest lacks. Only pandas sees their stand-ins."""
    stand_ins = {name: ModuleType(name) for name in ("ctypes", "mmap")}
    vars(stand_ins["mmap"]).update(mmap=NoMap, ACCESS_READ=1)
    sys.modules.update(stand_ins)
    importlib.import_module("pandas")
    for name in stand_ins:
        del sys.modules[name]


def present() -> list[str]:
    return [package for package in PRELOADED if library.has(package)]


def preload() -> None:
    for package in present():
        if package == "pandas":
            _import_pandas()
        for name in PRELOADED[package].split():
            importlib.import_module(name)
    library.load_extensions()
    sys.meta_path.append(Absent)


def hide(packages: list[str]) -> None:
    """Makes these look absent, as they were to a cell that is being repeated, and shows all the others again."""
    library.hidden = {name for package in packages for name in BRINGS[package]}
    sys.modules.update(_hidden_modules)
    _hidden_modules.clear()
    for name in [name for name in sys.modules if name.partition(".")[0] in library.hidden]:
        _hidden_modules[name] = sys.modules.pop(name)


def forget_randomness() -> None:
    """Call it after the last use of numpy before the snapshot."""
    if "numpy" in present():
        sys.meta_path.insert(0, Unseeded())
