"""Prints what numpy finds in each file. Usage: FILE..."""

import json
import sys

import numpy as np

found = []
for name in sys.argv[1:]:
    with open(name, "rb") as file:
        shape, fortran, dtype = np.lib._format_impl._read_array_header(file, np.lib.format.read_magic(file))
        offset = file.tell()
    assert np.load(name).shape == shape
    found.append([{"dtype": dtype.str, "shape": shape, "fortran_order": fortran}, offset])
print(json.dumps(found))
