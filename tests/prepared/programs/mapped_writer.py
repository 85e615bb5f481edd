"""Keeps a file mapped, and adds one to its first item for each line of input. Usage: FILE"""

import sys

import numpy as np

array = np.load(sys.argv[1], mmap_mode="r+")
for _ in sys.stdin:
    array[0] += 1
    print(flush=True)
