/* Runs a ufunc's inner loop, and raises the floating-point flags that its results imply. */
#pragma once
#include "extobj.h"
#include "float_faults.h"

/* Few enough that the results are still in the processor's cache when they are read back. */
#define PYSOLATE_CHUNK 256
#define PYSOLATE_MAX_INPUTS 2
#define PYSOLATE_MAX_OPERANDS 4
/* From numpy's extobj.c. */
#define PYSOLATE_UNDERFLOW_MASK (7 << 6)
#define PYSOLATE_DEFAULT_MASK (1 | 1 << 3 | 1 << 9)

typedef struct {
    /* NULL if the loop is not watched. */
    const char *name;
    int inputs, operands, underflow, types[PYSOLATE_MAX_OPERANDS], sizes[PYSOLATE_MAX_OPERANDS];
} pysolate_watch;

static inline int
pysolate_error_mask(void)
{
    int size, mask;
    return _get_bufsize_errmask(&size, &mask) < 0 ? (PyErr_Clear(), 0) : mask;
}

static inline int
pysolate_errstate_is_custom(void)
{
    int mask = pysolate_error_mask();
    return mask != 0 && mask != PYSOLATE_DEFAULT_MASK;
}

static inline pysolate_watch
pysolate_watch_for(PyUFuncObject *ufunc, PyArray_Descr *const *descriptors, int flags)
{
    pysolate_watch watch = {NULL, ufunc->nin, ufunc->nargs};
    if (flags & NPY_METH_NO_FLOATINGPOINT_ERRORS || ufunc->core_enabled || ufunc->name == NULL ||
        ufunc->nin > PYSOLATE_MAX_INPUTS || ufunc->nargs > PYSOLATE_MAX_OPERANDS || ufunc->nout == 0) {
        return watch;
    }
    int out = descriptors[ufunc->nin]->type_num;
    int mask = PyTypeNum_ISFLOAT(out) || PyTypeNum_ISCOMPLEX(out) ? pysolate_error_mask() : 0;
    for (int at = 0; mask != 0 && at < ufunc->nargs; at++) {
        watch.name = ufunc->name;
        watch.types[at] = descriptors[at]->type_num;
        watch.sizes[at] = descriptors[at]->elsize;
    }
    watch.underflow = mask & PYSOLATE_UNDERFLOW_MASK;
    return watch;
}

/* Whether the loop may write over an input after it has read it. An accumulation reads what it has just written. */
static inline int
pysolate_is_overwritten(const pysolate_watch *watch, char *const *data, const npy_intp *strides, npy_intp count, int in)
{
    for (int out = watch->inputs; out < watch->operands; out++) {
        npy_intp distance = data[in] - data[out];
        npy_uint64 reach = (npy_uint64)count * (labs(strides[in]) + labs(strides[out]));
        int accumulates = strides[in] == strides[out] && strides[in] != 0 && distance == -strides[in];
        if (!accumulates && (npy_uint64)labs(distance) <= reach) {
            return 1;
        }
    }
    return 0;
}

/* The outputs are single values, as in a reduction. */
static inline int
pysolate_run_whole(const pysolate_watch *watch, PyUFuncGenericFunction loop, char **data, npy_intp count,
                   const npy_intp *strides, void *user_data)
{
    int in[PYSOLATE_MAX_INPUTS] = {0}, out = 0;
    for (int at = 0; at < watch->inputs; at++) {
        in[at] = pysolate_class(watch->types[at], data[at]);
    }
    loop(data, &count, strides, user_data);
    for (int at = watch->inputs; at < watch->operands; at++) {
        out |= pysolate_class(watch->types[at], data[at]);
    }
    if (!(out & PYSOLATE_NOT_FINITE) && !(out && watch->underflow)) {
        return 0;
    }
    for (int at = 0; at < watch->inputs; at++) {
        in[at] |= strides[at] ? pysolate_classes(watch->types[at], data[at] + strides[at], count - 1, strides[at]) : 0;
    }
    return pysolate_faults(watch->name, in[0], in[1], out);
}

static inline int
pysolate_run_chunk(const pysolate_watch *watch, PyUFuncGenericFunction loop, char **data, npy_intp count,
                   const npy_intp *strides, void *user_data)
{
    static npy_clongdouble copies[PYSOLATE_MAX_INPUTS][PYSOLATE_CHUNK];
    const char *inputs[PYSOLATE_MAX_INPUTS];
    npy_intp steps[PYSOLATE_MAX_INPUTS];
    for (int in = 0; in < watch->inputs; in++) {
        int size = watch->sizes[in];
        inputs[in] = data[in], steps[in] = strides[in];
        if (pysolate_is_overwritten(watch, data, strides, count, in)) {
            npy_intp run = strides[in] == size ? count : 1;
            for (npy_intp at = 0; at < count; at += run) {
                memcpy((char *)copies[in] + at * size, data[in] + at * strides[in], run * size);
            }
            inputs[in] = (char *)copies[in], steps[in] = size;
        }
    }
    loop(data, &count, strides, user_data);

    int flags = 0, wanted = watch->underflow ? ~0 : PYSOLATE_NOT_FINITE;
    for (int out = watch->inputs; out < watch->operands; out++) {
        if (!watch->underflow && pysolate_all_finite(watch->types[out], data[out], count, strides[out])) {
            continue;
        }
        for (npy_intp at = 0, last = -1; at < count; at++) {
            int result = pysolate_class(watch->types[out], data[out] + at * strides[out]) & wanted;
            if (result) {
                int first = pysolate_class(watch->types[0], inputs[0] + at * steps[0]);
                int second = watch->inputs > 1 ? pysolate_class(watch->types[1], inputs[1] + at * steps[1]) : 0;
                int pattern = result << 8 | second << 4 | first;
                flags |= pattern == last ? 0 : pysolate_faults(watch->name, first, second, result);
                last = pattern;
            }
        }
    }
    return flags;
}

static inline void
pysolate_run_watched(const pysolate_watch *watch, PyUFuncGenericFunction loop, char *const *operands,
                     const npy_intp *dimensions, const npy_intp *strides, void *user_data)
{
    npy_intp count = dimensions[0];
    if (watch->name == NULL || count == 0) {
        loop((char **)operands, dimensions, strides, user_data);
        return;
    }
    int is_whole = strides[watch->inputs] == 0, flags = 0;
    for (npy_intp done = 0; done < count; done += is_whole ? count : PYSOLATE_CHUNK) {
        char *data[PYSOLATE_MAX_OPERANDS];
        for (int at = 0; at < watch->operands; at++) {
            data[at] = operands[at] + done * strides[at];
        }
        flags |= is_whole ? pysolate_run_whole(watch, loop, data, count, strides, user_data)
                          : pysolate_run_chunk(watch, loop, data, Py_MIN(count - done, PYSOLATE_CHUNK), strides, user_data);
    }
    pysolate_raise_faults(flags);
}
