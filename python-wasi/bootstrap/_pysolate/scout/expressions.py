"""Rewrites expressions so that an unknown spreads through them, and gathers the facts about them on the way.

Rewritten code reaches its helpers by names such as `<call>`, which no program can spell.
"""

import ast
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from _pysolate.rewrite import AWAITED
from _pysolate.scout.facts import CHANGING_METHODS, COMPUTING_METHODS, Facts, is_exit

Result = TypeVar("Result")
Place = dict[str, Any]

LOAD, STORE = ast.Load(), ast.Store()
NO_PARAMETERS = ast.arguments([], [], None, [], [], None, [])
# These look at the frame that calls them.
FRAME_BOUND = {"super", "locals", "globals", "vars", "dir", "eval", "exec"}
# These read all of a generator, so it may as well be a list.
EXHAUSTING = {"sum", "list", "tuple", "set", "frozenset", "dict", "sorted", "min", "max", "join", "Counter"}


def place(node: Any) -> Place:
    return {"lineno": node.lineno, "col_offset": 0}


def helper(at: Place, name: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(f"<{name}>", LOAD, **at), list(args), [], **at)


def method(at: Place, owner: ast.expr, name: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(owner, name, LOAD, **at), list(args), [], **at)


def width(target: ast.expr) -> ast.expr:
    """How many values a loop's target unpacks."""
    return ast.Constant(len(target.elts) if isinstance(target, ast.Tuple | ast.List) else 0, **place(target))


