# Checks that every public module of the standard library imports, but for those listed as absent.
import importlib
import sys
import warnings

warnings.simplefilter("ignore")
for name in sorted(sys.stdlib_module_names - {"antigravity", "this"}):
    if not name.startswith("_"):
        try:
            importlib.import_module(name)
        except ModuleNotFoundError:
            print(name)
