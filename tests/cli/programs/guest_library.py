# Checks that every public module of the standard library imports, but for those listed as absent.
# Whether there are bz2 and lzma depends on what is set up.
import importlib
import sys
import warnings

warnings.simplefilter("ignore")
for name in sorted(sys.stdlib_module_names - {"antigravity", "bz2", "lzma", "this"}):
    if not name.startswith("_"):
        try:
            importlib.import_module(name)
        except ModuleNotFoundError:
            print(name)
