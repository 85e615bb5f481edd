"""numpy, with no BLAS, and changed to give a desktop's results on a 32-bit machine."""

import re
import shutil
from pathlib import Path

import fetch
from cross import SUFFIX
from patching import Tree
from steps import RECIPE, whole
from toolchain import Toolchain

INPUTS = ("pins/numpy.txt", "numpy_recipe.py", "support/narrow.h", "support/widen.h")

OPTIONS = """
    -Doptimization=2 -Dblas=none -Dlapack=none -Dallow-noblas=true -Ddisable-threading=true
    -Ddisable-optimization=true -Ddisable-highway=true
""".split()
LEFT_OUT = re.compile(
    r"/(tests|f2py|_pyinstaller|_examples|__pycache__)(/|$)|/(_simd|\w+_tests|conftest)\.|\.(pyi|a|pc|ini)$"
)

ARRAYS = "numpy/_core/src/multiarray"
UFUNCS = "numpy/_core/src/umath"
HEADERS = "numpy/_core/include/numpy"

# The functions that give indices or counts: by file, by the table that lists them, and by calling convention.
INDEX_FUNCTIONS = {
    ("methods.c", "NPY_NO_EXPORT PyMethodDef array_methods[]"): {
        "FASTCALL_KEYWORDS": "array_argmax array_argmin array_argpartition array_argsort array_searchsorted",
        "VARARGS": "array_nonzero",
    },
    ("multiarraymodule.c", "static struct PyMethodDef array_module_methods[]"): {
        "FASTCALL": "array_count_nonzero array_where",
        "FASTCALL_KEYWORDS": "array_lexsort arr_bincount",
        "VARARGS_KEYWORDS": "arr_ravel_multi_index arr_unravel_index",
    },
}


def build(tools: Toolchain, target: Path) -> None:
    """Fills `site` with what the guest imports, and `devel` with what other packages are compiled against."""
    source = whole(tools.work / "source", prepare)
    site = target / "site"
    tools.build("numpy", [str(source / "vendored-meson" / "meson" / "meson.py")], OPTIONS, LEFT_OUT, site)
    for file in [*site.rglob("*.pxd"), *(site / "numpy/_core/include").rglob("*.[hc]")]:
        moved = target / "devel" / file.relative_to(site)
        moved.parent.mkdir(parents=True, exist_ok=True)
        file.rename(moved)
    shutil.copy(tools.sysroot / "support.so", site / "numpy" / f"_support{SUFFIX}")
    # `numpy.show_config` would tell a program where the Host keeps its files.
    Tree(site).substitute("numpy/__config__.py", r'("(?:path|commands)": )r?".*"', r'\1""')


def prepare(source: Path) -> None:
    fetch.source("numpy", source)
    patch(source)


def patch(source: Path) -> None:
    tree = Tree(source)
    for header in ("narrow.h", "widen.h"):
        shutil.copy(RECIPE / "support" / header, source / ARRAYS)
    # f2py needs a compiler, and `from numpy import *` would import it.
    tree.replace("numpy/__init__.py", '"f2py", "test",', '"test",')
    _borrow_files(tree)
    _widen_default_integer(tree)
    _accept_wide_indices(tree)
    _give_wide_indices(tree)
    _widen_legacy_random(tree)


def _borrow_files(tree: Tree) -> None:
    header = f"{HEADERS}/npy_3kcompat.h"
    tree.replace(header, 'PyObject_CallMethod(os, "dup", "i", fd)', "PyLong_FromLong(fd)")
    declaration = "extern FILE *pysolate_borrow_file(int, const char *);"
    tree.replace(header, "handle = fdopen(fd2, mode);", f"{declaration} handle = pysolate_borrow_file(fd2, mode);")


def _widen_default_integer(tree: Tree) -> None:
    """numpy takes its default integer from the size of a pointer, so that ordinary sums would wrap."""
    tree.replace(f"{HEADERS}/npy_2_compat.h", "#define NPY_DEFAULT_INT NPY_INTP", "#define NPY_DEFAULT_INT NPY_INT64")
    tree.replace(f"{HEADERS}/npy_2_compat.h", "? NPY_INTP : NPY_LONG", "? NPY_INT64 : NPY_LONG")
    tree.substitute("numpy/_core/_type_aliases.py", r'("(?:int_|uint)": "u?int)p"', r'\g<1>64"')
    tree.replace("numpy/_array_api_info.py", '"integral": dtype(intp)', '"integral": dtype(int)')
    tree.replace(f"{ARRAYS}/abstractdtypes.c", "(NPY_INTP)", "(NPY_INT64)")
    tree.replace(f"{ARRAYS}/abstractdtypes.c", "PyArray_IntpDType", "PyArray_Int64DType")
    tree.replace(f"{ARRAYS}/convert_datatype.c", "NewFromType(NPY_INTP)", "NewFromType(NPY_INT64)")
    for file in ("ctors.c", "descriptor.c"):
        tree.replace(f"{ARRAYS}/{file}", "PyArray_DescrFromType(NPY_INTP)", "PyArray_DescrFromType(NPY_INT64)")

    ufuncs = f"{UFUNCS}/ufunc_object.c"
    tree.substitute(ufuncs, r"(typenum = NPY_U?INT)P;", r"\g<1>64;")
    tree.replace(ufuncs, "PyArray_ITEMSIZE(arr) < sizeof(npy_intp)", "PyArray_ITEMSIZE(arr) < sizeof(npy_int64)")
    tree.replace(ufuncs, "PyArray_TYPE(out_op[i]) != NPY_LONG", "PyArray_TYPE(out_op[i]) != NPY_INT64")
    tree.replace(ufuncs, "*(npy_intp *)in = val;", "*(npy_int64 *)in = val;")
    tree.substitute(ufuncs, r"( (?:dt|descr) = PyArray_DescrFromType\(NPY_INT)P", r"\g<1>64")
    for file in ("string_ufuncs.cpp", "stringdtype_ufuncs.cpp"):
        tree.replace(f"{UFUNCS}/{file}", "*(npy_intp *)out =", "*(npy_int64 *)out =")
    strings = f"{UFUNCS}/stringdtype_ufuncs.cpp"
    tree.replace(strings, "PyArray_DescrFromType(NPY_INTP)", "PyArray_DescrFromType(NPY_INT64)")
    tree.substitute(strings, r"(intp_output_dtypes\[\] = \{\s+&PyArray_StringDType,\s+&PyArray_Int)p", r"\g<1>64")


