"""Compiles a package's modules in a guest, so that no run has to. `inputs` is the folder that runs will see."""

import pathlib
import py_compile
import warnings

warnings.simplefilter("ignore")
for file in filter(pathlib.Path.is_file, sorted(pathlib.Path("/package").rglob("*.py"))):
    name = f"{globals()['inputs']}/{file.relative_to('/package')}"
    # A file that does not compile says so when it is imported.
    py_compile.compile(str(file), dfile=name, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH, quiet=2)
