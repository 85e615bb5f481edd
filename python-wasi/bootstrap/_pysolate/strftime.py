"""`time.strftime` as on Linux. This libc gives an empty string for a whole format if one directive is unknown to it."""

import calendar
import re
import time
from typing import Any

from _pysolate.frames import frameless

_libc = time.strftime
_KNOWN = "aAbBcCdDeFgGhHIjmMnprRStTuUVwWxXyYzZ%"
_ALIASES = {"k": "_H", "l": "_I"}
_is_plain = re.compile(f"(?:[^%]|%[{_KNOWN}])*+").fullmatch
_DIRECTIVE = re.compile(r"%([-_0^#]*)[EO]?(.?)", re.DOTALL)


def _expand(directive: re.Match[str], moment: Any) -> str:
    flags, letter = directive.groups()
    if letter in _ALIASES:
        flags, letter = _ALIASES[letter][0] + flags, _ALIASES[letter][1]
    if letter == "P":
        return _libc("%p", moment).lower()
    if letter == "s":
        # This checks the tuple. Local time is UTC.
        _libc("", moment)
        return str(calendar.timegm(moment))
    if not letter or letter not in _KNOWN:
        return directive[0]
    padding = flags.replace("^", "").replace("#", "")[-1:]
    text = _libc(f"%{padding}{letter}", moment)
    if "#" in flags and letter in "pZ":
        return text.lower()
    return text.upper() if "^" in flags or "#" in flags else text


@frameless
def strftime(format: str, /, *moment: Any) -> str:
    """Converts a time tuple, or the local time, to a string according to a format."""
    if not isinstance(format, str) or len(moment) > 1 or _is_plain(format):
        return _libc(format, *moment)
    when = moment[0] if moment else time.localtime()
    return _DIRECTIVE.sub(lambda directive: _expand(directive, when), format)


def install() -> None:
    vars(time)["strftime"] = strftime
