"""pandas, and the one package that it needs beside numpy."""

import re
import shutil
from pathlib import Path

import fetch
from patching import Tree
from steps import RECIPE, whole
from toolchain import Toolchain

INPUTS = ("pins/pandas.txt", "pins/pandas-needs.txt", "pandas_recipe.py")

LEFT_OUT = re.compile(r"/(tests|__pycache__)(/|$)|/conftest\.py$|\.(pyi|toml)$")


def build(tools: Toolchain, numpy: Path, target: Path) -> None:
    whole(tools.work / "source", prepare)
    whole(tools.work / "imports", lambda folder: _prepare_imports(numpy, folder))
    site = target / "site"
    fetch.wheels("dateutil", RECIPE / "pins" / "pandas-needs.txt", site)
    tools.build("pandas", ["-m", "mesonbuild.mesonmain"], ["-Doptimization=s"], LEFT_OUT, site)


def prepare(source: Path) -> None:
    fetch.source("pandas", source)
    tree = Tree(source)
    # The source package already knows its version.
    tree.replace("generate_version.py", "import versioneer\n", "")
    # The guest's numpy cannot be imported to ask where its headers are.
    headers = "incdir_numpy = '../../imports/numpy/_core/include'"
    tree.substitute("pandas/meson.build", r"(?s)incdir_numpy = run_command\(.*?\.strip\(\)", headers)
    _widen_positions(tree)


def _prepare_imports(numpy: Path, folder: Path) -> None:
    shutil.copytree(numpy / "devel", folder, dirs_exist_ok=True)
    Tree(folder).substitute("numpy/__init__.cython-30.pxd", r"ctypedef npy_intp +intp_t", "ctypedef npy_int64 intp_t")


def _widen_positions(tree: Tree) -> None:
    """pandas keeps codes and positions in `intp`, so that a program's arithmetic on them would wrap at 32 bits."""
    sources = [f"pandas/**/*.{suffix}" for suffix in ("py", "pyx", "pxi.in")]
    tree.substitute_in(sources, r"""(\bnp\.|["'])intp\b""", r"\1int64")
    tree.substitute_in(sources, r"\bNPY_INTP\b", "NPY_INT64")
    tree.replace("pandas/_libs/groupby.pyx", "Py_ssize_t[::1] out,", "intp_t[::1] out,")
    tree.replace("pandas/core/arrays/masked.py", "is_platform_windows() or not IS64", "False")
