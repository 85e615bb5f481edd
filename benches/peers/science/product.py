import numpy as np

a, b = np.random.default_rng(0).random((2, 1000, 1000))
print(round((a @ b).sum()))
