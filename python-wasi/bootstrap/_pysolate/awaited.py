"""Finds the calls whose results a program hands to `await` or to asyncio, and nothing else.

If such a call turns out to be a tool's, it gives a coroutine. Every other call of a tool gives its plain result.
"""

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator

# Each takes awaitables: one, or all of its arguments, or a collection.
ONE = {"create_task", "ensure_future", "wait_for", "shield"}
ALL = {"gather"}
COLLECTION = {"wait", "as_completed"}
TAKERS = ONE | ALL | COLLECTION

# A call, whether it maps the function that may be a tool, and what takes its result: nothing for an `await`, or
# `True` for what is known to be asyncio's.
Found = tuple[ast.Call, bool, ast.expr | None]
# An expression, and whether it is a collection of awaitables.
Taken = tuple[ast.expr, bool]


def find(tree: ast.AST) -> list[Found]:
    found: list[Found] = []
    # How often each name is read, how often as an awaitable or a collection of them, and what it is given.
    reads, takes = Counter[str](), Counter[tuple[str, bool]]()
    assigned, appended = defaultdict[str, list[ast.expr]](list), defaultdict[str, list[ast.expr]](list)
    fields: set[ast.AST] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Load()):
                reads[name] += 1
            case ast.Assign([ast.Name(name)], value) if node not in fields:
                assigned[name].append(value)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [value])):
                appended[name].append(value)
            case ast.ClassDef(body=body):
                fields.update(body)
            case ast.Await(ast.Call() as call):
                found.append((call, False, None))
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name) as taker, args) if name in TAKERS:
                is_asyncios = type(taker) is ast.Attribute and ast.unparse(taker.value) == "asyncio"
                for part, many in (leaf for taken in _taken(name, args) for leaf in _leaves(*taken)):
                    if type(part) is ast.Name:
                        takes[part.id, many] += is_asyncios
                    elif _can_repeat(taker):
                        found.extend(_calls(part, many, taker))
    sure = ast.Constant(True, lineno=1, col_offset=0)
    for (name, many), count in takes.items():
        if count and count + many * len(appended[name]) == reads[name]:
            given = [(value, many) for value in assigned[name]] + [(value, False) for value in appended[name]]
            found.extend(call for taken in given for leaf in _leaves(*taken) for call in _calls(*leaf, sure))
    return found


def _taken(name: str, args: list[ast.expr]) -> list[Taken]:
    return [(argument, name in COLLECTION) for argument in (args if name in ALL else args[:1])]


def _leaves(node: ast.expr, many: bool) -> Iterator[Taken]:
    match node:
        case ast.Starred(inner) if not many:
            yield from _leaves(inner, True)
        case ast.IfExp(_, then, otherwise):
            yield from (*_leaves(then, many), *_leaves(otherwise, many))
        case ast.List(items) | ast.Tuple(items) | ast.Set(items) if many:
            yield from (leaf for item in items for leaf in _leaves(item, False))
        case ast.ListComp(item) | ast.SetComp(item) | ast.GeneratorExp(item) if many:
            yield from _leaves(item, False)
        case ast.Call(ast.Name("list" | "tuple"), [inner]) if many:
            yield from _leaves(inner, True)
        case _:
            yield node, many


def _calls(node: ast.expr, many: bool, taker: ast.expr | None) -> Iterator[Found]:
    match node:
        case ast.Call(ast.Name("map"), [first, _, *_]) if many and type(first) is not ast.Starred:
            yield node, True, taker
        case ast.Call() if not many:
            yield node, False, taker


def _can_repeat(node: ast.expr) -> bool:
    """Whether evaluating it again gives the same, and does nothing else."""
    match node:
        case ast.Attribute(inner) | ast.Call(ast.Attribute(inner, "get_running_loop" | "get_event_loop"), [], []):
            return _can_repeat(inner)
    return type(node) is ast.Name
