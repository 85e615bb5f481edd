"""Finds each tool that a session holds by its name, since a later cell's runtime may have other tools."""

from typing import Any, NoReturn

from _pysolate import tools
from _pysolate.frames import frameless
from _pysolate.tools import Namespace, Tool, ToolError

_names = ""
# All that the session has ever had. The first is filled only once the tools change.
_tools: dict[str, Any] = {}
_namespaces: dict[str, Namespace] = {}


class Gone(Tool):
    __slots__ = ()
    __module__ = Tool.__module__
    _name: str

    @frameless
    def __call__(self, /, *args: Any, **kwargs: Any) -> NoReturn:
        error = ToolError(f"{self._name}: this cell is not granted the tool; use one that it has")
        error.tool = self._name
        raise error

    def _describe(self) -> Any:
        return [self._name, "This cell is not granted the tool.", [], None]


def begin(namespace: dict[str, Any], names: str) -> None:
    global _names
    _names = names
    if "." in names:
        holders = [namespace]
        for holder in holders:
            inner = [value for value in holder.values() if type(value) is Namespace]
            _namespaces.update((group.__name__, group) for group in inner)
            holders.extend(map(vars, inner))


def is_intact(name: str, value: object) -> bool:
    """Whether a global holds what it was given."""
    if type(value) is Tool:
        return bool(value.__name__ == name)
    return type(value) is Namespace and _namespaces.get(name) is value


def rebind(namespace: dict[str, Any], names: str) -> None:
    """A variable of the program's own keeps its value, even if a new tool has its name."""
    global _names
    if names == _names:
        return
    if not _tools:
        _tools.update(zip(_names.split(), tools.premade, strict=False))
    before, _names = set(_names.split()), names
    for name, tool in _tools.items():
        tool.__class__, tool._name = Gone, name
    for tool_id, name in enumerate(names.split()):
        tool = _tools.setdefault(name, Tool(tool_id))
        tool.__class__, tool._id = Tool, tool_id
        if name in before:
            continue
        tools.place(name, tool, _namespaces)
        given = name.partition(".")[0]
        if given not in namespace or any(namespace[given] is ours.get(given, _tools) for ours in (_tools, _namespaces)):
            namespace[given] = tool if given == name else _namespaces[given]
