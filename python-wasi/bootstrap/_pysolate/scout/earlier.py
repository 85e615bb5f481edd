"""What a scout knows of a session's earlier cells. Their functions are rewritten as it comes to call them."""

import ast
import functools
import re
from collections.abc import Hashable
from types import CodeType, FrameType, FunctionType
from typing import Any

from _pysolate import awaiting, tools
from _pysolate.program import FLAGS
from _pysolate.scout.facts import Facts
from _pysolate.scout.statements import Statements
from _pysolate.session import rebinding
from _pysolate.session.cell import session

WORD = re.compile(r"\w+")

# By address, since code objects compare by value.
_rewritten: dict[int, CodeType] = {}


@functools.cache
def _mentions() -> Facts:
    """An earlier function may call any tool that its cell names."""
    facts = Facts()
    facts.reads = {word for text in session.sources.values() for word in WORD.findall(text)}
    return facts


def rewrite(tree: ast.Module, filename: str, text: str, tool_names: str, awaits: bool = True) -> CodeType:
    if awaits:
        awaiting.mark_calls_in(tree)
    words = {*WORD.findall(text), *_mentions().reads}
    spelled = {name: tool for tool, name in tools.listed(tool_names) if name.rpartition(".")[2] in words}
    known = {} if session.main is None else vars(session.main)
    bound = [name for name in words & known.keys() if not rebinding.is_intact(name, known[name])]
    Statements(spelled).module(tree, bound, _mentions() if known else Facts())
    code: CodeType = compile(tree, filename, "exec", FLAGS | session.futures, dont_inherit=True)
    return code


def _identity(code: CodeType) -> Hashable:
    return code.co_name, code.co_firstlineno, code.co_varnames[: code.co_argcount], code.co_freevars


@functools.cache
def _statements(filename: str) -> list[ast.stmt]:
    return ast.parse(session.sources[filename]).body


@functools.cache
def _functions(filename: str, index: int, tool_names: str) -> dict[Hashable, CodeType | None]:
    """Those in one top-level statement, rewritten. Two that cannot be told apart are left as they are."""
    found: dict[Hashable, CodeType | None] = {}
    pending = [rewrite(ast.Module([_statements(filename)[index]], []), filename, "", tool_names)]
    for code in pending:
        found[_identity(code)] = None if _identity(code) in found else code
        _rewritten[id(code)] = code
        pending.extend(part for part in code.co_consts if type(part) is CodeType)
    return found


def adopt(tool_names: str, function: Any) -> bool:
    if issubclass(type(function), type) and function.__module__ == "__main__":
        for member in [member for base in function.__mro__ for member in vars(base).values()]:
            if type(member := member.fget if type(member) is property else member) is FunctionType:
                adopt(tool_names, member)
    if type(function) is not FunctionType or (code := function.__code__).co_filename not in session.sources:
        return False
    if id(code) not in _rewritten:
        line = code.co_firstlineno
        ends = [statement.end_lineno or 0 for statement in _statements(code.co_filename)]
        # Statements that share a line cannot be told apart either.
        if ends.count(line) < 2 and line <= max(ends):
            index = next(index for index, end in enumerate(ends) if end >= line)
            function.__code__ = _functions(code.co_filename, index, tool_names).get(_identity(code)) or code
    return id(function.__code__) in _rewritten


def is_in_plain_code(frame: FrameType | None) -> bool:
    """Whether an earlier cell's code is running as it was written, and so may take an unknown for a value."""
    while frame is not None:
        if frame.f_code.co_filename in session.sources and id(frame.f_code) not in _rewritten:
            return True
        frame = frame.f_back
    return False
