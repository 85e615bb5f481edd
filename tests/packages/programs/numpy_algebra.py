"""Products are checked against einsum, which uses no BLAS, at sizes around each of the blocks' edges."""
import itertools

import numpy as np

random = np.random.default_rng(1)


def draw(kind, *shape):
    values = random.normal(size=shape) + (1j * random.normal(size=shape) if np.dtype(kind).kind == "c" else 0)
    return values.astype(kind)


def close(got, wanted):
    return got.shape == wanted.shape and np.abs(got - wanted).max(initial=0) <= 3000 * np.finfo(got.dtype).eps * (1 + np.abs(wanted).max(initial=0))


for kind in "fdFD":
    wrong = []
    for m, k, n in [(1, 1, 1), (2, 0, 3), (1, 7, 5), (5, 7, 1), (3, 1, 9), (33, 129, 6), (67, 259, 9), (9, 5, 261)]:
        for first, second in itertools.product("CF", repeat=2):
            a, b = (np.array(draw(kind, *shape), order=order) for shape, order in [((m, k), first), ((k, n), second)])
            pairs = {
                "matmul": (a @ b, np.einsum("ik,kj", a, b)),
                "dot": (a.dot(b), np.einsum("ik,kj", a, b)),
                "strided": (a[::2, 1:] @ b[1:, ::-1], np.einsum("ik,kj", a[::2, 1:], b[1:, ::-1])),
                "gram": (a.T @ a, np.einsum("ki,kj", a, a)),
                "outer gram": (a.dot(a.T), np.einsum("ik,jk", a, a)),
                "vector": (a @ b[:, 0], np.einsum("ik,k", a, b[:, 0])),
                "row": (np.vecmat(a[0], b), np.einsum("k,kj", a[0].conj(), b)),
                "inner": (np.vdot(a[0], b[:, 0]), np.einsum("k,k", a[0].conj(), b[:, 0])),
            }
            wrong += [(name, m, k, n, first, second) for name, pair in pairs.items() if not close(*pair)]
    print(kind, "wrong products:", wrong)

    for n in (1, 5, 140):
        a = draw(kind, n, n) + np.eye(n, dtype=kind) * 30
        hermitian, identity = a @ a.conj().T, np.eye(n, dtype=kind)
        (u, s, vh), (q, r), lower = np.linalg.svd(a), np.linalg.qr(a), np.linalg.cholesky(hermitian)
        (values, vectors), (real_values, real_vectors) = np.linalg.eig(a), np.linalg.eigh(hermitian)
        checks = [
            (u * s @ vh, a),
            (q @ r, a),
            (lower @ lower.conj().T, hermitian),
            (a @ vectors, vectors * values),
            (hermitian @ real_vectors, real_vectors * real_values),
            (a @ np.linalg.inv(a), identity),
            (np.linalg.lstsq(a, a)[0], identity),
        ]
        print(kind, n, [bool(close(*pair)) for pair in checks])

np.set_printoptions(precision=8, suppress=True)
a = np.array([[2.0, -1, 0.5], [4, 1, -3], [-7, 2, 1], [1, 1, 6]])
print(*np.linalg.svd(a, full_matrices=False), *np.linalg.qr(a), *np.linalg.eigh(a.T @ a), *np.linalg.eig(a[:3]), sep="\n")
for scale in (1e-300, 1e-160, 1e160, 1e300):
    print(np.linalg.svdvals(a * scale) / scale, np.linalg.qr(a * scale)[1][0] / scale, np.linalg.qr(a * scale * 1j)[1][0].real / scale)
print(np.array([[np.nan, 1], [0, 1]]) @ np.array([[0.0, 1], [1, 1]]))
for attempt in (lambda: np.linalg.inv(np.ones((2, 2))), lambda: np.linalg.cholesky(-np.eye(2)), lambda: np.linalg.svd([[np.nan]])):
    try:
        attempt()
    except np.linalg.LinAlgError as error:
        print(error)
