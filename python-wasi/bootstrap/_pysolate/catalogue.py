"""What a program can ask about its tools. These are builtins, so a tool or a variable of the same name comes first."""

import builtins
import marshal
import typing
from types import CodeType
from typing import Any

from wit_world.imports import plm

from _pysolate.frames import frameless

MAX_QUERY = 1000
MAX_FOUND = 50

# The runs that warm the image up have none.
has_host = False


@frameless
def search_tools(query: str, limit: int = 8) -> str:
    """The stubs of the tools that match these words best."""
    if not isinstance(query, str) or not isinstance(limit, int):
        raise TypeError("search_tools() takes words in a str, and a number, as in search_tools('cancel order', 5)")
    found: str = plm.search(query[:MAX_QUERY].encode(errors="replace").decode(), min(max(limit, 1), MAX_FOUND))
    return found


@frameless
def define_types(code: CodeType) -> None:
    """Defines the `TypedDict`s in the stubs that the code may name."""
    known, names, parts = vars(builtins), [], [code]
    for part in parts:
        for name in part.co_names:
            if "A" <= name < "[" and name not in known and name.isascii():
                names.append(name)
        if CodeType in map(type, part.co_consts):
            parts += [inner for inner in part.co_consts if type(inner) is CodeType]
    if names and has_host:
        define: Any = typing.TypedDict
        for name, fields in marshal.loads(plm.types(names)).items():
            kinds = {key: Any if required else typing.NotRequired[Any] for key, required in fields.items()}
            known[name] = define(name, kinds)
            known[name].__module__ = "builtins"


def install() -> None:
    search_tools.__module__ = "builtins"
    vars(builtins)["search_tools"] = search_tools
