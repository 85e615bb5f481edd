"""The Host starts to read the file as soon as the line with `np.load` is complete."""

import numpy as np

dataset = np.load("/workspace/input.npy", allow_pickle=False)
print(dataset.shape, dataset.dtype, dataset.sum())
