"""Reads annotations: as the JSON Schema that checks arguments and writes stubs, and as the types that a tool expects.

Invariant: an argument reaches the function with the type that its annotation names, or the tool is refused.
"""

import collections.abc as abc
import enum
import inspect
import sys
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, ForwardRef, Literal, NamedTuple, get_args, get_origin

Schema = dict[str, Any]
Revive = Callable[[Any], Any]

SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", bytes: "bytes", type(None): "null"}
LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Collection)
SETS = {set: set, frozenset: frozenset, abc.Set: set, abc.MutableSet: set}
DICTS = (dict, abc.Mapping, abc.MutableMapping)
MAX_DEPTH = 32


class NotPlain(Exception):
    """No plain value has this type."""


class Shape(NamedTuple):
    schema: Schema
    #: Turns plain data into the annotated type. Data of any other shape passes through it unchanged.
    revive: Revive


def same(value: Any) -> Any:
    return value


def _named(annotation: object) -> str:
    """The name of a construct that is in `typing` or in `typing_extensions`, depending on Python's version."""
    return getattr(annotation, "_name", None) or ""


def _evaluate(annotation: Any, scope: dict[str, Any]) -> Any:
    if isinstance(annotation, ForwardRef):
        annotation = annotation.__forward_arg__
    try:
        return eval(annotation, scope, _Names(scope)) if isinstance(annotation, str) else annotation
    except Exception:
        return Any


class _Names(dict[str, Any]):
    """A name that exists only for a type checker, or only inside a function, stands for anything."""

    def __init__(self, scope: dict[str, Any]) -> None:
        self.scope = scope

    def __missing__(self, name: str) -> Any:
        for names in (self.scope, vars(sys.modules["builtins"]), vars(typing)):
            if name in names:
                return names[name]
        return Any


class Reader:
    """Reads the annotations that share one schema. Unless `strict`, a type that cannot cross stands for anything."""

    def __init__(self, strict: bool) -> None:
        self.strict = strict
        self.definitions: dict[str, Schema] = {}
        self.known: dict[Any, Shape] = {}

    def read(self, annotation: Any, scope: dict[str, Any], depth: int = 0) -> Shape:
        def part(inner: Any) -> Shape:
            return self.read(inner, scope, depth + 1)

        if isinstance(annotation, str | ForwardRef) and depth < MAX_DEPTH:
            return self._once((annotation, id(scope)), lambda: part(_evaluate(annotation, scope)))
        annotation = type(None) if annotation is None else annotation
        origin, args = get_origin(annotation) or annotation, get_args(annotation)
        if depth >= MAX_DEPTH or origin in (Any, object, inspect.Parameter.empty) or type(origin) is typing.TypeVar:
            return Shape({}, same)
        if origin is Annotated:
            schema, revive = part(args[0])
            notes = [{"description": note} for note in args[1:] if isinstance(note, str)]
            return Shape({**schema, **notes[0]} if notes else schema, revive)
        if _named(origin) in ("Required", "NotRequired", "ReadOnly", "Final"):
            return part(args[0])
        if hasattr(origin, "__supertype__"):
            return part(origin.__supertype__)
        if type(origin).__name__ == "TypeAliasType":
            return self._once(origin, lambda: part(origin.__value__))
        if origin is Literal or _named(origin) == "Literal":
            return _choice(args)
        if origin in (typing.Union, types.UnionType):
            return _union([part(member) for member in args])
        if isinstance(origin, type):
            if origin in SCALARS:
                return Shape({"type": SCALARS[origin]}, _whole if origin is int else same)
            if issubclass(origin, enum.Enum):
                return _choice(tuple(origin))
            if issubclass(origin, dict) and hasattr(origin, "__required_keys__"):
                return self._record(origin, depth)
            if origin is tuple and args and args[-1] is not ...:
                return _fixed([part(item) for item in args if item != ()])
            if origin is tuple or origin in LISTS or origin in SETS:
                return _many(part(args[0] if args else Any), tuple if origin is tuple else SETS.get(origin, list))
            if origin in DICTS:
                return _mapping(part(args[1] if len(args) == 2 else Any))
        if self.strict:
            raise NotPlain(getattr(origin, "__name__", repr(origin)))
        return Shape({}, same)

    def _once(self, key: object, read: Callable[[], Shape]) -> Shape:
        """Within itself, a recursive alias stands for anything."""
        if key not in self.known:
            self.known[key] = Shape({}, same)
            self.known[key] = read()
        return self.known[key]

    def _record(self, kind: Any, depth: int) -> Shape:
        if kind in self.known:
            return self.known[kind]
        name = kind.__name__ + (str(len(self.definitions)) if kind.__name__ in self.definitions else "")
        fields: dict[str, Shape] = {}

        def revive(value: Any) -> Any:
            if not isinstance(value, dict):
                return value
            return {key: fields[key].revive(item) if key in fields else item for key, item in value.items()}

        self.known[kind] = Shape({"$ref": f"#/$defs/{name}"}, revive)
        self.definitions[name] = {}
        scope, required = {**getattr(sys.modules.get(kind.__module__), "__dict__", {}), kind.__name__: kind}, []
        for key, annotation in kind.__annotations__.items():
            # In a string, `Required` and `NotRequired` escape the class's own count.
            annotation = _evaluate(annotation, scope)
            marker = _named(get_origin(annotation))
            if marker == "Required" or (key in kind.__required_keys__ and marker != "NotRequired"):
                required.append(key)
            fields[key] = self.read(annotation, scope, depth + 1)
        properties = {key: field.schema for key, field in fields.items()}
        self.definitions[name] = {"type": "object", "properties": properties, "required": required}
        return self.known[kind]


def _whole(value: Any) -> Any:
    """A schema takes 2.0 for an integer."""
    return int(value) if type(value) is float and value.is_integer() else value


def _choice(options: tuple[Any, ...]) -> Shape:
    values = [option.value if isinstance(option, enum.Enum) else option for option in options]
    return Shape({"enum": values}, lambda value: options[values.index(value)] if value in values else value)


def _union(members: list[Shape]) -> Shape:
    kinds = {member.schema.get("type") for member in members}

    def fits(schema: Schema, value: Any) -> bool:
        if "enum" in schema:
            return value in schema["enum"]
        kind = {list: "array", dict: "object", **SCALARS}.get(type(value))
        if kind == "number" and kind not in kinds:
            kind = "integer"
        return bool(schema.get("type", "object" if "$ref" in schema else kind) == kind)

    def revive(value: Any) -> Any:
        return next((member.revive for member in members if fits(member.schema, value)), same)(value)

    return Shape({"anyOf": [member.schema for member in members]}, revive)


def _fixed(items: list[Shape]) -> Shape:
    def revive(value: Any) -> Any:
        if not isinstance(value, list) or len(value) != len(items):
            return value
        return tuple(item.revive(part) for item, part in zip(items, value, strict=True))

    schemas = [item.schema for item in items]
    return Shape({"type": "array", "prefixItems": schemas, "minItems": len(items), "maxItems": len(items)}, revive)


def _many(item: Shape, kind: Callable[[Any], Any]) -> Shape:
    def revive(value: Any) -> Any:
        return kind(map(item.revive, value)) if isinstance(value, list) else value

    return Shape({"type": "array", "items": item.schema}, same if kind is list and item.revive is same else revive)


def _mapping(item: Shape) -> Shape:
    def revive(value: Any) -> Any:
        return {key: item.revive(part) for key, part in value.items()} if isinstance(value, dict) else value

    return Shape({"type": "object", "additionalProperties": item.schema}, same if item.revive is same else revive)
