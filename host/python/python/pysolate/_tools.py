"""Turns functions into tools, from their signatures and docstrings."""

import dataclasses
import functools
import inspect
import itertools
import sys
import weakref
from collections.abc import Callable, Iterator
from inspect import Parameter
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from . import _native
from ._described import Described, is_from, of_smolagents
from ._errors import ConfigError
from ._settings import Table, table
from ._types import Keys

if TYPE_CHECKING:
    from typing_extensions import Unpack

F = TypeVar("F", bound=Callable[..., Any])

#: Where `tool` leaves a function's keys. Bound methods and well-behaved decorators pass it on.
KEYS = "__pysolate__"
#: The packages whose tools do not show their parameters in a signature, and our modules for them.
ADAPTERS = {"langchain_core": "langchain", "pydantic_ai": "pydantic_ai", "agents": "openai_agents"}


@overload
def tool(function: F, /, **keys: "Unpack[Keys]") -> F: ...
@overload
def tool(**keys: "Unpack[Keys]") -> Callable[[F], F]: ...
def tool(function: Any = None, /, **keys: Any) -> Any:
    """Gives a function a name or a contract as a tool. What this returns is called like the function itself.

    The keys are those of the configuration file. Without a contract, a tool runs only at its call site.
    """
    if function is None:
        return functools.partial(tool, **keys)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(tool(function.__func__, **keys))
    if isinstance(described := _described(function), Described):
        return dataclasses.replace(described, keys={**described.keys, **keys})
    if not callable(function):
        raise TypeError(f"tool() takes a function, not {function!r}; give a name as tool(name=...)")
    keys = {**_keys_of(function), **{key: list(it) if isinstance(it, Iterator) else it for key, it in keys.items()}}
    # The signature is read later, when names that it refers to exist and a method has its `self`.
    name, given = _name_and_table(function, keys)
    _native.Tool(0, name if keys.get("name") else "f" if name == "<lambda>" else name, given, [], {}, {})

    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await function(*args, **kwargs)

    wrapper = functools.wraps(function)(call_async if is_async(function) else call)
    if not hasattr(function, "__name__"):
        wrapper.__name__, wrapper.__doc__ = _name_of(function), _description(function)
    setattr(wrapper, KEYS, keys)
    return wrapper


def _described(function: Any) -> Any:
    return of_smolagents(function) if is_from("smolagents", function) and hasattr(function, "inputs") else function


def _layers(function: Any) -> Iterator[Any]:
    """The function, and then whatever it wraps."""
    for _ in range(100):
        yield function
        function = function.func if isinstance(function, functools.partial) else getattr(function, "__wrapped__", None)
        if function is None:
            return


def _bare(function: Any) -> Any:
    return _bare(function.func) if isinstance(function, functools.partial) else function


def is_async(function: Any) -> bool:
    function = _bare(function)
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def _keys_of(function: Any) -> dict[str, Any]:
    return next((getattr(layer, KEYS) for layer in _layers(function) if isinstance(getattr(layer, KEYS, 0), dict)), {})


def _name_of(function: Any) -> str:
    return next((layer.__name__ for layer in _layers(function) if hasattr(layer, "__name__")), type(function).__name__)


def _description(function: Any) -> str:
    return inspect.getdoc(_bare(function)) or ""


def _name_and_table(function: Any, keys: dict[str, Any]) -> tuple[str, Table]:
    given = {"description": _description(function), **{key: it for key, it in keys.items() if it is not None}}
    name = given.pop("name", None) or _name_of(function)
    if not isinstance(name, str):
        raise ConfigError(f"a tool's name cannot be {name!r}; give a string")
    return name, table(given)


