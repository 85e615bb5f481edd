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
    source = setup.add_mutually_exclusive_group()
    source.add_argument("package", nargs="?", help="also build a guest with numpy or pandas. This takes minutes, once")
    source.add_argument("--import", dest="file", help="take a guest from a file that --export wrote")
    setup.add_argument("--export", metavar="FILE", help="then write that guest to a file, for other machines")
    arguments = parser.parse_args()
    if arguments.export and not arguments.package:
        setup.error("--export needs a package; name numpy or pandas")

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ.setdefault("PYSOLATE_PYTHON", _python_with_pip())
    try:
        process = _native.Process()
        if arguments.file:
            print(f"Programs can import {process.import_guest(arguments.file)}.")
        elif arguments.package:
            process.set_up(arguments.package, arguments.export)
            print(f"Programs can import {arguments.package}.")
    except Error as error:
        sys.exit(str(error))


def _python_with_pip() -> str:
    from importlib.util import find_spec

    return sys.executable if find_spec("pip") else "python3"


if __name__ == "__main__":
    main()
