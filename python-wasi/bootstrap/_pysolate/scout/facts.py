"""What a stretch of the program could do, which is what the scout must forget when it skips that stretch."""

import ast

from _pysolate.scout.unknown import READING_METHODS

Path = tuple[str, ...]

CHANGING_METHODS = frozenset(
    """append appendleft extend extendleft add update insert setdefault remove discard pop popleft clear sort
    reverse""".split()
)
COMPUTING_FUNCTIONS = frozenset(
    """print len str repr int float bool round abs isinstance range any all format sum min max sorted list tuple dict
    set frozenset enumerate zip reversed divmod ord chr type""".split()
)
COMPUTING_METHODS = READING_METHODS | {"dumps", "loads", "sleep"}


class Facts:
    __slots__ = ("binds", "augments", "changes", "blots", "reads", "calls", "exits", "opaque", "parameters")

    def __init__(self) -> None:
        self.binds: set[str] = set()
        # Names on the left of `+=` and its kin.
        self.augments: set[str] = set()
        # Names whose own container it changes.
        self.changes: set[str] = set()
        # Other objects that it changes, each with the attribute that it sets, if any.
        self.blots: set[tuple[Path, str | None]] = set()
        self.reads: set[str] = set()
        # The names that it calls.
        self.calls: set[str] = set()
        # Any of "break", "continue", "return", "raise", "exit", "yield" and "await".
        self.exits: set[str] = set()
        # It calls something that is neither a name nor a method that only computes.
        self.opaque = False
        # Only the facts of a whole function have these.
        self.parameters: set[str] = set()

    def absorb(self, other: "Facts") -> None:
        self.binds |= other.binds
        self.augments |= other.augments
        self.changes |= other.changes
        self.blots |= other.blots
        self.reads |= other.reads
        self.calls |= other.calls
        self.exits |= other.exits
        self.opaque |= other.opaque

    def note_change(self, owner: ast.expr, attribute: str | None = None) -> None:
        """Records a store into `owner`, or a method call that changes it."""
        if isinstance(owner, ast.Name) and attribute is None:
            self.changes.add(owner.id)
            return
        names: list[str] = []
        while not isinstance(owner, ast.Name):
            if isinstance(owner, ast.Attribute):
                names.append(owner.attr)
                owner = owner.value
            elif isinstance(owner, ast.Subscript):
                names, attribute, owner = [], None, owner.value
            elif isinstance(owner, ast.Call) and isinstance(owner.func, ast.Attribute):
                names, attribute, owner = [], None, owner.func.value
            else:
                self.opaque = True
                return
        self.blots.add(((owner.id, *reversed(names)), attribute))

    def named(self) -> set[str]:
        return self.reads | self.calls

    def only_computes(self, safe_calls: set[str]) -> bool:
        """Whether it calls nothing that could change an object or end the program, and sets no attribute."""
        return not self.opaque and not self.blots and self.calls <= safe_calls


def is_exit(call: ast.Call) -> bool:
    match call.func:
        case ast.Name("exit" | "quit") | ast.Attribute(ast.Name("sys" | "os"), "exit" | "_exit"):
            return True
    return False


def tests_for_short(test: ast.expr) -> bool:
    """Whether a test compares a length with something other than 0 or 1."""
    match test:
        case ast.BoolOp(_, parts):
            return any(map(tests_for_short, parts))
        case ast.Compare(ast.Call(ast.Name("len")), _, [other]):
            return not (isinstance(other, ast.Constant) and other.value in (0, 1))
    return False


def leaves(block: list[ast.stmt]) -> bool:
    """Whether a block always ends by going somewhere else."""
    match block:
        case [*_, ast.Break() | ast.Continue() | ast.Return() | ast.Raise()]:
            return True
        case [*_, ast.Expr(ast.Call() as call)]:
            return is_exit(call)
        case [*_, ast.If(_, then, otherwise)]:
            return leaves(then) and leaves(otherwise)
    return False
