// The matrix product, on which most of LAPACK's time is spent, and the part of CBLAS that numpy calls.
#include <algorithm>
#include <complex>

namespace {

// The blocks are sized for the caches, and a tile of the product for the sixteen vector registers.
constexpr int ROWS = 64, DEPTH = 256, COLUMNS = 256, TILE_COLUMNS = 4;
alignas(16) char packed_left[ROWS * DEPTH * sizeof(double)], packed_right[DEPTH * COLUMNS * sizeof(double)];

// Lays out `count` lines of `depth` values, `WIDTH` lines side by side.
template <int WIDTH, class Real> void pack(Real *out, int count, int depth, auto value) {
    for (int first = 0; first < count; first += WIDTH) {
        for (int k = 0; k < depth; k++) {
            for (int line = first; line < first + WIDTH; line++) {
                *out++ = line < count ? value(line, k) : 0;
            }
        }
    }
}

template <class Real>
[[gnu::noinline]] void add_tile(const Real *left, const Real *right, int depth, Real *out, int stride, int rows, int columns) {
    typedef Real Vector [[gnu::vector_size(16)]];
    Vector sums[TILE_COLUMNS][2] = {};
    auto *halves = reinterpret_cast<const Vector *>(left);
#pragma unroll 2
    for (int k = 0; k < depth; k++, halves += 2, right += TILE_COLUMNS) {
        for (int j = 0; j < TILE_COLUMNS; j++) {
            sums[j][0] += halves[0] * right[j];
            sums[j][1] += halves[1] * right[j];
        }
    }
    Real tile[TILE_COLUMNS][2 * sizeof(Vector) / sizeof(Real)];
    __builtin_memcpy(tile, sums, sizeof tile);
    for (int j = 0; j < columns; j++) {
        for (int i = 0; i < rows; i++) {
            out[j * stride + i] += tile[j][i];
        }
    }
}

// Adds the sum over k of `left(i, k) * right(j, k)` to each element of `out`, which is stored by columns.
template <class Real> void add_product(int m, int n, int depth, auto left, auto right, Real *out, int stride) {
    constexpr int TILE_ROWS = 32 / sizeof(Real);
    Real *a = reinterpret_cast<Real *>(packed_left), *b = reinterpret_cast<Real *>(packed_right);
    for (int j0 = 0; j0 < n; j0 += COLUMNS) {
        for (int k0 = 0; k0 < depth; k0 += DEPTH) {
            int columns = std::min(COLUMNS, n - j0), ks = std::min(DEPTH, depth - k0);
            pack<TILE_COLUMNS>(b, columns, ks, [&](int j, int k) { return right(j0 + j, k0 + k); });
            for (int i0 = 0; i0 < m; i0 += ROWS) {
                int rows = std::min(ROWS, m - i0);
                pack<TILE_ROWS>(a, rows, ks, [&](int i, int k) { return left(i0 + i, k0 + k); });
                for (int j = 0; j < columns; j += TILE_COLUMNS) {
                    for (int i = 0; i < rows; i += TILE_ROWS) {
                        add_tile(a + i * ks, b + j * ks, ks, out + (j0 + j) * stride + i0 + i, stride,
                                 std::min(TILE_ROWS, rows - i), std::min(TILE_COLUMNS, columns - j));
                    }
                }
            }
        }
    }
}

// `how` is N, T for the transpose, or C for the conjugate transpose.
template <class T> auto elements(char how, const T *matrix, int stride) {
    how &= ~' ';
    int row = how == 'N' ? 1 : stride, column = how == 'N' ? stride : 1;
    return [=](int i, int j) {
        T value = matrix[i * row + j * column];
        if constexpr (std::is_class_v<T>) {
            return how == 'C' ? std::conj(value) : value;
        }
        return value;
    };
}

template <class T>
void gemm(char how_a, char how_b, int m, int n, int depth, T alpha, const T *a, int lda, const T *b, int ldb, T beta, T *c, int ldc) {
    for (int j = 0; j < n && beta != T(1); j++) {
        std::for_each_n(c + j * ldc, m, [&](T &value) { value = beta == T(0) ? T(0) : value * beta; });
    }
    if (alpha == T(0)) {
        return;
    }
    auto left = elements(how_a, a, lda), unscaled = elements(how_b, b, ldb);
    auto right = [&](int j, int k) { return alpha == T(1) ? unscaled(k, j) : alpha * unscaled(k, j); };
    if constexpr (std::is_class_v<T>) {
        // A complex factor acts on the two parts of another as a real matrix of two by two.
        auto real_left = [&](int i, int k) {
            T value = left(i / 2, k / 2);
            return i % 2 == k % 2 ? value.real() : i % 2 ? value.imag() : -value.imag();
        };
        auto real_right = [&](int j, int k) { return k % 2 ? right(j, k / 2).imag() : right(j, k / 2).real(); };
        add_product(2 * m, n, 2 * depth, real_left, real_right, reinterpret_cast<T::value_type *>(c), 2 * ldc);
    } else {
        add_product(m, n, depth, left, right, c, ldc);
    }
}

// CBLAS's constants.
constexpr int BY_ROWS = 101, AS_IT_IS = 111, UPPER = 121;

char letter(int how) { return "NTC"[how - AS_IT_IS]; }

// numpy mirrors the triangle that it asked for, so this may also write to the other one.
template <class T> void syrk(int order, int triangle, int how, int n, int k, T alpha, const T *a, int lda, T beta, T *c, int ldc) {
    bool is_plain = (how == AS_IT_IS) != (order == BY_ROWS), is_upper = (triangle == UPPER) != (order == BY_ROWS);
    int step = is_plain ? 1 : lda;
    for (int j = 0; j < n; j += ROWS) {
        int columns = std::min(ROWS, n - j), top = is_upper ? 0 : j, bottom = is_upper ? j + columns : n;
        gemm("TN"[is_plain], "NT"[is_plain], bottom - top, columns, k, alpha, a + top * step, lda, a + j * step, lda, beta,
             c + j * ldc + top, ldc);
    }
}

template <class T> T scalar(T value) { return value; }

template <class T> T scalar(const T *value) { return *value; }

}  // namespace

