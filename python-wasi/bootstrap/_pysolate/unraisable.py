"""Reports errors in exit functions and finalisers with their source lines, which CPython would seek in a file."""

import sys
import traceback
from typing import Any

from _pysolate.frames import frameless


@frameless
def unraisablehook(unraisable: Any, /) -> None:
    """Handles an exception that Python has no caller to raise to."""
    if sys.stderr is None:
        return
    if unraisable.object is not None:
        try:
            culprit = repr(unraisable.object)
        except Exception:
            culprit = "<object repr() failed>"
        print(f"{unraisable.err_msg or 'Exception ignored in'}: {culprit}", file=sys.stderr)
    elif unraisable.err_msg is not None:
        print(f"{unraisable.err_msg}:", file=sys.stderr)
    traceback.print_exception(unraisable.exc_type, unraisable.exc_value, unraisable.exc_traceback, chain=False)


def install() -> None:
    vars(sys).update(unraisablehook=unraisablehook, __unraisablehook__=unraisablehook)
