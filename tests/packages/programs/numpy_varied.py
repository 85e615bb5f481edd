# Everyday numpy, whose output must be a desktop's.
import io
import pickle
import warnings

import numpy as np


def is_inexact(value):
    return isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "fc"


def show(*values):
    print(*(repr(np.round(value, 8)) if is_inexact(value) else repr(value) for value in values))


def outcome(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = action()
        except Exception as error:
            result = type(error).__name__
    print(result, [str(warning.message) for warning in caught])


# The default integer.
n = np.arange(100_000)
show(n.sum(), (n * n).sum(), n.cumsum()[-1], n @ n, np.prod(np.arange(1, 20)), np.array([3]) ** 30, np.power(7, 20))
show(np.array([1, 2]).dtype, np.dtype(int), np.dtype("int"), np.int_, np.uint, np.zeros(2, int), np.full(2, 7) << 40)
show(np.ones(9, np.int32).sum() << 40, np.full(3, 2**31, np.uint32).sum(), (n > 5).sum() * 10**9, np.True_ + 1)
show(np.array([2.0**40]).astype(int), np.square(100_000), np.abs(-5), np.array(["12"]).astype(int), np.where(n[:2], 1, 2))
show(np.array([2**63]), np.array([2**70]), np.result_type(1, 2), np.iinfo(int).max, np.indices((2, 2)), np.mgrid[:2, :2])
show(np.array([0, 1], np.int32) + np.array([1]), np.array([1], np.int8) + 1, np.trace(np.eye(2, dtype=np.int8)))

# Default integers as indices and counts.
a, at = np.arange(10, 22).reshape(3, 4), np.array([2, 0, 1])
show(a[at], a[at, at], a.take(at), a.flat[at], np.repeat(at, at), np.choose(at, [7, 8, 9]), np.add.reduceat(n[:5], at))
show(np.bincount(at), np.partition(a[0], at), np.delete(n[:5], at), np.insert(n[:5], at, 9), np.tile(at, at[:1]))
show(np.take_along_axis(a, np.array([[0], [1], [3]]), 1), np.searchsorted([5, 1, 3], 2, sorter=np.array([1, 2, 0])))
show(np.unravel_index(at, (2, 2)), np.ravel_multi_index((at, at), (3, 3)))
b = np.zeros(3, int)
np.put(b, at, [1, 2, 3])
np.add.at(b, at, 10)
b[at] += 1
show(b, np.split(n[:6], np.array([1, 3])), np.roll(b, at[0]), np.pad(b, at[::2]), a.transpose(np.array([1, 0])))
for index in (np.array([2**32]), [2**32 + 1]):
    outcome(lambda: b[index])
    outcome(lambda: b.take(np.array(index)))

# Counts and indices, on which programs do arithmetic.
same = np.zeros(100_000, int)
show(np.bincount(same) ** 2, np.unique(same, return_counts=True)[1] ** 2, np.histogram(same, 1)[0] ** 2)
show(np.count_nonzero(n) ** 2, np.count_nonzero([n], axis=1) ** 2, np.unique_counts(same).counts ** 2)
show(np.nonzero(n)[0][-1:] ** 2, np.where(n > 99_998)[0] ** 2, np.argsort(n)[-1:] ** 2, n.argmax() ** 2, np.argwhere(at))
show(np.unique(at, return_index=True, return_inverse=True), np.isin(at + 2**40, at[:2] + 2**40), np.triu_indices(2))
show(a.argmax(0, out=np.full(4, 2**40)), np.where(at, np.int32(1), np.int32(2)), np.argpartition(at, 1)[1])

# Seeded draws.
np.random.seed(7)
show(np.random.randint(0, 10**6, 3) ** 2, np.random.randint(2**40), np.random.permutation(5), np.random.choice(9, 3))
show(np.random.poisson(1e10, 2), np.random.binomial(10**10, 0.5, 2), np.random.multinomial(9, [0.5, 0.5]))
show(np.random.binomial([10**10, 3], 0.5), np.random.negative_binomial(9, 1e-9), np.random.multinomial(10**10, [0.5, 0.5]))
show(np.random.geometric(0.1, 2), np.random.zipf(2, 2), np.random.hypergeometric(9, 9, 5, 2), np.random.randn(2))
show(np.random.choice(5, 2, replace=False, p=[0.2] * 5), np.random.choice(5, 2, p=[0.2] * 5), np.random.logseries(0.5, 2))
for bits in (np.random.PCG64, np.random.PCG64DXSM, np.random.Philox, np.random.SFC64, np.random.MT19937):
    rng = np.random.Generator(bits(3))
    show(rng.integers(2**62, size=2), rng.normal(size=2), rng.permutation(4), rng.choice(9, 2, replace=False))

# Linear algebra and transforms.
m = np.array([[4.0, 1, 2], [1, 3, 0], [2, 0, 5]])
show(np.linalg.inv(m), np.linalg.det(m), np.linalg.eigvalsh(m), np.linalg.svdvals(m), np.linalg.cholesky(m))
show(np.linalg.lstsq(m, b)[0], np.sort(np.linalg.eigvals(m)), np.linalg.pinv(m), np.abs(np.linalg.qr(m).R))
show(np.linalg.solve(m * 1j, b) + 0, np.einsum("ij,jk", a, a.T), np.linalg.matrix_power([[1, 1], [1, 0]], 80))
for refuse in (np.linalg.inv, np.linalg.cholesky, lambda singular: np.linalg.solve(singular, [1, 2])):
    outcome(lambda: refuse(np.ones((2, 2))))
show(np.fft.fft(b), np.fft.irfft(np.fft.rfft(m)) + 0, np.polyfit([0, 1, 2], [1, 3, 9], 2), np.convolve(b, b))
show(np.polynomial.Polynomial([6, -5, 1]).roots(), np.interp(1.5, [1, 2], [3, 5]), np.corrcoef(m), np.gradient(b))

# Statistics, sets and order.
x = np.sin(np.arange(1000) * 0.37)
show(x.mean(), x.std(), np.median(x), np.percentile(x, [5, 95]), np.nanmax([np.nan, 2]), np.average(b, weights=at))
show(x.argmax(), np.argsort(x)[:3], np.digitize(x[:3], [0, 0.5]), np.lexsort((b, at)))
show(np.unique([3, 1, 3]), np.unique(["b", "a", "b"]), np.isin(at, [0, 9]), np.intersect1d(at, n), np.setdiff1d(b, at))
show(np.ma.masked_less(a, 13).mean(0).tolist(), np.ma.masked_invalid([1, np.nan]).count(), np.cumprod(b * 999))

# Other types.
show(float(np.float16(0.1) * 3), np.float32(1) / 3, float(np.longdouble(1) / 3), np.sqrt(-4 + 0j), np.complex64(1 + 2j) / 3j)
show(np.datetime64("2300-01-31") + np.arange(2), np.busday_count("2024-01-01", "2024-03-01"))
for words in (np.array(["ab", "日本語"]), np.array(["ab", "日本語"], dtype=np.dtypes.StringDType())):
    show(np.strings.str_len(words), np.strings.find(words, "b"), np.strings.count(words, "a"), np.strings.upper(words))
    show(np.strings.multiply(words, at[:2]), np.strings.center(words, 5), np.strings.replace(words, "a", "xy"))
    show(np.strings.slice(words, 1, 2), np.strings.partition(words, np.array("b", words.dtype)), np.strings.zfill(words, 4))
show(np.rec.fromrecords([(1, "a")], names="n,s").n, pickle.loads(pickle.dumps(a)), np.vectorize(lambda v: v << 40)(at))
show(np.loadtxt(io.StringIO("1,9000000000"), delimiter=",", dtype=int), np.genfromtxt(io.StringIO("1 x"), dtype=None))

# Integer faults.
outcome(lambda: np.array([1]) // 0)
outcome(lambda: np.int64(2**62) * 4)
outcome(lambda: np.array([1], np.int8) + 300)
np.testing.assert_allclose(m @ np.linalg.inv(m), np.eye(3), atol=1e-12)
outcome(lambda: np.testing.assert_array_equal(b, at))
