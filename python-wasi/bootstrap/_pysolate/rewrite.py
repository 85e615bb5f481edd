"""The only changes ever made to a program. They keep every position, so tracebacks are as written."""

import ast
import copy
from typing import Any

from _pysolate import awaited

# No program can spell this name.
AWAITED = "<awaited>"


def _place(node: ast.AST) -> dict[str, Any]:
    return {name: getattr(node, name) for name in node._attributes}


def keep_value(body: list[ast.stmt], name: str) -> None:
    """Stores the value of a last expression statement under `name`."""
    if body and isinstance(last := body[-1], ast.Expr):
        place = _place(last)
        body[-1] = ast.Assign([ast.Name(name, ast.Store(), **place)], last.value, **place)


def pass_awaited_through(tree: ast.AST, name: str) -> None:
    """Turns each `await x` into `await name(x)`."""
    for node in ast.walk(tree):
        if type(node) is ast.Await:
            place = _place(node.value)
            node.value = ast.Call(ast.Name(name, ast.Load(), **place), [node.value], [], **place)


def mark_awaited_calls(tree: ast.AST) -> None:
    """Turns `await f(x)` into `await AWAITED(f)(x)`, and `gather(f(x))` into `gather(AWAITED(f, gather)(x))`."""
    for call, maps, taker in awaited.find(tree):
        function = call.args[0] if maps else call.func
        place = _place(function)
        takers = [] if taker is None else [copy.deepcopy(taker)]
        marked = ast.Call(ast.Name(AWAITED, ast.Load(), **place), [function, *takers], [], **place)
        if maps:
            call.args[0] = marked
        else:
            call.func = marked


def sink(body: list[ast.stmt], statement: int, passes: int) -> None:
    """Splits `name = tool(...)` into the call, in its place, and the assignment, `passes` statements later."""
    match body[statement]:
        case ast.Assign(value=ast.Call(func=ast.Name() as tool) as call) as assignment:
            call.func = ast.Attribute(tool, "_linearize", ast.Load(), **_place(tool))
            collect = ast.Attribute(tool, "_materialize", ast.Load(), **_place(tool))
            assignment.value = ast.Call(collect, [], [], **_place(call))
            body[statement] = ast.Expr(call, **_place(assignment))
            body.insert(statement + passes + 1, assignment)
