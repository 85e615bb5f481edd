"""Rewrites a program for a runtime whose tools are coroutines, called with keywords. Its calls stay in sequence."""

import ast


def _called(node: ast.AST) -> str:
    """The name of the function or method that a node calls."""
    if not isinstance(node, ast.Call):
        return ""
    return getattr(node.func, "id", None) or getattr(node.func, "attr", "")


def rewrite(code: str, tools: dict[str, list[str]]) -> str:
    """Raises if the program would need more than `async`, `await` and parameter names."""
    tree, awaited = ast.parse(code), set(tools)

    def waits(node: ast.AST) -> bool:
        return any(_called(part) in awaited for part in ast.walk(node))

    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    while more := {function.name for function in functions if waits(function)} - awaited:
        awaited |= more
    callees = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    for node in ast.walk(tree):
        is_passed = isinstance(node, ast.Name) and node.id in awaited and node not in callees
        is_generator = isinstance(node, ast.FunctionDef) and any(isinstance(it, ast.Yield) for it in ast.walk(node))
        if is_passed or ((is_generator or isinstance(node, ast.Lambda | ast.GeneratorExp)) and waits(node)):
            raise RuntimeError("its tools must be awaited, which `map`, a `key` or a plain generator cannot do")

    class Rewriter(ast.NodeTransformer):
        def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
            self.generic_visit(node)
            return ast.AsyncFunctionDef(**dict(ast.iter_fields(node))) if node.name in awaited else node

        def visit_Call(self, node: ast.Call) -> ast.AST:
            self.generic_visit(node)
            if _called(node) in tools:
                named = [ast.keyword(name, value) for name, value in zip(tools[_called(node)], node.args, strict=False)]
                node.args, node.keywords = [], named + node.keywords
            return ast.Await(node) if _called(node) in awaited else node

    return ast.unparse(ast.fix_missing_locations(Rewriter().visit(tree)))
