"""scikit-learn. With no processes to start, joblib does its work in turn, whatever `n_jobs` is."""

from patching import Tree
from recipe import Meson, Recipe, Source

SOURCES = [f"**/*.{suffix}" for suffix in ("py", "pyx", "pxd", "pxi", "tp")]


def patch(sources: Tree) -> None:
    tree = Tree(sources.root / "scikit_learn/sklearn")
    headers = "'numpy-include-dir', '../../needs/numpy/_core/include'"
    tree.replace("meson.build", "'numpy-include-dir', 'not-given'", headers)
    tree.replace("callback/_transport.py", "from multiprocessing.connection import Client, Listener\n", "")
    _widen_indices(sources, tree)


def _widen_indices(sources: Tree, tree: Tree) -> None:
    """Labels, neighbours and counts are `intp`, so that a program's arithmetic on them would wrap at 32 bits."""
    # These are arrays' shapes.
    tree.substitute_in(["svm/*.pyx", "svm/*.pxi"], r"\bintp_t\b(?!\n)", "Py_ssize_t")
    tree.substitute_in(["**/*.tp"], r"<cnp\.intp_t\*>", "<cnp.npy_intp*>")
    sources.substitute("needs/numpy/__init__.cython-30.pxd", r"ctypedef npy_intp +intp_t", "ctypedef npy_int64 intp_t")
    tree.replace("utils/_typedefs.pxd", "ctypedef Py_ssize_t intp_t", "ctypedef signed long long intp_t")
    tree.substitute("neighbors/_quad_tree.pyx", r"from libc.stdint cimport SIZE_MAX|<size_t> (?=capacity)", "")
    tree.replace("neighbors/_quad_tree.pyx", "SIZE_MAX", "-1")
    tree.replace("neighbors/_quad_tree.pyx", "%li", "%lli")
    tree.substitute_in(SOURCES, r"\b(np\.int|NPY_INT)[pP]\b", r"\g<1>64")
    tree.substitute_in(SOURCES, r"\b(Py_ssize_t|cnp\.npy_intp)(?=\[:)", "long long")


def finish(built: Tree) -> None:
    # It finds the thread pools of native libraries through ctypes, and the guest has neither.
    pools = "site/threadpoolctl.py"
    built.substitute(pools, r"(?m)^(import ctypes|_SYSTEM_UINT.*|class _dl_phdr_info.*(\n .*)+)$", "")
    built.substitute(pools, r"ctypes\.DEFAULT_MODE", "0")
    built.substitute(pools, r"(def _load_libraries\(self\):\n)", r"\1        return\n")


RECIPE = Recipe(
    sources=(Source("scikit_learn", "1.10.0", "e69db5781da26e02a7b626538ca35738036431239ca29b45ce7c37a9bdc2c219"),),
    minutes=9,
    needs=("numpy", "scipy"),
    wheels={
        "cloudpickle==3.1.3": "1654f4f18e416447210a63c5c25a135d65a292156aa5fa519dfa4baf7726dddb",
        "joblib==1.6.0": "3dbbf9f6e4b592a2357b854608e980fe6390d131d7a82f011a377ef2ebef7aba",
        "narwhals==2.31.0": "0c24d825592f8dee23e9fc869d7a129456481f6e7708def3091d04f68efafde6",
        "threadpoolctl==3.8.0": "f1b49c82704d50f13ffae019c727b0fa4f6791a58f48f06a09c45face1be66da",
    },
    patch=patch,
    meson=Meson("-Doptimization=2"),
    left_out=r"/(tests?|src|_build_utils|__pycache__)(/|$)|/(conftest\.py|meson\.build)$|\.(pyi|pyx|pxd|pxi|tp|h)$",
    finish=finish,
)
