"""Tools as a program sees them: functions that take and return plain values."""

import bisect
import functools
import inspect
import marshal
import sys
from collections.abc import Callable, Iterable
from types import CodeType, FrameType, ModuleType
from typing import Any

from componentize_py_types import Err
from wit_world.imports import plm

from _pysolate import ending, values
from _pysolate.frames import frameless
from _pysolate.threads import turns
from _pysolate.threads.calls import Call
from _pysolate.values import SCALARS

# Past this offset in its code, a frame takes longer to find its line than a table does.
FAR = 2048

_filename = ""
# For each long piece of code, by its address: where each of its lines starts, and their numbers.
_line_tables: dict[int, tuple[CodeType, list[int], list[int]]] = {}
_has_all = True
# The address of each result, by which `awaiting` knows one.
results: set[int] = set()


class ToolError(Exception):
    """A tool failed. `tool` is its name, and `detail` is what the tool said beyond the message.

    `kind` is "definite" for a final answer, "transient" or "throttled" if the call had no effect and may succeed
    later, and "unknown" if it may have taken effect.
    """

    __module__ = "builtins"
    tool = ""
    kind = "definite"
    detail: Any = None


class Tool:
    __slots__ = ("_id", "_job", "_name")

    def __init__(self, tool_id: int) -> None:
        self._id = tool_id

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            if turns.interleaving and turns.has_work():
                return overlapping(self, args, kwargs).wait()
            try:
                result = marshal.loads(plm.call(self._id, encode(self, args, kwargs), line(sys._getframe().f_back)))
            except Err as error:
                refusal = error.value
            else:
                results.add(id(result))
                return result
            raise exception(self, refusal)
        except BaseException as error:
            # A bare `raise` adds no entry to the emptied traceback, so it ends at the caller, as for a builtin.
            error.__traceback__ = None
            raise

    def _linearize(self, /, *args: Any, **kwargs: Any) -> None:
        """The first half of a call whose result is collected late."""
        try:
            self._job = begin(self, args, kwargs)
        except BaseException as error:
            error.__traceback__ = None
            raise

    def _materialize(self) -> Any:
        try:
            return collect(self, self._job)
        except BaseException as error:
            error.__traceback__ = None
            raise

    def _describe(self) -> Any:
        return marshal.loads(plm.describe(self._id))

    @frameless
    def __getattr__(self, name: str) -> Any:
        if name in ("__name__", "__qualname__"):
            return self._describe()[0]
        if name == "__signature__":
            _, _, params, returns = self._describe()
            return inspect.Signature([_parameter(*param) for param in params], return_annotation=_source(returns))
        return object.__getattribute__(self, name)

    def __get__(self, instance: object, owner: object = None) -> "Tool":
        """Like a builtin function, a tool does not bind. Having this makes `help` treat it as a function."""
        return self

    @property
    def __doc__(self) -> str | None:  # type: ignore[override]
        return self._describe()[1] or None

    def __reduce__(self) -> str:
        return str(self.__name__)

    def __repr__(self) -> str:
        return f"<tool {self.__name__}{self.__signature__}>"


class Source(str):
    """An annotation or a default, shown as it would be written."""

    __repr__ = str.__str__


def _source(text: str | None) -> Any:
    return inspect.Parameter.empty if text in (None, "Any") else Source(text)


def _parameter(name: str, annotation: str, default: str | None) -> inspect.Parameter:
    kind = inspect.Parameter.VAR_KEYWORD if name.startswith("**") else inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Parameter(name.lstrip("*"), kind, annotation=_source(annotation), default=_source(default))


class Namespace(ModuleType):
    # The plan relies on what a namespace holds.
    @frameless
    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError(f"the tools in {self.__name__} cannot be changed; give your function another name")

    __delattr__ = __setattr__

    @frameless
    def __getattr__(self, name: str) -> Any:
        complete({})
        if name in vars(self):
            return vars(self)[name]
        verbs = [verb for verb, tool in vars(self).items() if type(tool) in (Tool, Namespace)]
        if name == "__all__":
            return verbs
        raise AttributeError(f"{self.__name__} has no tool {name!r}; it has {', '.join(verbs)}")

    def __repr__(self) -> str:
        return f"<tools {self.__name__}: {', '.join(self.__all__)}>"


Namespace.__module__ = Tool.__module__ = "__main__"

_groups: dict[str, Namespace] = {}

# Made ahead, so that a run with many tools starts as fast as a run with none.
premade = [Tool(tool_id) for tool_id in range(1024)]


def take_lines_from(filename: str) -> None:
    global _filename
    _filename = filename


def forget_lines() -> None:
    _line_tables.clear()


@functools.lru_cache(maxsize=1)
def fetch_names(digest: str) -> str:
    names: str = plm.names()
    return names


def listed(names: str) -> Iterable[tuple[int, str]]:
    """The id and name of each tool that the guest is told of."""
    words = names.split()
    return zip(map(int, words[1::2]), words[2::2], strict=True) if names.startswith("=") else enumerate(words)


