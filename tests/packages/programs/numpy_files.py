# Arrays to and from paths and open files, in the working directory.
import pathlib

import numpy as np

a = np.arange(300_000).reshape(3, -1)
np.save("a.npy", a)
np.save(pathlib.Path("f.npy"), a.T.astype(">f4"))
np.savez("z.npz", a=a, b=[1.5])
np.savez_compressed("c.npz", a=a)
np.savetxt("t.csv", a[:, :3], delimiter=",", fmt="%d")
a.tofile("raw")
a[0, :4].tofile("text", sep=" ")
print(np.load("a.npy").sum(), np.load("f.npy")[5], np.load("z.npz")["b"], np.load("c.npz")["a"].shape)
print(np.loadtxt("t.csv", delimiter=","), np.genfromtxt("t.csv", delimiter=",", dtype=int))
print(np.fromfile("raw", int, count=2, offset=80), np.fromfile("raw", int).size, np.fromfile("text", sep=" "))

with open("several", "wb") as file:
    file.write(b"head")
    np.save(file, [1, 2])
    np.save(file, [3.0])
    file.write(b"tail")
with open("several", "ab") as file:
    np.array([7, 8], np.uint8).tofile(file)
with open("several", "rb") as file:
    print(file.read(4), np.load(file), np.load(file), file.read())

# More than a run may have open at once.
print(sum(np.load("f.npy").size if turn == 0 else np.fromfile("text", sep=" ").size for turn in range(1500)))
pathlib.Path("short.npy").write_bytes(pathlib.Path("a.npy").read_bytes()[:-1])
for path in ("short.npy", "missing.npy"):
    try:
        np.load(path)
    except (ValueError, OSError) as error:
        print(type(error).__name__)
