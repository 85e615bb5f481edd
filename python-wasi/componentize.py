"""Runs componentize-py's command line from a folder that pip installed it into.

Usage: componentize.py FOLDER ARGUMENTS...
"""

import importlib
import os
import sys
import tempfile

if __name__ == "__main__":
    sys.path.insert(0, sys.argv.pop(1))
    with tempfile.TemporaryDirectory() as empty:
        # Otherwise the guest could import whatever this machine's Python has installed.
        os.makedirs(f"{empty}/lib/site-packages")
        os.environ["VIRTUAL_ENV"] = empty
        importlib.import_module("componentize_py").script()