def _accept_wide_indices(tree: Tree) -> None:
    """Where numpy wants indices, it would now refuse an array of default integers, or else truncate them."""
    tree.substitute(f"{ARRAYS}/ctors.c", r'(#include "ctors.h"\n)', r'\1#include "narrow.h"\n')
    tree.substitute(
        f"{ARRAYS}/ctors.c",
        r"(if \(flags & NPY_ARRAY_FORCECAST\) \{\s+casting = NPY_UNSAFE_CASTING;\s+\})",
        r"""\1
    else if (pysolate_is_wide_index(arr, newtype)) {
        if (!(flags & NPY_ARRAY_WRITEBACKIFCOPY) && pysolate_check_index_range(arr) < 0) {
            Py_DECREF(newtype);
            return NULL;
        }
        casting = NPY_UNSAFE_CASTING;
    }""",
    )
    tree.substitute(
        f"{ARRAYS}/mapping.c",
        r"(/\* Normal case of an integer array \*/\s+else if \(PyArray_ISINTEGER\(arr\)\) \{)",
        r"""\1
            if (PyArray_NDIM(arr) > 0 && PyArray_ITEMSIZE(arr) >= 4) {
                Py_SETREF(arr, (PyArrayObject *)PyArray_FromArray(arr, PyArray_DescrFromType(NPY_INTP), 0));
                if (arr == NULL) {
                    goto failed_building_indices;
                }
            }""",
    )
    tree.replace(f"{ARRAYS}/compiled_base.c", "flags = flags | NPY_ARRAY_FORCECAST;", "")


def _give_wide_indices(tree: Tree) -> None:
    for (file, table), conventions in INDEX_FUNCTIONS.items():
        lines = ['#include "widen.h"']
        for convention, names in conventions.items():
            for name in names.split():
                tree.replace(f"{ARRAYS}/{file}", f"(PyCFunction){name},", f"(PyCFunction)wide_{name},")
                lines.append(f"WIDE_{convention}({name})")
        tree.replace(f"{ARRAYS}/{file}", table, "\n".join([*lines, table]))
    for file in ("_core/numeric.py", "ma/core.py"):
        tree.replace(f"numpy/{file}", "dtype=np.intp", "dtype=np.int64")
    tree.replace("numpy/lib/_histograms_impl.py", "ntype = np.dtype(np.intp)", "ntype = np.dtype(np.int64)")
    inverse = "inv_idx = np.empty(mask.shape, dtype="
    tree.replace("numpy/lib/_arraysetops_impl.py", f"{inverse}np.intp)", f"{inverse}perm.dtype)")


def _widen_legacy_random(tree: Tree) -> None:
    """`numpy.random.randint` and its kin give C's `long`, whatever the default integer."""
    tree.replace(f"{HEADERS}/random/distributions.h", "#ifdef NP_RANDOM_LEGACY", "#if 0")
    tree.substitute("numpy/random/src/legacy/legacy-distributions.c", r"(const |static |\(|\n  )long\b", r"\1int64_t")
    legacy = "numpy/random/mtrand.pyx"
    tree.substitute(legacy, r"(cdef |<|, )long(?= ?[*>]| ni?\b)", r"\1int64_t")
    tree.substitute(legacy, r'np\.long\b|np\.dtype\("long"\)', "np.dtype(np.int64)")
    tree.replace(legacy, "(n, np.NPY_INTP,", "(n, np.NPY_INT64,")
    tree.replace(legacy, "cdef np.npy_intp _in", "cdef int64_t _in")
    tree.replace(legacy, "_in = (<np.npy_intp*>", "_in = (<int64_t*>")
    tree.replace(legacy, "'l'", "'q'")
    tree.replace("numpy/random/_common.pyx", "np.iinfo('l')", "np.iinfo('q')")
    tree.replace("numpy/random/_common.pyx", "cdef long LONG_MAX", 'cdef long long LONG_MAX "LLONG_MAX"')
