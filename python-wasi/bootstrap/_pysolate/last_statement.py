"""Tells from the text alone whether a program ends with an expression, which is much quicker than making its tree."""

import re

from _pysolate.text import has_any

# These could see that the last expression is compiled apart, or change what the source's lines are.
_UNUSUAL = (b"trace", b"rofile", b"monitoring", b"pdb", b"_getframe", b"inspect", b"coding", b"\r", b"\f", b"\\\n")
_STATEMENT = re.compile(
    rb"(?:if|elif|else|for|while|try|except|finally|with|def|class|import|from|del|raise|assert|pass)(?![\w\x80-\xff])"
    rb"|[A-Za-z_][\w., ]*(?:\[[^][\n]*\] *)?[-+*/|&]?=(?!=)"
)
_TEXT = re.compile(rb"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|#.*""")


def start(source: bytes) -> int | None:
    """Where the last line begins that is not indented, blank, a comment or a closing bracket."""
    if has_any(source, *_UNUSUAL):
        return None
    at = len(source)
    while at > 0:
        at = source.rfind(b"\n", 0, at - 1) + 1
        if source[at] not in b" \t\n#)]}":
            return at
    return None


def has_no_value(tail: bytes) -> bool:
    """Whether the source from there on is surely a statement of another kind, and not the end of a longer one."""
    if not (found := _STATEMENT.match(tail)) or has_any(found[0], b"lambda") or has_any(tail, b'"""', b"'''"):
        return False
    code = _TEXT.sub(b"", tail)
    return not has_any(code, b";") and sum(map(code.count, b"([{")) == sum(map(code.count, b")]}"))
