# Goes before a program, and prints all that it can learn of a load.
import hashlib, os, sys, traceback
from pathlib import Path
import numpy as np


def show(array):
    if not isinstance(array, np.ndarray):
        return print(type(array))
    for it in (array, array.base):
        flags = " ".join(str(it.flags).split())
        print(type(it), it.dtype.str, it.dtype.isbuiltin, it.shape, it.strides, flags, it.base is None)
    print(hashlib.md5(array.tobytes("A")).hexdigest(), sys.getrefcount(array.base))
    array[...] = 0
