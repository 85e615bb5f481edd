/* WebAssembly has no floating-point flags, so these tell from an operation's operands and result which it would raise. */
#pragma once
#include <float.h>
#include <string.h>

#include "numpy/halffloat.h"
#include "numpy/npy_math.h"

/* What is special about a value. A set of them describes several values. */
enum { PYSOLATE_ZERO = 1, PYSOLATE_TINY = 2, PYSOLATE_INFINITE = 4, PYSOLATE_NAN = 8 };
#define PYSOLATE_NOT_FINITE (PYSOLATE_INFINITE | PYSOLATE_NAN)

#define PYSOLATE_CLASS(x, least) \
    ((x) != (x) ? PYSOLATE_NAN : (x) - (x) != 0 ? PYSOLATE_INFINITE : (x) == 0 ? PYSOLATE_ZERO : \
     (x) < (least) && (x) > -(least) ? PYSOLATE_TINY : 0)
#define PYSOLATE_CLASS_CASES(real, complex, type, least) \
    case real: return PYSOLATE_CLASS(*(const type *)value, least); \
    case complex: { \
        int re = PYSOLATE_CLASS(((const type *)value)[0], least), im = PYSOLATE_CLASS(((const type *)value)[1], least); \
        return ((re | im) & PYSOLATE_NOT_FINITE) | (re & im & PYSOLATE_ZERO); \
    }

static inline int
pysolate_class(int type, const void *value)
{
    switch (type) {
        PYSOLATE_CLASS_CASES(NPY_FLOAT, NPY_CFLOAT, float, FLT_MIN)
        PYSOLATE_CLASS_CASES(NPY_DOUBLE, NPY_CDOUBLE, double, DBL_MIN)
        PYSOLATE_CLASS_CASES(NPY_LONGDOUBLE, NPY_CLONGDOUBLE, long double, LDBL_MIN)
        case NPY_HALF: {
            float wide = npy_half_to_float(*(const npy_half *)value);
            return PYSOLATE_CLASS(wide, FLT_MIN);
        }
        case NPY_TIMEDELTA: {
            npy_int64 ticks = *(const npy_int64 *)value;
            return ticks == NPY_DATETIME_NAT ? PYSOLATE_NAN : ticks == 0 ? PYSOLATE_ZERO : 0;
        }
        default: return 0;
    }
}

static inline int
pysolate_classes(int type, const char *values, npy_intp count, npy_intp stride)
{
    int found = 0;
    for (npy_intp at = 0; at < count; at++) {
        found |= pysolate_class(type, values + at * stride);
    }
    return found;
}

/* The common case, in a form that the compiler vectorises. */
static inline int
pysolate_all_finite(int type, const char *values, npy_intp count, npy_intp stride)
{
    if (type == NPY_DOUBLE && stride == sizeof(double)) {
        npy_uint64 carried = 0;
        for (npy_intp at = 0; at < count; at++) {
            carried |= (((const npy_uint64 *)values)[at] & ~0ull >> 1) + (1ull << 52);
        }
        return !(carried >> 63);
    }
    if (type == NPY_FLOAT && stride == sizeof(float)) {
        npy_uint32 carried = 0;
        for (npy_intp at = 0; at < count; at++) {
            carried |= (((const npy_uint32 *)values)[at] & ~0u >> 1) + (1u << 23);
        }
        return !(carried >> 31);
    }
    return !(pysolate_classes(type, values, count, stride) & PYSOLATE_NOT_FINITE);
}

static inline int
pysolate_is_among(const char *name, const char *names)
{
    size_t length = strlen(name);
    for (const char *at = names; (at = strstr(at, name)) != NULL; at++) {
        if (at[-1] == ' ' && at[length] == ' ') {
            return 1;
        }
    }
    return 0;
}