class Tool:
    """A function as one `Runtime` offers it."""

    by_number: "weakref.WeakValueDictionary[int, Tool]" = weakref.WeakValueDictionary()
    _numbers = itertools.count(1)

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, number = function, next(self._numbers)
        self.dump: Callable[[Any], Any] | None = None
        self.call: Callable[[dict[str, Any]], Any]
        if isinstance(described := _described(function), Described):
            self.is_async, self.call = is_async(described.function), described.function
            self.name, given = _name_and_table(
                described, {"name": described.name, "description": described.description, **described.keys}
            )
            returns = described.returns or {}
            self.native = _native.Tool(number, self.name, given, described.params(), described.schema, returns)
        else:
            self._read(function, number)
        self.by_number[number] = self

    def _read(self, function: Any, number: int) -> None:
        for package, adapter in ADAPTERS.items():
            if is_from(package, function):
                raise ConfigError(f"a {type(function).__name__} needs its framework; give it to pysolate.{adapter}")
        if not callable(function):
            raise ConfigError(f"{function!r} is not a tool; list functions, as in tools=[get_user]")
        self.is_async = is_async(function)
        self.name, given = _name_and_table(function, _keys_of(function))
        if self.name == "<lambda>":
            raise ConfigError("a lambda has no name; give it one, as in tool(lambda: 1, name='one')")
        layers = list(_layers(function))
        if inspect.isgeneratorfunction(_bare(function)) or inspect.isasyncgenfunction(_bare(function)):
            raise self._refusal("a generator cannot be a tool; return a list")
        try:
            signature = _signature(function)
        except (TypeError, ValueError) as error:
            raise self._refusal(f"its signature cannot be read: {error}; wrap it in a def") from None
        params = self._offered(signature, layers)
        module = sys.modules.get(getattr(layers[-1], "__module__", None) or "")
        scope = getattr(layers[-1], "__globals__", None) or getattr(module, "__dict__", {})

        positional = [param for param in params if param.kind is Parameter.POSITIONAL_ONLY]
        # pydantic takes a tenth of a second to import, which a process with no Python tool need not pay.
        from . import _schema

        try:
            parameters = _schema.Parameters(params, scope)
        except _schema.NotPlain as unfit:
            name, kind = unfit.args[0].name, inspect.formatannotation(unfit.args[0].annotation)
            fix = "take a type that pydantic can make from plain data, or bind it with functools.partial"
            raise self._refusal(f"a program cannot pass a {kind} for {name!r}; {fix}") from None
        returns, self.dump = _schema.results(signature.return_annotation, scope)
        schema, required = parameters.schema, parameters.required
        listed = [(it.name, it.name in required, it.kind is Parameter.KEYWORD_ONLY) for it in params]
        self.call = functools.partial(_call, function, parameters, positional)
        self.native = _native.Tool(number, self.name, given, listed, schema, returns)

    def _refusal(self, problem: str) -> ConfigError:
        return ConfigError(f'tool "{self.name}": {problem}')

    def _offered(self, signature: inspect.Signature, layers: list[Any]) -> list[Parameter]:
        """What a partial has bound is the Host's: a program can neither see it nor replace it."""
        bound = {key for layer in layers if isinstance(layer, functools.partial) for key in layer.keywords}
        params = [param for param in signature.parameters.values() if param.name not in bound]
        named = [param for param in params if param.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)]
        # What such a function names are its own options, and not the parameters of the one that it passes a call to.
        passes_on = len(params) - len(named) == 2 and params[0].kind is Parameter.VAR_POSITIONAL
        if passes_on or params and not named:
            raise self._refusal("a program cannot fill *args or **kwargs; name the parameters, or use functools.wraps")
        if bound:
            named = self._unstarred(named, layers)
        return named

    def _unstarred(self, params: list[Parameter], layers: list[Any]) -> list[Parameter]:
        """Python makes all that follow a bound keyword keyword-only. A program may still pass them by position."""
        inner = [layer for layer in layers if isinstance(layer, functools.partial)][-1].func
        kinds = {name: param.kind for name, param in _signature(inner).parameters.items()}
        return [param.replace(kind=kinds.get(param.name, param.kind)) for param in params]


def _call(function: Callable[..., Any], parameters: Any, positional: list[Parameter], arguments: dict[str, Any]) -> Any:
    arguments = parameters.convert(arguments)
    return function(*[arguments.pop(it.name, it.default) for it in positional], **arguments)


def _signature(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except NameError:
        # From Python 3.14, this is where an annotation with an undefined name fails.
        text = __import__("annotationlib").Format.STRING
        return cast(inspect.Signature, cast(Any, inspect.signature)(function, annotation_format=text))
