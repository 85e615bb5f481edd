"""The package's exceptions. How a program failed is never one of them: that is in its result."""

from typing import Any, Literal, get_args

from ._native import Error

__all__ = ["ConfigError", "Error", "StreamError", "ToolError"]

MAX_PROBLEMS = 5

FailureKind = Literal["definite", "transient", "throttled", "unknown"]


class ConfigError(Error, ValueError):
    """A tool, a limit, a mount or a configuration file cannot be used."""

    __module__ = "pysolate"


class StreamError(Error, ValueError):
    """A model's stream does not hold one whole program, so nothing ran."""

    __module__ = "pysolate"


class InvalidArguments(Exception):
    """A program's arguments do not fit a tool's annotations."""

    @classmethod
    def of(cls, error: Any) -> "InvalidArguments":
        """For a `pydantic.ValidationError`. It does not quote the values."""
        problems = [f"argument {'.'.join(map(str, it['loc']))}: {it['msg']}" for it in error.errors()]
        return cls("; ".join(problems[:MAX_PROBLEMS]))


class ToolError(Exception):
    """Raise this in a tool to give the program a `ToolError` with this message and `detail`.

    `kind` says what another try would bring. "definite" is a final answer, such as "not found". After "transient" or
    "throttled" the call had no effect, and "throttled" pauses the tool's early work. After "unknown" it may have had.
    `retry_after` is the pause, in seconds, that a provider which throttles has asked for.
    """

    __module__ = "pysolate"
    detail: Any = None
    kind: FailureKind = "definite"
    retry_after: float | None = None

    def __init__(
        self, message: str, detail: Any = None, *, kind: FailureKind = "definite", retry_after: float | None = None
    ) -> None:
        if kind not in get_args(FailureKind):
            raise ValueError(f"kind cannot be {kind!r}; use one of {get_args(FailureKind)}")
        super().__init__(message)
        self.detail, self.kind = detail, kind
        self.retry_after = None if retry_after is None else float(retry_after)
