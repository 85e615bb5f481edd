"""Runs Python in a fresh CPython inside WebAssembly, with no authority but the tools and folders it is given.

Slow tool calls in ordinary synchronous code start early, and the program cannot tell.

    @pysolate.tool(effect="silent-read", temporal="immutable")
    def get_user(name: str) -> dict: ...

    result = pysolate.Runtime(tools=[get_user]).run("[get_user(name) for name in ['ada', 'bo']]")
"""

from ._errors import ConfigError, Error, StreamError, ToolError
from ._family import Family
from ._native import __version__
from ._packages import import_guest, packages, setup
from ._result import Event, Proposal, Reloaded, Result
from ._runtime import Runtime
from ._session import Session
from ._settings import Mount
from ._streams import code_from_arguments, code_from_fence
from ._tools import tool
from ._types import FileEntry, LimitReached, Limits, LogicalCall, Pending, PhysicalCall, ProgramError, SentEffect

__all__ = [
    "ConfigError",
    "Error",
    "Event",
    "Family",
    "FileEntry",
    "LimitReached",
    "Limits",
    "LogicalCall",
    "Mount",
    "Pending",
    "PhysicalCall",
    "ProgramError",
    "Proposal",
    "Reloaded",
    "Result",
    "Runtime",
    "SentEffect",
    "Session",
    "StreamError",
    "ToolError",
    "__version__",
    "code_from_arguments",
    "code_from_fence",
    "import_guest",
    "packages",
    "setup",
    "tool",
]
