"""scipy, without `scipy.odr`, which is Fortran."""

from patching import Tree
from recipe import Meson, Recipe, Source

OPTIONS = "-Doptimization=s -D_without-fortran=true -Duse-pythran=false"
# These take numpy's indices, which have 64 bits, or give a program their own.
WITH_INDICES = """
    io/_mmio.py signal/_peak_finding*.py* sparse/_lil.py spatial/_*kdtree.py* spatial/_qhull.pyx spatial/*_voronoi.py*
    stats/_crosstab.py stats/_stats.pyx stats/_stats_py.py
"""


def patch(sources: Tree) -> None:
    tree = Tree(sources.root / "scipy/scipy")
    _find_dependencies(sources, tree)
    _correct_declarations(sources, tree)
    _do_without_ctypes(tree)
    _use_one_thread(sources, tree)
    tree.substitute_in(WITH_INDICES.split(), r"\bintp(?=_t\b|\b)", "int64")
    tree.replace("spatial/_voronoi.pyx", "np.npy_intp[:]", "np.int64_t[:]")
    tree.replace("stats/_stats.pyx", "float64_t, int64_t", "float64_t")
    tree.substitute_in(["spatial/ckdtree/src/*"], r"\b(intptr_t|npy_intp)\b", "npy_int64")
    tree.replace("optimize/_isotonic.py", "blocks=r,", "blocks=r.astype(np.int64),")
    found = "{key: tuple(axis.astype(np.int64) for axis in axes) for key, axes in val_indices.items()}"
    tree.replace("ndimage/_measurements.py", "return val_indices", f"return {found}")
    tree.replace("io/_netcdf.py", "import mmap as mm\n", "")
    tree.replace("io/_netcdf.py", "self.use_mmap = mmap", "self.use_mmap = False")


def _find_dependencies(sources: Tree, tree: Tree) -> None:
    def given(version: str, more: str = "") -> str:
        return f"declare_dependency(version: '{version}'{more})"

    tree.replace("meson.build", "dependency('numpy')", given("2.5.5"))
    tree.replace(
        "meson.build", "'numpy-include-dir', 'not-given'", "'numpy-include-dir', '../../needs/numpy/_core/include'"
    )
    pybind11 = given("3.1.0", ", include_directories: '../../needs/include'")
    tree.substitute("meson.build", r"dependency\('pybind11'.*", pybind11)
    tree.substitute("meson.build", r"(?<!_)dependency\(('scipy-openblas'|\['openblas').*", given("3.12.1"))
    tree.substitute("meson.build", r"f2py = find_program.*|f2py_version = .*", "f2py_version = '2.5.5'")
    generator = "scipy/tools/generate_f2pymod.py"
    sources.replace(generator, "cmd = ['f2py',", "cmd = ['python3', '-m', 'numpy.f2py',")


def _correct_declarations(sources: Tree, tree: Tree) -> None:
    """WebAssembly calls a function only under its true signature."""
    tree.substitute("linalg/src/_common_array_utils.hh", r"CBLAS_INT(\s+BLAS_FUNC\(.getr[fi]\)\(CBLAS_INT)", r"void\1")
    tree.substitute("optimize/_trlib/trlib_private.h", r"(BLAS_FUNC\(dlagtm\).*), (int|1)\);", r"\1);")
    tree.substitute("linalg/cython_lapack_signatures.txt", r".* (chla_transtype|xerbla_array)\(.*\n", "")
    tree.substitute("linalg/flapack_gen.pyf.src", r"(?m)(?<=&info),1,1|,F_INT,F_INT$", "")
    tree.add_parameter("_lib/_uarray/*.cxx", "get_default get_domain get_extractor get_replacer pickle_")
    # Code in other files would call this variable's initialiser, if it had one.
    initialiser = 'extern "C" void _ZTHN17HighsTaskExecutor25threadLocalWorkerDequePtrE() {}'
    sources.substitute("scipy/subprojects/highs/highs/parallel/HighsTaskExecutor.cpp", r"\Z", initialiser)


def _do_without_ctypes(tree: Tree) -> None:
    """A `LowLevelCallable` takes its data as an array."""
    tree.substitute("_lib/_ccallback_c.pyx", r"(?s)# Ctypes declarations.*", "")
    tree.substitute("_lib/_ccallback.py", r"import ctypes\s+PyCFuncPtr = .*", "import numpy\n\nPyCFuncPtr = ()")
    tree.replace("_lib/_ccallback.py", "(user_data, ctypes.c_void_p)", "(user_data, numpy.ndarray)")
    tree.replace("_lib/_ccallback.py", "_get_ctypes_data(user_data)", "user_data.__array_interface__['data'][0]")
    tree.substitute("stats/_continuous_distns.py", r"import ctypes|\.ctypes\.data_as\(ctypes\.c_void_p\)", "")
    tree.replace("io/arff/_arffread.py", "import ctypes", "")
    tree.replace("io/arff/_arffread.py", "ctypes.c_ulong(-1).value // 2", "2**31 - 1")
    tree.replace(
        "integrate/__quadpack.h", "if (cfuncptr_type == NULL) {\n        PyObject", "if (0) {\n        PyObject"
    )
    tree.replace("integrate/__quadpack.h", "PyObject_TypeCheck(func, (PyTypeObject *)cfuncptr_type)", "0")


def _use_one_thread(sources: Tree, tree: Tree) -> None:
    """Any number of `workers` then gives what one would."""
    tree.replace(
        "_lib/_util.py",
        "self._mapfunc = self.pool\n        else:",
        "self._mapfunc = self.pool\n        elif int(pool) < 1 and int(pool) != -1:",
    )
    tree.replace("io/_fast_matrix_market/__init__.py", "parallelism = PARALLELISM", "parallelism = 1")
    # Our numpy never takes the GIL back, as SuperLU's allocator asks it to.
    tree.replace("sparse/linalg/_dsolve/_superluobject.h", "if (_save == NULL) _save = PyEval_SaveThread();", "")
    flag = "compile_args: '-DDUCC0_NO_LOWLEVEL_THREADING', include_directories:"
    sources.replace("scipy/subprojects/duccfft/meson.build", "include_directories:", flag)


def finish(built: Tree) -> None:
    built.move("site", "**/*.pxd", "devel")
    built.hide_paths("site/scipy/__config__.py")


RECIPE = Recipe(
    sources=(Source("scipy", "1.18.1", "52c4b7422442aba924d03ad4019852b08a92e64ea187b933135687bfe2747307"),),
    minutes=25,
    needs=("numpy", "f2py", "pybind11"),
    patch=patch,
    meson=Meson(OPTIONS),
    left_out=r"/(tests|__pycache__)(/|$)|/(conftest\.py|_test_\w+\.\w+-.*|_c?y?test\..*)$|\.(pyi|pyx|pxi|h|c)$",
    finish=finish,
)
