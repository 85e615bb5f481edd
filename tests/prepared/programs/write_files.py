"""Writes one file for each thing that numpy can write, and prints what numpy says of each. Usage: FOLDER"""

import itertools
import json
import os
import sys

import numpy as np

os.chdir(sys.argv[1])
rng = np.random.default_rng(1)
files = []


def save(array, version=None, plain=True):
    name = f"{len(files)}.npy"
    with open(name, "wb") as file:
        np.lib.format.write_array(file, array, version=version)
    fortran = bool(np.lib.format.header_data_from_array_1_0(array)["fortran_order"])
    schema = {"dtype": array.dtype.str, "shape": array.shape, "fortran_order": fortran}
    files.append({"name": name, "schema": schema if plain else None, "bytes": array.nbytes})
    return name


def noise(dtype, shape):
    count = int(np.prod(shape))
    return np.frombuffer(rng.bytes(count * dtype.itemsize), dtype, count).reshape(shape)


codes = "?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"]
dtypes = sorted({np.dtype(code).newbyteorder(order).str for code in codes for order in "<>"})
versions = itertools.cycle([(1, 0), (2, 0), (3, 0)])
for dtype in map(np.dtype, dtypes):
    save(noise(dtype, (2, 3, 4)), next(versions))
    save(noise(dtype, (2, 3, 4)).T, next(versions))
for shape in [(), (0,), (1,), (0, 3), (3, 0, 2), (1,) * 64, (700, 500)]:
    for _ in range(3):
        save(noise(np.dtype("<f8"), shape), next(versions))

for array in [
    np.array([{"a": 1}], dtype=object),
    np.array(["a", "日本"]),
    np.array([b"ab"]),
    np.array(["2020-02-29"], dtype="<M8[D]"),
    np.array([(1, 2.5)], dtype=[("n", "<i2"), ("w", ">f4")]),
]:
    save(array, plain=False)
save(np.array([(1,)], dtype=[("番号", "<i2")]), (3, 0), plain=False)

grid = np.arange(6).reshape(2, 3)
with open(save(grid, plain=False), "ab") as file:
    np.save(file, grid)
for size in (0, 4, 9, 60, 128, 150):
    os.truncate(save(grid, plain=False), size)
with open(save(grid, plain=False), "wb") as file:
    np.savez(file, grid=grid)
for old, new in [(b"(2, 3), }  ", b"(2L, 3L), }"), (b"(2, 3), }" + b" " * 10, b"(20000000000, 3), }")]:
    with open(save(grid, plain=False), "r+b") as file:
        data = file.read().replace(old, new)
        file.seek(0)
        file.write(data)
print(json.dumps(files))
