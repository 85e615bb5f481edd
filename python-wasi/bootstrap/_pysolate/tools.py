"""Tools as a program sees them: functions that take and return plain values."""

import inspect
import marshal
import sys
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

from componentize_py_types import Err
from wit_world.imports import plm

from _pysolate.frames import frameless

# The Host refuses anything deeper. Checking here as well turns a cycle into the same error.
MAX_DEPTH = 200
SCALARS = frozenset({str, int, float, bool, bytes, type(None)})

_filename = ""
_any_tools = False


class ToolError(Exception):
    """A tool failed. `tool` is its name, and `detail` is what the tool said beyond the message."""

    __module__ = "builtins"
    tool = ""
    detail: Any = None


class Tool:
    __slots__ = ("_id", "_job")

    def __init__(self, tool_id: int) -> None:
        self._id = tool_id

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            try:
                return marshal.loads(plm.call(self._id, encode(self, args, kwargs), line(sys._getframe().f_back)))
            except Err as error:
                refusal = error.value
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
            kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
            params = [inspect.Parameter(n, kind, annotation=_source(a), default=_source(d)) for n, a, d in params]
            return inspect.Signature(params, return_annotation=_source(returns))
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


class Namespace(ModuleType):
    # The plan relies on what a namespace holds.
    @frameless
    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError(f"the tools in {self.__name__} cannot be changed; give your function another name")

    __delattr__ = __setattr__

    @frameless
    def __getattr__(self, name: str) -> Any:
        listed = [verb for verb, tool in vars(self).items() if type(tool) is Tool]
        if name == "__all__":
            return listed
        raise AttributeError(f"{self.__name__} has no tool {name!r}; it has {', '.join(listed)}")

    def __repr__(self) -> str:
        return f"<tools {self.__name__}: {', '.join(self.__all__)}>"


Namespace.__module__ = Tool.__module__ = "__main__"

# Made ahead, so that a run with many tools starts as fast as a run with none.
_tools = [Tool(tool_id) for tool_id in range(1024)]


def install(namespace: dict[str, Any], names: str, filename: str) -> None:
    global _filename, _any_tools
    _filename, _any_tools = filename, bool(names)
    namespace["ToolError"] = ToolError
    listed = names.split()
    if len(listed) > len(_tools):
        _tools.extend(map(Tool, range(len(_tools), len(listed))))
    if "." not in names:
        namespace.update(zip(listed, _tools, strict=False))
        return
    for name, tool in zip(listed, _tools, strict=False):
        group, _, verb = name.rpartition(".")
        if group and group not in namespace:
            namespace[group] = Namespace(group)
        (vars(namespace[group]) if group else namespace)[verb] = tool


def begin(tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> int:
    """Makes a call, and gives the job by which to collect it."""
    job: int = _checked(tool, plm.linearize, tool._id, encode(tool, args, kwargs), line(sys._getframe()))
    return job


def collect(tool: Tool, job: int) -> Any:
    return marshal.loads(_checked(tool, plm.materialize, job))


def encode(tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bytes:
    for value in args:
        if type(value) not in SCALARS:
            args = tuple(_plain(tool, value, 0) for value in args)
            break
    if kwargs:
        kwargs = {str.__str__(name): _plain(tool, value, 0) for name, value in kwargs.items()}
    return marshal.dumps((args, kwargs), 2)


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
    return 0 if frame is None else frame.f_lineno or 0


def _plain(tool: Tool, value: Any, depth: int) -> Any:
    """Copies a value into exact builtin types, which is all that the wire format holds."""
    if type(value) in SCALARS:
        return value
    if isinstance(value, (list, tuple, dict)):
        if depth == MAX_DEPTH:
            raise ValueError(
                f"{tool.__name__}() got an argument that holds itself, or is nested more than {MAX_DEPTH} levels deep;"
                " flatten it"
            )
        if isinstance(value, dict):
            return {_key(tool, key): _plain(tool, item, depth + 1) for key, item in value.items()}
        return [_plain(tool, item, depth + 1) for item in value]
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int.__index__(value)
    if isinstance(value, float):
        return float.__float__(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return memoryview(value).tobytes()
    raise TypeError(
        f"{tool.__name__}() cannot take a value of type '{type(value).__name__}';"
        " convert it to a str, int, float, bool, None, bytes, list or dict"
    )


def _key(tool: Tool, key: Any) -> Any:
    if isinstance(key, tuple):
        raise TypeError(f"{tool.__name__}() cannot take a dict with a tuple as a key; convert the key to a str")
    return _plain(tool, key, 0)


def exception(tool: Tool, refusal: Any) -> Exception:
    if isinstance(refusal, plm.Refusal_TypeError):
        return TypeError(refusal.value)
    if isinstance(refusal, plm.Refusal_ValueError):
        return ValueError(refusal.value)
    message, detail = marshal.loads(refusal.value)
    error = ToolError(message)
    error.tool, error.detail = tool.__name__, detail
    return error


def explain_await(error: TypeError) -> None:
    """Adds the mend to an uncaught error that looks like a tool taken for a coroutine function."""
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    in_asyncio = trace is not None and trace.tb_frame.f_code.co_filename.startswith("/python/asyncio/")
    awaited = any(type(part) is str and part.endswith("can't be awaited") for part in error.args)
    if _any_tools and (in_asyncio or awaited):
        error.add_note("A tool is a plain function. To await one, write: await asyncio.to_thread(tool, arguments...)")
