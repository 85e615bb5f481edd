"""Operators that Python does not let an unknown take over."""

from typing import Any

from _pysolate.scout.calls import GUESSING_ERRORS
from _pysolate.scout.unknown import Alias, Blocked, Unknown, holds_unknown, is_unknown, state, truth

CONVERSIONS = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


def negate(value: object) -> Any:
    holds = truth(value)
    return Unknown() if holds is None else not holds


def same(left: object, right: object) -> Any:
    return Unknown() if is_unknown(left) or is_unknown(right) else left is right


def within(item: object, container: Any) -> Any:
    """A container with holes is taken at its word, as the `seen` of a search must be."""
    try:
        return Unknown() if is_unknown(item) else item in container
    except Blocked:
        return Unknown()


def text(*parts: str | tuple[Any, int, Any]) -> Any:
    """An f-string, all of whose fields have been evaluated."""
    pieces = []
    for part in parts:
        if isinstance(part, tuple):
            value, conversion, spec = part
            if holds_unknown(value, spec):
                return Unknown()
            try:
                part = format(CONVERSIONS[conversion](value) if conversion in CONVERSIONS else value, spec)
            except Blocked:
                return Unknown()
        pieces.append(part)
    return "".join(pieces)


def whole(value: Any) -> Any:
    """A sequence that is about to be read by position, which holes would shift."""
    return Alias() if id(value) in state.holed and not isinstance(value, dict) else value


def known(subject: Any) -> Any:
    """The subject of a `match`, whose patterns would fail on an unknown without a word."""
    if holds_unknown(subject):
        raise Blocked
    return subject


def caught() -> tuple[type[BaseException], ...]:
    """What skips a simple statement. An error that follows a guess may be the guess's fault."""
    return (Blocked,) if state.sure or state.trying else (Blocked, *GUESSING_ERRORS)
