// The routines that LAPACK writes in Fortran 90, which f2c cannot read, and the library's face as a module.
#include <Python.h>

#include <algorithm>
#include <complex>
#include <limits>

namespace {

template <class T> using Real = decltype(std::abs(T()));

template <class T> Real<T> largest_part(T value) { return std::max(std::abs(std::real(value)), std::abs(std::imag(value))); }

template <class T> T conjugate(T value) {
    if constexpr (std::is_class_v<T>) {
        return std::conj(value);
    }
    return value;
}

template <class T> double square(T value) {
    double real = std::real(value), imaginary = std::imag(value);
    return std::is_class_v<T> ? real * real + imaginary * imaginary : real * real;
}

// Whether a sum of squares has lost nothing to underflow, and has room to grow.
template <class T> bool is_moderate(double squares) {
    using Limits = std::numeric_limits<Real<T>>;
    return !(squares < Limits::min() / Limits::epsilon() || squares > Limits::max() * Limits::epsilon());
}

// Adds the vector's squares to `scale * scale * sum`.
template <class T> void add_squares(int n, const T *x, int step, Real<T> &scale, Real<T> &sum) {
    if (sum == 0 || scale == 0) {
        scale = 1, sum = 0;
    }
    x += step < 0 && n > 0 ? (1 - n) * step : 0;
    double total = double(scale) * (double(scale) * sum);
    for (int i = 0; i < n; i++) {
        total += square(x[i * step]);
    }
    Real<T> unit = 1;
    if (!is_moderate<T>(total)) {
        unit = sum == 0 ? 0 : scale;
        for (int i = 0; i < n; i++) {
            unit = std::max(unit, largest_part(x[i * step]));
        }
        unit = unit == 0 || std::isinf(unit) ? 1 : unit;
        total = sum == 0 ? 0 : scale / unit * (scale / unit * sum);
        for (int i = 0; i < n; i++) {
            total += square(x[i * step] / unit);
        }
    }
    scale = unit, sum = total;
}

// Finds the plane rotation that takes (f, g) to (r, 0). Its cosine is never negative.
template <class T> void rotation(T f, T g, Real<T> &cosine, T &sine, T &r) {
    if (g == T(0)) {
        cosine = 1, sine = 0, r = f;
        return;
    }
    Real<T> unit = is_moderate<T>(square(f) + square(g)) ? 1 : std::max(largest_part(f), largest_part(g));
    Real<T> length = std::sqrt(square(f / unit) + square(g / unit));
    T phase = f == T(0) ? T(1) : f / largest_part(f);
    phase /= std::abs(phase);
    cosine = std::abs(f / unit) / length, sine = phase * conjugate(g / unit) / length, r = phase * length * unit;
}

// The BLAS gives r the sign of the larger input, and packs the rotation into `b`.
template <class T> void real_rotation(T &a, T &b, T &cosine, T &sine) {
    bool is_a_larger = std::abs(a) > std::abs(b), is_identity = b == 0;
    rotation(a, b, cosine, sine, a);
    if (!is_a_larger && sine < 0) {
        a = -a, cosine = 0 - cosine, sine = -sine;
    }
    b = is_identity ? 0 : is_a_larger ? sine : cosine != 0 ? 1 / cosine : 1;
}

}  // namespace

#define EXPORTED(result, name) extern "C" [[clang::export_name(#name)]] result name

#define ROUTINES(p, norm, T) \
    EXPORTED(void, p##lassq_)(int *n, T *x, int *step, Real<T> *scale, Real<T> *sum) { add_squares(*n, x, *step, *scale, *sum); } \
    EXPORTED(Real<T>, norm)(int *n, T *x, int *step) { \
        Real<T> scale = 1, sum = 0; \
        add_squares(*n, x, *step, scale, sum); \
        return scale * std::sqrt(sum); \
    } \
    EXPORTED(void, p##lartg_)(T *f, T *g, Real<T> *cosine, T *sine, T *r) { rotation(*f, *g, *cosine, *sine, *r); }

ROUTINES(s, snrm2_, float)
ROUTINES(d, dnrm2_, double)
ROUTINES(c, scnrm2_, std::complex<float>)
ROUTINES(z, dznrm2_, std::complex<double>)

EXPORTED(void, srotg_)(float *a, float *b, float *cosine, float *sine) { real_rotation(*a, *b, *cosine, *sine); }
EXPORTED(void, drotg_)(double *a, double *b, double *cosine, double *sine) { real_rotation(*a, *b, *cosine, *sine); }
EXPORTED(void, crotg_)(std::complex<float> *a, std::complex<float> *b, float *cosine, std::complex<float> *sine) {
    rotation(*a, *b, *cosine, *sine, *a);
}
EXPORTED(void, zrotg_)(std::complex<double> *a, std::complex<double> *b, double *cosine, std::complex<double> *sine) {
    rotation(*a, *b, *cosine, *sine, *a);
}

// The routine then returns, and tells its caller too.
extern "C" void xerbla_(char *name, int *position, int length) {
    dprintf(STDERR_FILENO, "%.*s: argument %d has an illegal value\n", length, name, *position);
}

static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_lapack"};

PyMODINIT_FUNC PyInit__lapack() { return PyModuleDef_Init(&module); }
