"""Copies a program's values into plain data, which is all that crosses to the Host."""

import datetime
import decimal
import enum
import sys
import uuid
from typing import Any

# The Host refuses anything deeper.
MAX_DEPTH = 200
SCALARS = frozenset({str, int, float, bool, bytes, type(None)})
CONTAINERS = (list, tuple, dict, set, frozenset)


class Copier:
    """Subclasses say what becomes of a part that has no plain form."""

    def __init__(self) -> None:
        self.within: set[int] = set()

    def unknown(self, value: Any) -> Any:
        raise NotImplementedError

    def too_deep(self, value: Any) -> Any:
        raise NotImplementedError

    def other_key(self, key: Any, taken: dict[Any, Any]) -> Any:
        """A key for one that is a container, or whose plain form is among those `taken`."""
        raise NotImplementedError

    def decimal(self, value: decimal.Decimal) -> Any:
        return str(value)

    def copy(self, value: Any) -> Any:
        if type(value) in SCALARS:
            return value
        if not isinstance(value, CONTAINERS):
            return self._leaf(value)
        if len(self.within) == MAX_DEPTH or id(value) in self.within:
            return self.too_deep(value)
        self.within.add(id(value))
        try:
            if isinstance(value, dict):
                return self._dict(value)
            if type(value) is list and SCALARS.issuperset(map(type, value)):
                return value
            items = [self.copy(item) for item in value]
            return _in_order(items) if isinstance(value, (set, frozenset)) else items
        finally:
            self.within.discard(id(value))

    def _dict(self, value: dict[Any, Any]) -> dict[Any, Any]:
        if SCALARS.issuperset(map(type, value)):
            if type(value) is dict and SCALARS.issuperset(map(type, value.values())):
                return value
            return {key: self.copy(item) for key, item in value.items()}
        # A key that is plain already keeps its name, whatever comes before it.
        taken = dict.fromkeys(key for key in value if type(key) in SCALARS)
        copied = {}
        for key, item in value.items():
            if type(key) not in SCALARS:
                plain = key if isinstance(key, CONTAINERS) else self.copy(key)
                key = plain if type(plain) in SCALARS and plain not in taken else self.other_key(key, taken)
                taken[key] = None
            copied[key] = self.copy(item)
        return copied

    def _leaf(self, value: Any) -> Any:
        if isinstance(value, enum.Enum):
            return self.copy(value.value)
        if isinstance(value, str):
            return str.__str__(value)
        if isinstance(value, int):
            return int.__index__(value)
        if isinstance(value, float):
            return float.__float__(value)
        if isinstance(value, (bytes, bytearray, memoryview)):
            return memoryview(value).tobytes()
        if isinstance(value, (datetime.date, datetime.time)):
            return str.__str__(value.isoformat())
        if isinstance(value, datetime.timedelta):
            return _duration(value)
        if isinstance(value, decimal.Decimal):
            return self.decimal(value)
        if isinstance(value, uuid.UUID):
            return str(value)
        if isinstance(value, getattr(sys.modules.get("numpy"), "generic", ())):
            scalar: Any = value
            if scalar.dtype.kind in "biu":
                return scalar.item()
            if scalar.dtype.kind in "fM":
                return float(scalar) if scalar.dtype.kind == "f" else str(scalar)
        return self.unknown(value)


def _in_order(items: list[Any]) -> list[Any]:
    try:
        return sorted(items)
    except TypeError:
        return items


def _duration(time: datetime.timedelta) -> str:
    """As ISO 8601 writes it."""
    size = abs(time)
    seconds = f"{size.seconds}.{size.microseconds:06}".rstrip("0").removesuffix(".")
    return f"{'-' * (time.days < 0)}P{size.days}DT{seconds}S"


class Arguments(Copier):
    """Refuses what a tool could only misread."""

    def __init__(self, tool: Any, decimals_as_numbers: bool = False) -> None:
        super().__init__()
        self.tool = tool
        self.decimals_as_numbers = decimals_as_numbers
        self.has_decimals = False

    def unknown(self, value: Any) -> Any:
        raise TypeError(
            f"{self.tool.__name__}() cannot take a value of type '{type(value).__name__}';"
            " convert it to a str, int, float, bool, None, bytes, list or dict"
        )

    def too_deep(self, value: Any) -> Any:
        raise ValueError(
            f"{self.tool.__name__}() got an argument that holds itself, or is nested more than {MAX_DEPTH} levels deep;"
            " flatten it"
        )

    def other_key(self, key: Any, taken: dict[Any, Any]) -> Any:
        if isinstance(key, CONTAINERS):
            problem = f"a {type(key).__name__} as a key; convert the key to a str"
        else:
            problem = f"the key {key!r}, which would be sent as another of its keys; give them different names"
        raise TypeError(f"{self.tool.__name__}() cannot take a dict with {problem}")

    def decimal(self, value: decimal.Decimal) -> Any:
        self.has_decimals = True
        if self.decimals_as_numbers and value.is_finite() and decimal.Decimal(repr(number := float(value))) == value:
            return int(value) if number.is_integer() else number
        return str(value)


class Result(Copier):
    """Gives a part that has no plain form as its `repr`."""

    def unknown(self, value: Any) -> str:
        try:
            return str.__str__(repr(value))
        except BaseException:
            return object.__repr__(value)

    too_deep = unknown

    def other_key(self, key: Any, taken: dict[Any, Any]) -> Any:
        name = self.unknown(key)
        while name in taken:
            name = f"{name} ({len(taken)})"
        return name