class Expressions:
    def __init__(self, tools: dict[str, int]) -> None:
        self.tools = tools
        self.facts = Facts()
        # Constants that will hold the verdict on skipping some code, with its facts and whether it may be harmless.
        self.verdicts: list[tuple[Any, Facts, bool]] = []
        self.bindings: Counter[str] = Counter()

    def gather(self, rewrite: Callable[..., Result], *args: Any) -> tuple[Result, Facts]:
        """Rewrites some code, and gives the facts about that code alone."""
        outer = self.facts
        facts = self.facts = Facts()
        result = rewrite(*args)
        outer.absorb(facts)
        self.facts = outer
        return result, facts

    def verdict(self, at: Place, facts: Facts) -> Any:
        self.verdicts.append((ast.Constant(False, **at), facts, True))
        return self.verdicts[-1][0]

    def bind(self, name: str) -> None:
        self.facts.binds.add(name)
        self.bindings[name] += 1

    def member(self, node: ast.expr) -> str | None:
        """The name of the tool in a namespace that this spells, if it does."""
        path = ""
        while isinstance(node, ast.Attribute):
            path, node = f".{node.attr}{path}", node.value
        name = node.id + path if path and isinstance(node, ast.Name) else None
        return name if name in self.tools else None

    def expr(self, node: Any) -> Any:
        rewrite = getattr(self, type(node).__name__, self.children)
        return rewrite(node)

    def children(self, node: Any) -> Any:
        for field in node._fields:
            child = getattr(node, field)
            if isinstance(child, ast.expr):
                setattr(node, field, self.expr(child))
            elif isinstance(child, list):
                child[:] = [self.expr(item) if isinstance(item, ast.AST) else item for item in child]
        return node

    # Each method below is named after the kind of node that it rewrites.

    def Constant(self, node: ast.Constant) -> ast.expr:
        return node

    def Name(self, node: ast.Name) -> ast.expr:
        if type(node.ctx) is ast.Load:
            self.facts.reads.add(node.id)
        else:
            self.bind(node.id)
        return node

    def Attribute(self, node: ast.Attribute) -> ast.expr:
        if type(node.ctx) is not ast.Load:
            self.facts.note_change(node.value, node.attr)
        elif tool := self.member(node):
            self.facts.reads.add(tool)
            return node
        node.value = self.expr(node.value)
        return node

    def Subscript(self, node: ast.Subscript) -> ast.expr:
        if type(node.ctx) is not ast.Load:
            self.facts.note_change(node.value)
            node.value = node.value if isinstance(node.value, ast.Name) else self.expr(node.value)
        elif isinstance(node.slice, ast.Constant) and isinstance(node.slice.value, str):
            node.value = self.expr(node.value)
        else:
            node.value = helper(place(node), "whole", self.expr(node.value))
        node.slice = self.expr(node.slice)
        return node

    def Call(self, node: ast.Call, through: str = "call") -> ast.expr:
        callee = node.func
        marker: ast.Call | None = None
        if isinstance(callee, ast.Call) and isinstance(callee.func, ast.Name) and callee.func.id == AWAITED:
            marker = callee
            callee = marker.args[0]
        name = callee.id if isinstance(callee, ast.Name) else callee.attr if isinstance(callee, ast.Attribute) else ""
        if is_exit(node):
            self.facts.exits.add("exit")
        if isinstance(callee, ast.Name):
            self.facts.calls.add(name)
        elif tool := self.member(callee):
            self.facts.calls.add(name := tool)
        elif isinstance(callee, ast.Attribute) and name in CHANGING_METHODS:
            self.facts.note_change(callee.value)
        else:
            self.facts.opaque |= name not in COMPUTING_METHODS
        # A function given as a key is called too.
        self.facts.calls.update(k.value.id for k in node.keywords if k.arg == "key" and isinstance(k.value, ast.Name))

        callee = callee if through == "mutate" else self.expr(callee)
        args = [self.argument(argument, name) for argument in node.args]
        keywords = [self.children(keyword) for keyword in node.keywords]
        at = place(node)
        if isinstance(callee, ast.Name) and name in FRAME_BOUND:
            return ast.Call(callee, args, keywords, **at)
        if marker is not None:
            marker.args[0], callee = callee, marker
        return ast.Call(ast.Name(f"<{through}>", LOAD, **at), [callee, *args], keywords, **at)

    def argument(self, node: ast.expr, callee: str) -> Any:
        if isinstance(node, ast.GeneratorExp) and callee in EXHAUSTING:
            return self.comprehension(node, node.elt, "list")
        if isinstance(node, ast.GeneratorExp) and callee == "next" and len(node.generators) == 1:
            return self.search(node)
        return self.expr(node)

    def BoolOp(self, node: ast.BoolOp) -> ast.expr:
        at, first, rest = place(node), self.expr(node.values[0]), node.values[1:]
        later, facts = self.gather(self.expr, ast.BoolOp(node.op, rest, **at) if rest[1:] else rest[0])
        wanted = ast.Constant(isinstance(node.op, ast.And), **at)
        return ast.IfExp(helper(at, "goes_on", first, wanted, self.verdict(at, facts)), later, helper(at, "held"), **at)

    def IfExp(self, node: ast.IfExp) -> ast.expr:
        at, test = place(node), self.expr(node.test)
        (then, otherwise), facts = self.gather(lambda: (self.expr(node.body), self.expr(node.orelse)))
        otherwise = ast.IfExp(helper(at, "decided"), otherwise, helper(at, "held"), **at)
        return ast.IfExp(
            helper(at, "goes_on", test, ast.Constant(True, **at), self.verdict(at, facts)), then, otherwise, **at
        )

    def UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        node.operand = self.expr(node.operand)
        return helper(place(node), "negate", node.operand) if isinstance(node.op, ast.Not) else node

    def Compare(self, node: ast.Compare) -> ast.expr:
        node.left, node.comparators = self.expr(node.left), [self.expr(item) for item in node.comparators]
        match node.ops:
            case [ast.Is() | ast.IsNot() | ast.In() | ast.NotIn() as op]:
                at, name = place(node), "same" if isinstance(op, ast.Is | ast.IsNot) else "within"
                test = helper(at, name, node.left, *node.comparators)
                return helper(at, "negate", test) if isinstance(op, ast.IsNot | ast.NotIn) else test
        return node

    def JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        at = place(node)
        return helper(at, "text", *(self.expr(part) for part in node.values))

    def FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        at = place(node)
        spec = self.expr(node.format_spec) if node.format_spec else ast.Constant("", **at)
        return ast.Tuple([self.expr(node.value), ast.Constant(node.conversion, **at), spec], LOAD, **at)

    def TemplateStr(self, node: ast.expr) -> ast.expr:
        self.facts.opaque = True
        return node

    def Lambda(self, node: ast.Lambda) -> ast.expr:
        node.body = self.expr(node.body)
        return node

    def Await(self, node: ast.Await) -> Any:
        self.facts.exits.add("await")
        node.value = helper(place(node), "awaitable", self.expr(node.value))
        return node

    def Yield(self, node: ast.expr) -> Any:
        self.facts.exits.add("yield")
        return self.children(node)

    YieldFrom = Yield

    def ListComp(self, node: ast.ListComp) -> ast.expr:
        return self.comprehension(node, node.elt, "list")

    def SetComp(self, node: ast.SetComp) -> ast.expr:
        return self.comprehension(node, node.elt, "set")

    def DictComp(self, node: ast.DictComp) -> ast.expr:
        return self.comprehension(node, ast.Tuple([node.key, node.value], LOAD, **place(node)), "dict")

    def GeneratorExp(self, node: ast.GeneratorExp) -> ast.expr:
        # Whoever reads it may count its items, so a missed one is never harmless.
        verdict = ast.Constant(False, **place(node))
        node.elt, facts = self.gather(self.clauses, node, node.elt, verdict)
        self.verdicts.append((verdict, facts, False))
        return node

    def comprehension(self, node: Any, item: ast.expr, kind: str) -> ast.expr:
        at = place(node)
        verdict = ast.Constant(False, **at)
        item, facts = self.gather(self.clauses, node, item, verdict, kind == "dict")
        self.verdicts.append((verdict, facts, True))
        convert = ast.Constant(None, **at) if kind == "list" else ast.Name(f"<{kind}>", LOAD, **at)
        return helper(at, "built", helper(at, "gaps"), ast.ListComp(item, node.generators, **at), convert)

    def clauses(self, node: Any, item: Any, verdict: ast.expr, paired: bool = False) -> Any:
        at = place(node)
        for clause in node.generators:
            self.bindings.update(name.id for name in ast.walk(clause.target) if isinstance(name, ast.Name))
            clause.iter = self.expr(clause.iter)
            if not clause.is_async:
                loop = helper(at, "Loop", ast.Constant(node.lineno, **at))
                clause.iter = method(at, loop, "clause", clause.iter, width(clause.target), verdict)
            clause.ifs = [helper(at, "keep", self.element(test, verdict), verdict) for test in clause.ifs]
        if paired:
            item.elts = [self.element(part, verdict) for part in item.elts]
            return item
        return self.element(item, verdict)

    def element(self, node: ast.expr, verdict: ast.expr) -> Any:
        """An unknown that stops one element of a comprehension does not stop the rest."""
        node, facts = self.gather(self.expr, node)
        if facts.binds or facts.exits or isinstance(node, ast.Name | ast.Constant):
            return node
        at = place(node)
        return helper(at, "element", ast.Lambda(NO_PARAMETERS, node, **at), verdict)

    def search(self, node: ast.GeneratorExp) -> ast.expr:
        """`next(x for x in items if test)`: each unknown test is a way out of the loop."""
        at, clause, verdict = place(node), node.generators[0], ast.Constant(False, **place(node))
        loop = ast.Name("<search>", LOAD, **at)
        (items, node.elt, tests), facts = self.gather(
            lambda: (
                self.expr(clause.iter),
                self.element(node.elt, verdict),
                [self.element(t, verdict) for t in clause.ifs],
            )
        )
        self.verdicts.append((verdict, facts, False))
        if facts.exits or clause.is_async:
            clause.iter, clause.ifs = items, tests
            return node
        # A first clause names the loop, and evaluates the items where the program does.
        pair = ast.Tuple([ast.Name("<search>", STORE, **at), ast.Name("<items>", STORE, **at)], STORE, **at)
        source = ast.Tuple([ast.Tuple([helper(at, "Loop"), items], LOAD, **at)], LOAD, **at)
        clause.iter = method(at, loop, "clause", ast.Name("<items>", LOAD, **at), width(clause.target), verdict)
        clause.ifs = [method(at, loop, "filter", test) for test in tests]
        node.generators.insert(0, ast.comprehension(pair, source, [], 0))
        return node