/* The flags for an operation that gave `out` from `first` and `rest`, which are sets of classes. */
static inline int
pysolate_faults(const char *name, int first, int rest, int out)
{
    int in = first | rest, flags = 0;
    if (out & PYSOLATE_NAN && !(in & PYSOLATE_NAN) && strcmp(name, "spacing") != 0) {
        flags |= NPY_FPE_INVALID;
    }
    if (in & PYSOLATE_NOT_FINITE) {
        return flags;
    }
    if (out & PYSOLATE_INFINITE) {
        int is_pole = pysolate_is_among(name, " log log2 log10 log1p arctanh arctan ") ||
                      (rest & PYSOLATE_ZERO && pysolate_is_among(name, " divide true_divide floor_divide divmod ")) ||
                      (first & PYSOLATE_ZERO && pysolate_is_among(name, " reciprocal power float_power "));
        flags |= is_pole ? NPY_FPE_DIVIDEBYZERO : NPY_FPE_OVERFLOW;
    }
    int shrank = out & PYSOLATE_ZERO || (out & PYSOLATE_TINY && !(in & PYSOLATE_TINY));
    if (shrank && !(in & PYSOLATE_ZERO) &&
        pysolate_is_among(name, " multiply divide true_divide square reciprocal power float_power exp exp2 ldexp ")) {
        flags |= NPY_FPE_UNDERFLOW;
    }
    return flags;
}

static inline int
pysolate_scalar_faults(const char *name, int type, const void *first, const void *second, const void *out)
{
    int result = pysolate_class(type, out);
    return result ? pysolate_faults(name, pysolate_class(type, first), pysolate_class(type, second), result) : 0;
}

static inline void
pysolate_raise_faults(int flags)
{
    if (flags & NPY_FPE_DIVIDEBYZERO) npy_set_floatstatus_divbyzero();
    if (flags & NPY_FPE_OVERFLOW) npy_set_floatstatus_overflow();
    if (flags & NPY_FPE_UNDERFLOW) npy_set_floatstatus_underflow();
    if (flags & NPY_FPE_INVALID) npy_set_floatstatus_invalid();
}

static inline int
pysolate_array_classes(PyArrayObject *array)
{
    int type = PyArray_TYPE(array), found = 0;
    if (PyArray_ISONESEGMENT(array)) {
        return pysolate_classes(type, PyArray_DATA(array), PyArray_SIZE(array), PyArray_ITEMSIZE(array));
    }
    for (npy_intp index = 0, size = PyArray_SIZE(array); index < size; index++) {
        const char *value = PyArray_DATA(array);
        for (npy_intp axis = 0, left = index; axis < PyArray_NDIM(array); left /= PyArray_DIM(array, axis++)) {
            value += left % PyArray_DIM(array, axis) * PyArray_STRIDE(array, axis);
        }
        found |= pysolate_class(type, value);
    }
    return found;
}

/* For `dot`, `matmul` and their kin. */
static inline void
pysolate_check_product(PyArrayObject *left, PyArrayObject *right, PyArrayObject *product)
{
    int out = pysolate_array_classes(product) & PYSOLATE_NOT_FINITE;
    if (out) {
        pysolate_raise_faults(pysolate_faults("dot", pysolate_array_classes(left), pysolate_array_classes(right), out));
    }
}

/* A cast between any two C types. As on x86-64, a float becomes a short integer by way of an `int`. */
#define PYSOLATE_IS_REAL(x) (__builtin_classify_type(x) == 8)
#define PYSOLATE_TRUNCATE(type, low, high, x) \
    (((x) > (double)(low) - 1 || (x) == (low)) && (x) < (double)(high) + 1 ? (void)0 : npy_set_floatstatus_invalid(), \
     (type)(x))
#define PYSOLATE_NARROW(type, x) \
    ((type)(x) - (type)(x) != 0 && (x) - (x) == 0 ? npy_set_floatstatus_overflow() : \
     (type)(x) == 0 && (x) != 0 ? npy_set_floatstatus_underflow() : (void)0, (type)(x))
#define PYSOLATE_CAST(type, low, high, x) \
    (!PYSOLATE_IS_REAL(x) ? (type)(x) : \
     PYSOLATE_IS_REAL((type)0) ? (sizeof(type) < sizeof(x) ? PYSOLATE_NARROW(type, x) : (type)(x)) : \
     sizeof(type) < sizeof(int) ? (type)PYSOLATE_TRUNCATE(int, INT_MIN, INT_MAX, x) : \
     PYSOLATE_TRUNCATE(type, low, high, x))
