"""Searches of a program's source that are quick enough for every run."""


def has_any(source: bytes, *parts: bytes) -> bool:
    """`part in source` first tries the part as an integer, and formats a `TypeError` for each."""
    return max(map(source.find, parts)) >= 0
