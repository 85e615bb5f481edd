/* What the C that f2c writes needs, in place of its library. */
#pragma once

typedef int integer, logical, ftnlen;
typedef float real;
typedef double doublereal;
typedef char *address;
typedef struct { real r, i; } complex;
typedef struct { doublereal r, i; } doublecomplex;
typedef logical (*L_fp)();

#define VOID void
#define TRUE_ 1
#define FALSE_ 0
#define abs(x) _Generic(x, integer: __builtin_abs, real: __builtin_fabsf, doublereal: __builtin_fabs)(x)
#define dabs abs
#define min(a, b) ((a) <= (b) ? (a) : (b))
#define max(a, b) ((a) >= (b) ? (a) : (b))
#define dmin min
#define dmax max

#define POWER(name, result, type) \
    static inline result name(type *base, integer *exponent) { return __builtin_pow(*base, *exponent); }
POWER(pow_ii, integer, integer)
POWER(pow_ri, double, real)
POWER(pow_di, double, doublereal)
static inline double pow_dd(doublereal *base, doublereal *exponent) { return __builtin_pow(*base, *exponent); }
static inline integer i_nint(real *x) { return __builtin_round(*x); }
static inline integer i_dnnt(doublereal *x) { return __builtin_round(*x); }

#define INTRINSICS(r, c, real_type, type) \
    static inline double r##_sign(real_type *x, real_type *sign) { return __builtin_copysign(*x, *sign); } \
    static inline double r##_lg10(real_type *x) { return __builtin_log10(*x); } \
    static inline double r##_imag(type *z) { return z->i; } \
    static inline void r##_cnjg(type *out, type *z) { *out = (type){PARTS(z)[0], -PARTS(z)[1]}; } \
    static inline double c##_abs(type *z) { return __builtin_hypot(PARTS(z)[0], PARTS(z)[1]); } \
    static inline void c##_div(type *out, type *a, type *b) { GIVE(type, VALUE(a) / VALUE(b)); } \
    static inline void c##_exp(type *out, type *z) { GIVE(type, __builtin_cexp(VALUE(z))); } \
    static inline void c##_sqrt(type *out, type *z) { GIVE(type, __builtin_csqrt(VALUE(z))); } \
    static inline void pow_##c##i(type *out, type *z, integer *exponent) { GIVE(type, raised(VALUE(z), *exponent)); }
#define PARTS(z) (&(z)->r)
#define VALUE(z) __builtin_complex((double)PARTS(z)[0], (double)PARTS(z)[1])
#define GIVE(type, result) double _Complex value = result; *out = (type){__real__ value, __imag__ value}

static inline double _Complex raised(double _Complex base, integer exponent) {
    double _Complex result = 1;
    for (unsigned left = abs(exponent); left != 0; left >>= 1, base *= base) {
        result *= left & 1 ? base : 1;
    }
    return exponent < 0 ? 1 / result : result;
}

INTRINSICS(r, c, real, complex)
INTRINSICS(d, z, doublereal, doublecomplex)

/* A Fortran string behaves as though spaces followed it. */
static inline char padded(const char *text, ftnlen length, ftnlen at) { return at < length ? text[at] : ' '; }

static inline integer i_len(char *text, ftnlen length) { return length; }

static inline integer s_cmp(char *a, char *b, ftnlen a_length, ftnlen b_length) {
    integer order = 0;
    for (ftnlen at = 0; order == 0 && at < max(a_length, b_length); at++) {
        order = padded(a, a_length, at) - padded(b, b_length, at);
    }
    return order;
}

static inline void s_copy(char *out, char *text, ftnlen out_length, ftnlen length) {
    for (ftnlen at = 0; at < out_length; at++) {
        out[at] = padded(text, length, at);
    }
}

static inline void s_cat(char *out, char **parts, integer *lengths, integer *count, ftnlen out_length) {
    for (integer part = 0, at = 0; part < *count; at += lengths[part++]) {
        s_copy(out + at, parts[part], out_length - at, lengths[part]);
    }
}
