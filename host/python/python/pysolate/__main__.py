"""`python -m pysolate setup`: the one command that a user of the package needs."""

import argparse
import os
import signal
import sys


def main() -> None:
    if not __package__:
        # Run by its path, so that it is the caller's copy of the package whatever the working directory holds.
        sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    from pysolate import Error, _native

    parser = argparse.ArgumentParser(prog="python -m pysolate")
    setup = parser.add_subparsers(dest="command", required=True).add_parser("setup", help="build and cache the guest")
    setup.add_argument("packages", nargs="*", help="also set up science, numpy, scipy or their like, or a pure package")
    setup.add_argument("-r", "--requirement", action="append", default=[], metavar="FILE", help="and those in a file")
    setup.add_argument("--remove", action="append", default=[], metavar="NAME", help="take a pure-Python package away")
    setup.add_argument("--import", dest="file", help="take a guest from a file that --export wrote")
    setup.add_argument("--export", metavar="FILE", help="then write the compiled packages' guest to a file")
    arguments = parser.parse_args()
    wanted = (arguments.packages, arguments.requirement, arguments.remove, arguments.export)
    if arguments.file and any(wanted):
        setup.error("--import takes nothing else; run it by itself")

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ.setdefault("PYSOLATE_PYTHON", _python_with_pip())
    try:
        process = _native.Process()
        if arguments.file:
            print(f"Programs can import {process.import_guest(arguments.file)}.")
        else:
            print(process.set_up(*wanted), end="")
    except Error as error:
        sys.exit(str(error))


def _python_with_pip() -> str:
    from importlib.util import find_spec

    return sys.executable if find_spec("pip") else "python3"


if __name__ == "__main__":
    main()
