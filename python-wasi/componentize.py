"""Runs componentize-py's command line from a folder that pip installed it into.

Usage: componentize.py FOLDER ARGUMENTS...
"""

import importlib
import sys

if __name__ == "__main__":
    sys.path.insert(0, sys.argv.pop(1))
    importlib.import_module("componentize_py").script()