#define CBLAS(name) [[clang::export_name("cblas_" #name)]] auto cblas_##name

// CBLAS passes a real scalar by value, and a complex one by address.
#define ROUTINES(p, T, Scalar) \
    extern "C" void p##gemm_(char *how_a, char *how_b, int *m, int *n, int *k, T *alpha, T *a, int *lda, T *b, int *ldb, \
                             T *beta, T *c, int *ldc, int, int) { \
        gemm(*how_a, *how_b, *m, *n, *k, *alpha, a, *lda, b, *ldb, *beta, c, *ldc); \
    } \
    CBLAS(p##gemm)(int order, int how_a, int how_b, int m, int n, int k, Scalar alpha, T *a, int lda, T *b, int ldb, \
                   Scalar beta, T *c, int ldc) { \
        if (order == BY_ROWS) { \
            std::swap(how_a, how_b), std::swap(m, n), std::swap(a, b), std::swap(lda, ldb); \
        } \
        gemm(letter(how_a), letter(how_b), m, n, k, scalar(alpha), a, lda, b, ldb, scalar(beta), c, ldc); \
    } \
    CBLAS(p##syrk)(int order, int triangle, int how, int n, int k, Scalar alpha, T *a, int lda, Scalar beta, T *c, int ldc) { \
        syrk(order, triangle, how, n, k, scalar(alpha), a, lda, scalar(beta), c, ldc); \
    } \
    extern "C" void p##gemv_(char *, int *, int *, T *, T *, int *, T *, int *, T *, T *, int *, int); \
    CBLAS(p##gemv)(int order, int how, int m, int n, Scalar alpha, T *a, int lda, T *x, int incx, Scalar beta, T *y, int incy) { \
        char action = order == BY_ROWS ? "TN"[how != AS_IT_IS] : letter(how); \
        T factors[] = {scalar(alpha), scalar(beta)}; \
        p##gemv_(&action, order == BY_ROWS ? &n : &m, order == BY_ROWS ? &m : &n, factors, a, &lda, x, &incx, factors + 1, y, &incy, 1); \
    } \
    extern "C" void p##axpy_(int *, T *, T *, int *, T *, int *); \
    CBLAS(p##axpy)(int n, Scalar alpha, T *x, int incx, T *y, int incy) { \
        T factor = scalar(alpha); \
        p##axpy_(&n, &factor, x, &incx, y, &incy); \
    }
#define REAL_DOT(name, T) \
    extern "C" T name##_(int *, T *, int *, T *, int *); \
    CBLAS(name)(int n, T *x, int incx, T *y, int incy) { return name##_(&n, x, &incx, y, &incy); }
#define COMPLEX_DOT(name) \
    extern "C" void name##_(void *, int *, void *, int *, void *, int *); \
    CBLAS(name##_sub)(int n, void *x, int incx, void *y, int incy, void *out) { name##_(out, &n, x, &incx, y, &incy); }

ROUTINES(s, float, float)
ROUTINES(d, double, double)
ROUTINES(c, std::complex<float>, const std::complex<float> *)
ROUTINES(z, std::complex<double>, const std::complex<double> *)
REAL_DOT(sdot, float)
REAL_DOT(ddot, double)
COMPLEX_DOT(cdotc)
COMPLEX_DOT(cdotu)
COMPLEX_DOT(zdotc)
COMPLEX_DOT(zdotu)
