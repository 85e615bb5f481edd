"""numpy, changed to give a desktop's results on a 32-bit machine."""

import shutil

from patching import Tree
from recipe import Meson, Recipe, Source

SUPPORT = ("narrow.h", "widen.h", "float_faults.h", "watched_loop.h")
OPTIONS = "-Doptimization=2 -Dblas=none -Ddisable-threading=true -Ddisable-optimization=true -Ddisable-highway=true"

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


def finish(built: Tree) -> None:
    built.move("site", "**/*.pxd", "devel")
    built.move("site", "numpy/_core/include/**/*.[hc]", "devel")
    built.hide_paths("site/numpy/__config__.py")


def patch(sources: Tree) -> None:
    tree = Tree(sources.root / "numpy")
    for header in SUPPORT:
        shutil.copy(sources.root / "support" / header, tree.root / ARRAYS)
    # f2py needs a compiler, and `from numpy import *` would import it.
    tree.replace("numpy/__init__.py", '"f2py", "test",', '"test",')
    tree.add_parameter(f"{ARRAYS}/array_*.c", "array_converter_get_scalar_input boundarraymethod__supports_unaligned")
    tree.add_parameter(f"{ARRAYS}/scalartypes.c.src", "gentype___copy__")
    tree.add_parameter(f"{UFUNCS}/_scaled_float_dtype.c", "sfloat___reduce__")
    tree.substitute(f"{ARRAYS}/multiarraymodule.c", r"(_get_castingimpl,\s+METH_VARARGS) \| METH_KEYWORDS", r"\1")
    _use_lapack(tree)
    _borrow_files(tree)
    _widen_default_integer(tree)
    _accept_wide_indices(tree)
    _give_wide_indices(tree)
    _widen_legacy_random(tree)
    _report_float_faults(tree)


def _use_lapack(tree: Tree) -> None:
    """The guest's link finds the `lapack` recipe's routines. A subroutine there returns nothing."""
    found = "blas = declare_dependency(version: '3.12.1')\nblas_name = 'scipy-openblas'\nhave_blas = true"
    tree.replace("numpy/meson.build", "have_blas = blas.found()", found)
    linalg, lite = "numpy/linalg/umath_linalg.cpp", "numpy/linalg/lapack_litemodule.c"
    tree.substitute(linalg, r'(extern "C" )(fortran_)?int(\s+FNAME)', r"\1void\3")
    tree.substitute(linalg, r"return ((FNAME|LAPACK)\(\w+\)[^;]*;)", r"\1 return 0;")
    tree.substitute(lite, r"(extern )fortran_int( FNAME\([dz])", r"\1void\2")
    tree.substitute(lite, r"lapack_lite_status =\n", "lapack_lite_status = 0;")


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


def _report_float_faults(tree: Tree) -> None:
    """Each place that would leave the processor's flags set works them out from its results."""
    loops, scalars, ufuncs = (
        f"{UFUNCS}/{file}" for file in ("legacy_array_method.c", "scalarmath.c.src", "ufunc_object.c")
    )
    casts, products = f"{ARRAYS}/lowlevel_strided_loops.c.src", f"{ARRAYS}/multiarraymodule.c"
    for file in (loops, ufuncs):
        tree.substitute(
            file,
            r'(#include "legacy_array_method.h"\n)',
            r'\1#include "numpy/ufuncobject.h"\n#include "watched_loop.h"\n',
        )
    for file in (scalars, casts, products):
        tree.substitute(file, r'(#include "umathmodule.h".*\n)', r'\1#include "float_faults.h"\n')

    tree.replace(loops, "    int pyerr_check;\n", "    int pyerr_check;\n    pysolate_watch watch;\n")
    tree.replace(loops, "ldata->loop((char **)data,", "pysolate_run_watched(&ldata->watch, ldata->loop, data,")
    watch = "((legacy_array_method_auxdata *)*out_transferdata)->watch"
    watching = f"{watch} = pysolate_watch_for(ufunc, context->descriptors, *flags);"
    tree.substitute(loops, r"(\*out_transferdata == NULL\) \{[^}]*\})", rf"\1 {watching}")
    # The indexed loops of `ufunc.at` are not watched, so they give way to the ordinary ones.
    indexed = "(ufuncimpl->contiguous_indexed_loop != NULL) &&"
    tree.replace(ufuncs, indexed, f"{indexed} !pysolate_errstate_is_custom() &&")

    faults = "retstatus |= pysolate_scalar_faults({}, NPY_@NAME@, &arg1, &arg2, &{});"
    for call, name, outputs in [
        ("@oper@(arg1, arg2, &out, &out2);", '"@oper@"', ["out", "out2"]),
        ("@oper@(arg1, arg2, &out);", '"@oper@"', ["out"]),
        ("power(arg1, arg2, &out);", '"power"', ["out"]),
    ]:
        line = f"int retstatus = @name@_ctype_{call}"
        tree.replace(scalars, line, " ".join([line, *(faults.format(name, output) for output in outputs)]))
    quotient = 'pysolate_raise_faults(pysolate_scalar_faults("divide", NPY_DOUBLE, &arg1, &arg2, &out));'
    tree.replace(scalars, "npy_float64 out = arg1 / arg2;", f"npy_float64 out = arg1 / arg2; {quotient}")

    cast = "PYSOLATE_CAST(_TYPE2, @type2min@, @type2max@, {})"
    tree.replace(casts, "_CONVERT_FN(x) ((_TYPE2)x)", "_CONVERT_FN(x) " + cast.format("x"))
    tree.replace(casts, "((_TYPE2)npy_half_to_float(x))", cast.format("npy_half_to_float(x)"))

    flags = "int fpes = npy_get_floatstatus_barrier((char *) result);"
    tree.replace(products, flags, f"pysolate_check_product(ap1, ap2, out_buf); {flags}")
    blas, flags = "numpy/_core/src/common/cblasfuncs.c", "int fpes = npy_get_floatstatus_after_blas();"
    tree.replace(blas, '#include "npy_cblas.h"', '#include "npy_cblas.h"\n#include "float_faults.h"')
    tree.replace(blas, flags, f"pysolate_check_product(ap1, ap2, out_buf); {flags}")
    tree.substitute(
        ufuncs,
        r"(/\* NOTE: We could check float errors even when `res < 0` \*/)(\s+retval = _check_ufunc_fperr)",
        r"""\1
        if (errormask && pysolate_is_among(ufunc_name, " matmul vecdot matvec vecmat ")) {
            PyArrayObject **operands = NpyIter_GetOperandArray(iter);
            pysolate_check_product(operands[0], operands[1], operands[2]);
        }\2""",
    )


RECIPE = Recipe(
    sources=(Source("numpy", "2.5.5", "5cddc243c75114ba845f01b1f87aca1572dbf7b6c2d88636ed3e1d2bccd7f1bf"),),
    minutes=5,
    support=SUPPORT,
    patch=patch,
    meson=Meson(OPTIONS, command=("numpy/vendored-meson/meson/meson.py",)),
    left_out=r"/(tests|distutils|f2py|_pyinstaller|_examples|__pycache__)(/|$)|/(_simd|\w+_tests|conftest)\.|\.(pyi|a|pc|ini)$",
    finish=finish,
)
