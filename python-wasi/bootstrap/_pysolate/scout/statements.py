"""Rewrites statements so that one which an unknown stops is skipped, and what it would have done is forgotten."""

import ast
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from _pysolate.scout.expressions import LOAD, NO_PARAMETERS, STORE, Expressions, Place, helper, method, place, width
from _pysolate.scout.facts import CHANGING_METHODS, Facts, leaves, tests_for_short
from _pysolate.scout.judge import Judge

UNSURE = "<unsure>"
UNGUARDED = (ast.Pass, ast.Break, ast.Continue, ast.Global, ast.Nonlocal, ast.Import, ast.ImportFrom, ast.TypeAlias)


@dataclass
class Scope:
    """The module or a function."""

    function: Any = None
    facts: Facts = field(default_factory=Facts)
    loops: list[str] = field(default_factory=list)
    returns: list[ast.Return] = field(default_factory=list)
    passes_return: bool = False


def assign(at: Place, name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, STORE, **at)], value, **at)


class Statements(Expressions):
    def __init__(self, tools: dict[str, int]) -> None:
        super().__init__(tools)
        self.scope = Scope(facts=self.facts)
        self.scopes: list[Scope] = []
        self.loops = 0
        self.worklists: set[str] = set()
        self.displays: Counter[str] = Counter()
        # The loops that leave at a short page.
        self.short: set[str] = set()
        # Blocks that will forget what some code does, once it is known which names are local, and whether the real run
        # has already been through that code.
        self.unfinished: list[tuple[list[ast.stmt], Place, Facts, Scope, bool]] = []

    def module(self, tree: ast.Module, bound: Iterable[str], elsewhere: Facts) -> None:
        """`bound` are the globals that earlier cells have set, and `elsewhere` tells of those cells' functions."""
        tree.body = self.block(tree.body)
        self.bindings.update(bound)
        functions = [*((it.function.name, it.facts) for it in self.scopes), ("", elsewhere)]
        judge = Judge(self.tools, self.bindings, self.displays, functions)
        for verdict, facts, possibly in self.verdicts:
            verdict.value = judge.verdict(facts, possibly and not facts.changes and not facts.binds)
        for block, at, facts, scope, is_past in self.unfinished:
            harmless, tools = judge.verdict(facts, True)
            block[:0] = self.forgetting(at, facts, scope, (harmless, () if is_past else tools))
        for scope in self.scopes:
            self.finish(scope)
        at = {"lineno": 1, "col_offset": 0}
        notes: Any = (tuple(self.worklists), tuple(judge.calm))
        futures = sum(isinstance(node, ast.ImportFrom) and node.module == "__future__" for node in tree.body)
        documented = ast.get_docstring(tree) is not None
        tree.body.insert(futures + documented, ast.Expr(helper(at, "begin", ast.Constant(notes, **at)), **at))

    def forgetting(self, at: Place, facts: Facts, scope: Scope, verdict: Any) -> list[ast.stmt]:
        steps: list[ast.stmt] = [
            ast.Expr(helper(at, "gap" if "yield" in facts.exits else "skip", ast.Constant(verdict, **at)), **at)
        ]
        blots = set(facts.blots)
        for name in sorted((facts.changes | facts.augments) - facts.binds):
            if scope.function is None or name in scope.facts.binds or name in scope.facts.augments:
                box = ast.List([ast.Name(name, LOAD, **at)], LOAD, **at)
                known = (ast.Constant(name, **at), ast.Constant(name in facts.augments, **at))
                steps.append(assign(at, name, helper(at, "lose", box, *known)))
            else:
                blots.add(((name,), None))
        for (root, *attributes), last in blots:
            found: ast.expr = ast.Name(root, LOAD, **at)
            for attribute in attributes:
                found = ast.Attribute(found, attribute, LOAD, **at)
            steps.append(
                ast.Expr(helper(at, "blot", ast.Lambda(NO_PARAMETERS, found, **at), ast.Constant(last, **at)), **at)
            )
        return steps + [assign(at, name, helper(at, "Alias")) for name in sorted(facts.binds)]

    def finish(self, scope: Scope) -> None:
        """Makes a function's result unknown once it has gone past a `return`."""
        if not scope.passes_return or "yield" in scope.facts.exits:
            return
        at = place(scope.function)
        last = ast.Return(None, **at)
        scope.function.body = [assign(at, UNSURE, ast.Constant(False, **at)), *scope.function.body, last]
        for node in (*scope.returns, last):
            node.value = helper(at, "result", node.value or ast.Constant(None, **at), ast.Name(UNSURE, LOAD, **at))

    def forget(self, at: Place, facts: Facts) -> list[ast.stmt]:
        """What runs in place of some code, including what it takes not to follow that code's ways out."""
        block: list[ast.stmt] = []
        self.unfinished.append((block, at, facts, self.scope, False))
        exits, loops = facts.exits, [ast.Name(name, LOAD, **at) for name in self.scope.loops]
        if exits & {"return", "exit"}:
            block.append(ast.Expr(helper(at, "assume", ast.Constant(True, **at), *loops), **at))
        elif exits & {"break", "continue"}:
            block.append(ast.Expr(helper(at, "assume", ast.Constant("break" in exits, **at), *loops[-1:]), **at))
        if "return" in exits:
            self.scope.passes_return = True
            block.append(assign(at, UNSURE, ast.Constant(True, **at)))
        return block

    def block(self, nodes: list[ast.stmt]) -> list[ast.stmt]:
        return [self.statement(node) for node in nodes]

    def statement(self, node: Any) -> Any:
        if isinstance(node, UNGUARDED) or isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return self.note(node)
        at = place(node)
        compound = getattr(self, f"{type(node).__name__}_", None)
        body, facts = self.gather(compound or self.simple, node)
        if isinstance(node, ast.Raise):
            self.facts.exits.add("raise")
        instead = self.forget(at, facts)
        if isinstance(node, ast.Return):
            self.facts.exits.add("return")
            self.scope.returns.append(node)
            instead.append(ast.Return(helper(at, "Alias") if node.value else None, **at))
        caught = ast.Name("<Blocked>", LOAD, **at) if compound or isinstance(node, ast.Raise) else helper(at, "caught")
        handler = ast.ExceptHandler(caught, None, [], **at)
        handler.body = instead
        return ast.Try(body, [handler], [], [], **at)

    def note(self, node: Any) -> Any:
        match node:
            case ast.Break() | ast.Continue():
                self.facts.exits.add(type(node).__name__.lower())
            case ast.Global() | ast.Nonlocal():
                # Whoever skips a call to this function does not know to forget these.
                self.scope.facts.opaque = True
            case ast.Import() | ast.ImportFrom():
                for alias in node.names:
                    if alias.name != "*":
                        self.bind(alias.asname or alias.name.partition(".")[0])
        return node

    def simple(self, node: Any) -> list[ast.stmt]:
        match node:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(), name) as callee) as call) if (
                name in CHANGING_METHODS and not self.member(callee)
            ):
                node.value = self.Call(call, "mutate")
            case ast.AugAssign(ast.Name(name)):
                self.facts.augments.add(name)
                node.value = self.expr(node.value)
            case ast.Assign([ast.Name(name)], ast.List() | ast.Dict() | ast.Set() | ast.ListComp() | ast.DictComp()):
                self.displays[name] += 1
                self.children(node)
            case ast.AnnAssign():
                node.target, node.value = self.expr(node.target), node.value and self.expr(node.value)
            case _:
                self.children(node)
        return [node]

    # Each method below is named after the kind of compound statement that it rewrites.

    def If_(self, node: ast.If) -> list[ast.stmt]:
        leaving = (leaves(node.body), leaves(node.orelse))
        if any(leaving) and tests_for_short(node.test):
            self.short.update(self.scope.loops[-1:])
        at, test = place(node), self.expr(node.test)
        node.body, first = self.gather(self.block, node.body)
        node.orelse, second = self.gather(self.block, node.orelse)
        if leaving[0] == leaving[1]:
            node.test = helper(at, "decide", test)
            return [node]
        guard = ast.If(helper(at, "doubts", test, ast.Constant(leaving[1], **at)), [], [], **at)
        guard.body = self.forget(at, first if leaving[0] else second)
        node.test = helper(at, "held")
        return [guard, node]

    def While_(self, node: Any) -> list[ast.stmt]:
        self.loops += 1
        at, name = place(node), f"<loop {self.loops}>"
        loop = ast.Name(name, LOAD, **at)
        if isinstance(node, ast.For):
            node.iter = method(at, loop, "over", self.expr(node.iter), width(node.target))
        elif isinstance(node, ast.While):
            self.short.update([name] if tests_for_short(node.test) else [])
            node.test = method(at, loop, "test", self.expr(node.test))
        if not isinstance(node, ast.While):
            node.target, targets = self.gather(self.expr, node.target)
        self.scope.loops.append(name)
        node.body, facts = self.gather(self.block, node.body)
        self.scope.loops.pop()
        if isinstance(node, ast.For):
            node.body.insert(0, ast.If(method(at, loop, "left_out"), self.past_rounds(at, facts, targets), [], **at))
        self.facts.exits -= {"break", "continue"}
        self.worklists |= (self.facts.changes | self.facts.augments) & self.facts.reads
        # A loop that may have been left by `break` may not run its `else`.
        end = ast.Expr(method(at, loop, "end"), **at)
        node.orelse = [end, *self.block(node.orelse)] if node.orelse else []
        told = (ast.Constant(node.lineno, **at), ast.Constant(name in self.short, **at))
        return [assign(at, name, helper(at, "Loop", *told)), node, end]

    def past_rounds(self, at: Place, body: Facts, targets: Facts) -> list[ast.stmt]:
        """Forgets what rounds did that took no way out. The targets already hold the next round's items."""
        block: list[ast.stmt] = []
        body.exits &= {"yield", "await"}
        for names in (body.binds, body.augments, body.changes):
            names -= targets.binds
        body.blots = {blot for blot in body.blots if blot[0][0] not in targets.binds}
        self.unfinished.append((block, at, body, self.scope, True))
        return block

    For_ = AsyncFor_ = While_

    def trying(self, at: Place, body: list[ast.stmt]) -> list[ast.stmt]:
        return [ast.With([ast.withitem(helper(at, "Trying"))], body, **at)]

    def Try_(self, node: Any) -> list[ast.stmt]:
        node.body = self.block(node.body)
        for handler in node.handlers:
            handler.body = self.block(handler.body)
        node.orelse = self.block(node.orelse)
        node.finalbody, facts = self.gather(self.block, node.finalbody)
        if node.handlers or facts.exits:
            node.body = self.trying(place(node), node.body)
        return [node]

    TryStar_ = Try_

    def With_(self, node: Any) -> list[ast.stmt]:
        callees = [getattr(item.context_expr, "func", None) for item in node.items]
        node.items = [self.children(item) for item in node.items]
        node.body = self.block(node.body)
        # Any manager but a file may swallow an exception.
        if not all(isinstance(callee, ast.Name) and callee.id == "open" for callee in callees):
            node.body = self.trying(place(node), node.body)
        return [node]

    AsyncWith_ = With_

    def Match_(self, node: ast.Match) -> list[ast.stmt]:
        node.subject = helper(place(node), "known", self.expr(node.subject))
        for case in node.cases:
            for pattern in ast.walk(case.pattern):
                if name := getattr(pattern, "name", None) or getattr(pattern, "rest", None):
                    self.bind(name)
            case.guard, case.body = case.guard and self.expr(case.guard), self.block(case.body)
        return [node]

    def FunctionDef_(self, node: Any) -> list[ast.stmt]:
        self.facts.binds.add(node.name)
        self.function(node)
        return [node]

    AsyncFunctionDef_ = FunctionDef_

    def function(self, node: Any) -> None:
        outer, outer_facts = self.scope, self.facts
        self.scope = Scope(node)
        self.facts = self.scope.facts
        # Calling a decorated function may run anything.
        self.facts.opaque = bool(node.decorator_list) or outer.function is not None
        for parameter in ast.walk(node.args):
            if isinstance(parameter, ast.arg):
                self.bind(parameter.arg)
                self.facts.parameters.add(parameter.arg)
        node.body = self.block(node.body)
        self.scopes.append(self.scope)
        self.bindings[node.name] += 1
        self.scope, self.facts = outer, outer_facts

    def ClassDef_(self, node: ast.ClassDef) -> list[ast.stmt]:
        """A class's own statements are left alone, since its metaclass sees every name that they bind."""
        self.bind(node.name)
        for member in node.body:
            if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef):
                self.function(member)
                self.scopes[-1].facts.opaque = True
        return [node]