def install(namespace: dict[str, Any], names: str) -> None:
    global _has_all
    namespace["ToolError"] = ToolError
    _has_all = not names.startswith("=")
    if _has_all:
        flat = names.split()
        premade.extend(map(Tool, range(len(premade), len(flat))))
        if "." not in names:
            namespace.update(zip(flat, premade, strict=False))
            return
    for tool_id, name in listed(names):
        tool = premade[tool_id] if tool_id < len(premade) else Tool(tool_id)
        place(name, tool, _groups)
        first = name.partition(".")[0]
        namespace[first] = _groups.get(first, tool)


def complete(namespace: dict[str, Any]) -> None:
    """Adds the tools that the source does not spell."""
    global _has_all
    if _has_all:
        return
    _has_all, kept = True, {name: dict(vars(group)) for name, group in _groups.items()}
    # They are listed in the Host's order, as if all had been there from the start.
    for group in _groups.values():
        for verb in [verb for verb, member in vars(group).items() if type(member) in (Tool, Namespace)]:
            del vars(group)[verb]
    for tool_id, name in enumerate(plm.names().split()):
        group_name, _, verb = name.rpartition(".")
        place(name, tool := kept.get(group_name, {}).get(verb) or Tool(tool_id), _groups)
        first = name.partition(".")[0]
        namespace.setdefault(first, _groups.get(first, tool))


def place(name: str, member: object, groups: dict[str, Namespace]) -> None:
    """Puts a tool or a namespace in the namespace that its name has. `groups` has all of those, by their full names."""
    group, _, verb = name.rpartition(".")
    if group:
        if group not in groups:
            groups[group] = Namespace(group)
        vars(groups[group])[verb] = member
        place(group, groups[group], groups)


def overlapping(tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
    """A call of the running line, which has yet to be made."""
    make = functools.partial(begin, tool, args, kwargs, line(sys._getframe()))
    return Call(make, functools.partial(collect, tool))


def copied(tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The arguments as they are now, for a call that is made later. A scout replaces this."""
    return marshal.loads(encode(tool, args, kwargs))


def begin(tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any], at: int = 0) -> int:
    """Makes a call at a line, which is the running one by default, and gives the job by which to collect it."""
    job: int = _checked(tool, plm.linearize, tool._id, encode(tool, args, kwargs), at or line(sys._getframe()))
    return job


def collect(tool: Tool, job: int) -> Any:
    result = marshal.loads(_checked(tool, plm.materialize, job))
    results.add(id(result))
    return result


def encode(tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bytes:
    if SCALARS.issuperset(map(type, (*args, *kwargs, *kwargs.values()) if kwargs else args)):
        return marshal.dumps((args, kwargs), 2)
    copier = values.Arguments(tool)
    encoded = _encode(copier, args, kwargs)
    # As text a Decimal is exact, but the tool may ask for a number.
    if copier.has_decimals and not plm.fits(tool._id, encoded):
        as_numbers = _encode(values.Arguments(tool, decimals_as_numbers=True), args, kwargs)
        return as_numbers if plm.fits(tool._id, as_numbers) else encoded
    return encoded


def _encode(copier: values.Copier, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bytes:
    keywords = {str.__str__(name): copier.copy(value) for name, value in kwargs.items()}
    return marshal.dumps(([*map(copier.copy, args)], keywords), 2)


def _checked(tool: Tool, host_function: Callable[..., Any], *args: object) -> Any:
    try:
        return host_function(*args)
    except Err as error:
        refusal = error.value
    raise exception(tool, refusal)


def line(frame: FrameType | None) -> int:
    """The program's own line, also when a library calls the tool for it."""
    while frame is not None and frame.f_code.co_filename != _filename:
        frame = frame.f_back
    if frame is None or frame.f_lasti < FAR:
        return 0 if frame is None else frame.f_lineno or 0
    if id(code := frame.f_code) not in _line_tables:
        spans = list(code.co_lines())
        _line_tables[id(code)] = (code, [start for start, _, _ in spans], [number or 0 for _, _, number in spans])
    _, starts, numbers = _line_tables[id(code)]
    return numbers[bisect.bisect(starts, frame.f_lasti) - 1]


def exception(tool: Tool, refusal: Any) -> BaseException:
    if isinstance(refusal, plm.Refusal_TypeError):
        return TypeError(refusal.value)
    if isinstance(refusal, plm.Refusal_ValueError):
        return ValueError(refusal.value)
    message, detail, kind = marshal.loads(refusal.value)
    if kind == "final":
        return ending.begin(plm.__file__.rpartition("/")[0])
    message = f"{tool.__name__}: {message}"
    if kind == "invalid":
        return TypeError(message)
    error = ToolError(message)
    error.tool, error.kind, error.detail = tool.__name__, kind, detail
    return error
