"""The compiled packages: puts those that this guest has into the snapshot, and says how to get the others."""

import errno
import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from _pysolate import library, site
from _pysolate.frames import frameless

PRELOADED = {
    "compression": "bz2 compression.zstd lzma",
    "numpy": """
        numpy numpy.char numpy.fft numpy.lib.recfunctions numpy.linalg.lapack_lite numpy.ma numpy.polynomial
        numpy.random numpy.rec numpy.strings numpy.typing
    """,
    "pandas": """
        pandas pandas.core.methods.to_dict pandas.core.reshape.reshape pandas.io.formats.csvs pandas.io.formats.string
    """,
    "matplotlib": """
        _pysolate.plots matplotlib.backends.backend_mixed matplotlib.backends.backend_pdf
        matplotlib.backends.backend_svg matplotlib.patheffects matplotlib.pyplot pandas.plotting._matplotlib
        PIL.ImageDraw PIL.ImageFilter PIL.ImageFont PIL.ImageOps
    """,
    "scipy": """
        scipy.cluster.hierarchy scipy.constants scipy.fft scipy.integrate scipy.interpolate scipy.io scipy.ndimage
        scipy.linalg._matfuncs_sqrtm scipy.optimize scipy.signal scipy.spatial.transform scipy.stats
    """,
    "sklearn": """
        sklearn.cluster sklearn.compose sklearn.datasets sklearn.decomposition sklearn.discriminant_analysis
        sklearn.ensemble sklearn.feature_extraction.text sklearn.feature_selection sklearn.impute sklearn.inspection
        sklearn.manifold sklearn.mixture sklearn.naive_bayes sklearn.neural_network sklearn.pipeline
    """,
    "statsmodels": "statsmodels.api statsmodels.formula.api statsmodels.stats.multicomp statsmodels.tsa.api",
}

BRINGS = {
    "compression": "_bz2 _lzma _zstd bz2 compression.zstd lzma".split(),
    "numpy": ["numpy"],
    "pandas": "dateutil pandas".split(),
    "matplotlib": "PIL contourpy cycler fontTools kiwisolver matplotlib mpl_toolkits pylab pyparsing".split(),
    "scipy": ["scipy"],
    "sklearn": "cloudpickle joblib narwhals sklearn threadpoolctl".split(),
    "statsmodels": "patsy statsmodels".split(),
}
# The set-up that a failed import calls for.
SET_UPS = {name: name for name in ("numpy", "pandas", "matplotlib", "scipy", "statsmodels")}
SET_UPS |= {"PIL": "pillow", "sklearn": "scikit-learn"}
SET_UPS |= dict.fromkeys(("_bz2", "_lzma", "_zstd"), "compression")
# The others hold on to the first one's generator.
DRAWING = ("numpy.random", "scipy", "sklearn", "statsmodels")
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
    "matplotlib": b"""
import io
import matplotlib.pyplot as plt
import pandas as pd
axes = pd.Series([1, 3, 2], name="n").plot.bar(title="$x^2$", xlabel="x")
axes.plot([2, 1, 3], "o-", label="line")
axes.set_ylabel("y", weight="bold")
axes.legend()
plt.tight_layout()
plt.savefig(io.BytesIO())
plt.close()
""",
    "sklearn": b"""
from sklearn import ensemble, metrics, model_selection
rows, labels = [[n, n % 3] for n in range(20)], [n % 2 for n in range(20)]
train, test, known, hidden = model_selection.train_test_split(rows, labels, random_state=0)
forest = ensemble.RandomForestClassifier(2, random_state=0).fit(train, known)
metrics.accuracy_score(hidden, forest.predict(test))
""",
}


class Absent:
    """The last finder. It explains a failed import, and leaves `importlib.util.find_spec` to answer None."""

    @staticmethod
    @frameless
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> None:
        if (package := SET_UPS.get(name)) and _is_importing():
            fix = f"to add it, run `pysolate-wasm setup {package}` or `python -m pysolate setup {package}` on the Host"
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
    """Hides a package until a run asks for it, and then seeds numpy's generator. Other runs pay nothing."""

    def __init__(self, package: str) -> None:
        names = [name for name in sys.modules if f"{name}.".startswith(f"{package}.")]
        self.modules = {name: sys.modules.pop(name) for name in names}
        self.package, self.spec = package, self.modules[package].__spec__

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        is_wanted = name == self.package and name not in library.hidden
        return ModuleSpec(name, self, is_package=True) if is_wanted else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return self.modules[spec.name]

    def exec_module(self, module: ModuleType) -> None:
        module.__spec__ = self.spec
        sys.modules.update(self.modules)
        if self.package == "numpy.random":
            module.seed()
        else:
            importlib.import_module("numpy.random" if self.package == "scipy" else "scipy")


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


def preload() -> None:
    for package in library.guests:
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
    prefixes = tuple(f"{name}." for name in library.hidden)
    for name in [name for name in sys.modules if f"{name}.".startswith(prefixes)]:
        _hidden_modules[name] = sys.modules.pop(name)


def forget_randomness() -> None:
    """Call it after the last use of numpy before the snapshot."""
    if "numpy" in library.guests:
        del vars(sys.modules["numpy"])["random"]
        sys.meta_path[:0] = [Unseeded(package) for package in DRAWING if package in sys.modules]
