"""pandas, and the one package that it needs beside numpy."""

from patching import Tree
from recipe import Meson, Recipe, Source


def patch(sources: Tree) -> None:
    tree = Tree(sources.root / "pandas")
    # The source package already knows its version.
    tree.replace("generate_version.py", "import versioneer\n", "")
    # The guest's numpy cannot be imported to ask where its headers are.
    headers = "incdir_numpy = '../../needs/numpy/_core/include'"
    tree.substitute("pandas/meson.build", r"(?s)incdir_numpy = run_command\(.*?\.strip\(\)", headers)
    sources.substitute("needs/numpy/__init__.cython-30.pxd", r"ctypedef npy_intp +intp_t", "ctypedef npy_int64 intp_t")
    _widen_positions(tree)


def _widen_positions(tree: Tree) -> None:
    """pandas keeps codes and positions in `intp`, so that a program's arithmetic on them would wrap at 32 bits."""
    sources = [f"pandas/**/*.{suffix}" for suffix in ("py", "pyx", "pxi.in")]
    tree.substitute_in(sources, r"""(\bnp\.|["'])intp\b""", r"\1int64")
    tree.substitute_in(sources, r"\bNPY_INTP\b", "NPY_INT64")
    tree.replace("pandas/_libs/groupby.pyx", "Py_ssize_t[::1] out,", "intp_t[::1] out,")
    tree.replace("pandas/core/arrays/masked.py", "is_platform_windows() or not IS64", "False")


RECIPE = Recipe(
    sources=(Source("pandas", "3.1.2", "66c6613dbc2b5e47c1e716d8b74e78849e19ec8ef61b60d4752e725bf61e758b"),),
    minutes=8,
    needs=("numpy",),
    wheels={"python-dateutil==4.0.0": "a5e246f79eb80475e691bf93862cead98decd8a498cf53ba0516fcdc0f50dc1c"},
    patch=patch,
    meson=Meson("-Doptimization=s"),
)
