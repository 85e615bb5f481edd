import warnings

import numpy as np

inf, nan = np.inf, np.nan
VALUES = [0.0, 1.0, -1.0, 2.5, 1e30, 1e300, inf, nan]


def fault(work, **state):
    with np.errstate(**(state or {"all": "raise", "under": "ignore"})):
        try:
            work()
        except FloatingPointError as error:
            return str(error)[0]
    return "."


with np.errstate(all="ignore"):
    for kind in (np.float64, np.float32):
        values = np.array(VALUES).astype(kind)
        for name in "sqrt log log10 log1p exp square reciprocal arccos sin cosh negative".split():
            print(name, "".join(fault(lambda: getattr(np, name)(np.full(300, it))) for it in values))
        for name in "add subtract multiply divide power maximum".split():
            print(name, "".join(fault(lambda: getattr(np, name)(np.full(3, a), b)) for a in values[:-1] for b in values[:-1] if (name, b) != ("power", inf)))
        print("scalars", "".join(fault(lambda: (a / b, a * b, a - b)) for a in values for b in values))

big, ones, zeros = np.full(1000, 1e308), np.ones(1000), np.zeros(1000)
for work in [
    lambda: big.sum(),
    lambda: big.cumsum(),
    lambda: big.reshape(10, 100).sum(axis=0),
    lambda: big @ big,
    lambda: np.dot(big, big),
    lambda: np.divide(it := ones.copy(), zeros, out=it),
    lambda: np.divide(ones, zeros, out=zeros.copy(), where=zeros != 0),
    lambda: np.arange(3) / 0,
    lambda: np.int64(1) / np.int64(0),
    lambda: ones // zeros,
    lambda: ones % zeros,
    lambda: (ones + 1j) / 0,
    lambda: big.astype(np.float32),
    lambda: np.array([nan]).astype(int),
    lambda: np.array([inf, nan]).sum(),
    lambda: np.add.at(big.copy(), [0], 1e308),
]:
    print(fault(work), end="")
print("", fault(lambda: np.full(3, 1e-300) * 1e-300, under="raise"), fault(lambda: ones / zeros, divide="ignore"))

with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    print((ones / zeros)[0], np.log(-ones)[0], [str(it.message) for it in caught])
print(np.random.default_rng(1).random(100_000).sum().hex())
