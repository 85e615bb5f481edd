"""The package's exceptions. How a program failed is never one of them: that is in its result."""

from typing import Any, Literal, get_args

from ._native import Error

__all__ = ["ConfigError", "Error", "StreamError", "ToolError"]

FailureKind = Literal["definite", "transient", "throttled", "unknown"]


class ConfigError(Error, ValueError):
    """A tool, a limit, a mount or a configuration file cannot be used."""

    __module__ = "pysolate"


class StreamError(Error, ValueError):
    """A model's stream does not hold one whole program, so nothing ran."""

    __module__ = "pysolate"


class ToolError(Exception):
    """Raise this in a tool to give the program a `ToolError` with this message and `detail`.

    `kind` says what another try would bring. "definite" is a final answer, such as "not found". After "transient" or
    "throttled" the call had no effect, and "throttled" pauses the tool's early work. After "unknown" it may have had.
    """

    __module__ = "pysolate"
    detail: Any = None
    kind: FailureKind = "definite"

    def __init__(self, message: str, detail: Any = None, *, kind: FailureKind = "definite") -> None:
        if kind not in get_args(FailureKind):
            raise ValueError(f"kind cannot be {kind!r}; use one of {get_args(FailureKind)}")
        super().__init__(message)
        self.detail, self.kind = detail, kind
