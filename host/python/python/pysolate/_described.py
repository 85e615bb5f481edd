"""A tool that a JSON Schema describes, as the tools of agent frameworks are."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ._errors import ToolError

Schema = dict[str, Any]

_JSON_TYPES = {"string", "boolean", "integer", "number", "array", "object", "null"}


@dataclass(eq=False)
class Described:
    """`function` takes a dict of the arguments. It may be a coroutine function."""

    name: str
    description: str
    schema: Schema
    function: Callable[[dict[str, Any]], Any]
    returns: Schema | None = None
    keys: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, /, **arguments: Any) -> Any:
        return self.function(arguments)

    def params(self) -> list[tuple[str, bool, bool]]:
        """Each name, whether it is required, and whether it is keyword-only. Their order is the schema's."""
        required, params = self.schema.get("required", ()), []
        after_optional = keyword_only = False
        for name in self.schema.get("properties", {}):
            keyword_only |= after_optional and name in required
            after_optional |= name not in required
            params.append((name, name in required, keyword_only))
        return params


def shown(error: Exception) -> ToolError:
    """For the frameworks that show a model whatever a tool raises."""
    return error if isinstance(error, ToolError) else ToolError(f"{type(error).__name__}: {error}", kind="unknown")


def is_from(package: str, thing: object) -> bool:
    return any(base.__module__.partition(".")[0] == package for base in type(thing).__mro__)


def of_smolagents(tool: Any, name: str | None = None) -> Described:
    """A `Tool`, or a managed agent. Its `__call__` does not show its parameters."""
    setting_up = threading.Lock()

    def call(arguments: dict[str, Any]) -> Any:
        try:
            with setting_up:
                if not getattr(tool, "is_initialized", True):
                    tool.setup()
                    tool.is_initialized = True
            return tool(**arguments)
        except Exception as error:
            raise shown(error) from error

    names = list(tool.inputs)
    needed = [at for at, given in enumerate(tool.inputs.values()) if not given.get("nullable")]
    properties = {name: _json_schema(given) for name, given in tool.inputs.items()}
    schema = {"properties": properties, "required": names[: max(needed, default=-1) + 1]}
    returns = getattr(tool, "output_schema", None) or _json_schema({"type": tool.output_type})
    # An agent has one memory.
    keys = {"concurrency": 1} if hasattr(tool, "memory") else {}
    return Described(name or tool.name, tool.description, schema, call, returns, keys)


def _json_schema(given: Mapping[str, Any]) -> Schema:
    kinds = given["type"] if isinstance(given["type"], list) else [given["type"]]
    return {keyword: it for keyword, it in given.items() if keyword != "type" or _JSON_TYPES.issuperset(kinds)}
