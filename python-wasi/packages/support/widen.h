/* Hands indices and counts to a program as 64-bit integers, since it will do arithmetic on them. */

/* Takes over a function's result. What is shared, such as an `out` argument, stays as it is. */
static inline PyObject *
pysolate_widened(PyObject *result)
{
    if (result == NULL || Py_REFCNT(result) > 1) {
        return result;
    }
    if (PyTuple_CheckExact(result)) {
        for (Py_ssize_t at = 0; result != NULL && at < PyTuple_GET_SIZE(result); at++) {
            PyTuple_SET_ITEM(result, at, pysolate_widened(PyTuple_GET_ITEM(result, at)));
            if (PyTuple_GET_ITEM(result, at) == NULL) {
                Py_CLEAR(result);
            }
        }
    }
    else if (PyArray_Check(result) && PyArray_TYPE((PyArrayObject *)result) == NPY_INTP) {
        Py_SETREF(result, PyArray_Cast((PyArrayObject *)result, NPY_INT64));
    }
    else if (PyArray_IsScalar(result, Long)) {
        Py_SETREF(result, PyObject_CallOneArg((PyObject *)&PyLongLongArrType_Type, result));
    }
    return result;
}

/* Each defines `wide_NAME`, for one calling convention. */
#define WIDE_VARARGS(name) \
    static PyObject *wide_##name(void *self, PyObject *args) { return pysolate_widened(name(self, args)); }
#define WIDE_VARARGS_KEYWORDS(name) \
    static PyObject *wide_##name(void *self, PyObject *args, PyObject *keywords) \
    { return pysolate_widened(name(self, args, keywords)); }
/* With more arguments than one, `where` gives values. */
#define WIDE_FASTCALL(name) \
    static PyObject *wide_##name(void *self, PyObject *const *args, Py_ssize_t count) \
    { return count == 1 ? pysolate_widened(name(self, args, count)) : name(self, args, count); }
#define WIDE_FASTCALL_KEYWORDS(name) \
    static PyObject *wide_##name(void *self, PyObject *const *args, Py_ssize_t count, PyObject *names) \
    { return pysolate_widened(name(self, args, count, names)); }
