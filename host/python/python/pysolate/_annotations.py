"""Makes a function's annotations ones that pydantic takes, on every version of Python."""

import builtins
import collections.abc as abc
import dataclasses
import inspect
import sys
import types
import typing
from typing import Annotated, Any, ForwardRef, Literal, get_args, get_origin

import pydantic
import typing_extensions

MAX_DEPTH = 32
# pydantic would give a function a lazy iterator for the first, and knows no schema for the second.
AS_LIST = (abc.Iterable, abc.Collection)
MARKERS = ("Required", "NotRequired", "ReadOnly", "Final")


class _Names(dict[str, Any]):
    """A name that exists only for a type checker, or only inside a function, stands for anything."""

    def __init__(self, scope: dict[str, Any]) -> None:
        self.scope = scope

    def __missing__(self, name: str) -> Any:
        return next((names[name] for names in (self.scope, vars(builtins), vars(typing)) if name in names), Any)


def _evaluate(annotation: Any, scope: dict[str, Any]) -> Any:
    text = annotation.__forward_arg__ if isinstance(annotation, ForwardRef) else annotation
    try:
        return eval(text, scope, _Names(scope)) if isinstance(text, str) else text
    except Exception:
        return Any


def _marker(annotation: Any) -> str:
    """These are in `typing` or in `typing_extensions`, depending on Python's version."""
    name = getattr(get_origin(annotation), "_name", "")
    return name if name in MARKERS else ""


class Resolver:
    def __init__(self) -> None:
        self.known: dict[Any, Any] = {}
        #: Whether it has met a class whose fields decide what of an object is shown.
        self.has_models = False

    def resolve(self, annotation: Any, scope: dict[str, Any], depth: int = 0) -> Any:
        def part(inner: Any) -> Any:
            return self.resolve(inner, scope, depth + 1)

        origin, args = get_origin(annotation), get_args(annotation)
        if depth >= MAX_DEPTH or annotation is inspect.Parameter.empty:
            return Any
        if isinstance(annotation, str | ForwardRef):
            # Within itself, a recursive alias stands for anything.
            if (key := (annotation, id(scope))) not in self.known:
                self.known[key] = Any
                self.known[key] = part(_evaluate(annotation, scope))
            return self.known[key]
        if origin is Annotated:
            notes = [pydantic.Field(description=note) if isinstance(note, str) else note for note in args[1:]]
            return Annotated[(part(args[0]), *notes)]
        if _marker(annotation):
            return part(args[0])
        if typing_extensions.is_typeddict(annotation) and not hasattr(annotation, "__pydantic_config__"):
            return self.known.get(annotation) or self._record(annotation, depth)
        if (origin or annotation) in AS_LIST:
            origin, args = list, args or (Any,)
        kind = origin or annotation
        self.has_models |= dataclasses.is_dataclass(kind) or hasattr(kind, "__pydantic_serializer__")
        if not args or origin in (Literal, typing_extensions.Literal, abc.Callable):
            return type(None) if annotation is None else annotation
        parts = tuple(part(arg) for arg in args)
        if origin in (typing.Union, types.UnionType):
            return typing.Union[parts]  # noqa: UP007
        return kind[parts]

    def _record(self, kind: Any, depth: int) -> Any:
        """A copy that keeps unknown keys. Before Python 3.12, pydantic refuses `typing`'s own `TypedDict`."""
        scope = {**getattr(sys.modules.get(kind.__module__), "__dict__", {}), kind.__name__: kind}
        written = {key: _evaluate(annotation, scope) for key, annotation in kind.__annotations__.items()}
        # In a string, `Required` and `NotRequired` escape the class's own count.
        optional = {key for key, it in written.items() if _marker(it) == "NotRequired"}
        optional |= {key for key in kind.__optional_keys__ if _marker(written[key]) != "Required"}
        make: Any = typing_extensions.TypedDict
        markers: Any = typing_extensions.Required, typing_extensions.NotRequired
        copy = self.known[kind] = make(kind.__name__, {key: markers[key in optional][Any] for key in written})
        copy.__pydantic_config__, copy.__module__ = pydantic.ConfigDict(extra="allow"), kind.__module__
        for key, annotation in written.items():
            copy.__annotations__[key] = markers[key in optional][self.resolve(annotation, scope, depth + 1)]
        return copy
