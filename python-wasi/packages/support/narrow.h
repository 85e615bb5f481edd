/* Lets arrays of the 64-bit default integer serve as 32-bit indices and counts, without ever truncating one. */

static inline int
pysolate_is_wide_index(PyArrayObject *array, PyArray_Descr *wanted)
{
    return wanted->type_num == NPY_INTP && PyArray_ISINTEGER(array) &&
           !PyArray_CanCastSafely(PyArray_TYPE(array), NPY_INTP);
}

/* Raises IndexError, and returns -1, unless every element fits. */
static inline int
pysolate_check_index_range(PyArrayObject *array)
{
    PyArrayObject *wide = (PyArrayObject *)PyArray_FromArray(
            array, PyArray_DescrFromType(NPY_INT64), NPY_ARRAY_CARRAY_RO | NPY_ARRAY_FORCECAST);
    if (wide == NULL) {
        return -1;
    }
    const npy_int64 *values = PyArray_DATA(wide);
    npy_intp size = PyArray_SIZE(wide), at = 0;
    while (at < size && values[at] == (npy_intp)values[at]) {
        at++;
    }
    if (at < size) {
        PyErr_Format(PyExc_IndexError, "index %lld is out of bounds: indices have 32 bits here", values[at]);
    }
    Py_DECREF(wide);
    return at < size ? -1 : 0;
}
