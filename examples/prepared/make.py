"""Writes the 8 MiB array that analyse.py loads."""

import numpy as np

np.save("input.npy", np.arange(1024 * 1024, dtype="<i8").reshape(1024, 1024))
