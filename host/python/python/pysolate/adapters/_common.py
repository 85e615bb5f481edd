"""What the adapters for agent frameworks share: their options, their sessions, and what a model is told of a cell."""

import keyword
import re
import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from .._described import Described
from .._errors import ConfigError, ToolError
from .._result import Proposal, Result
from .._runtime import Runtime, Tools
from .._session import Session
from .._settings import Mounts, Path
from .._tools import tool
from .._types import Keys, Limits, Pending

NAME = "run_python"
PURPOSE = (
    "Runs a Python program, and returns what it printed and the value of its last expression. "
    "One program can make many of the tool calls below, and return only what matters of their results."
)
CODE = {"type": "string", "description": "The program's source."}
ARGUMENTS: dict[str, Any] = {"type": "object", "properties": {"code": CODE}, "required": ["code"]}
#: The key under which a reply names the state that its cell left.
STATE = "pysolate_state"
GONE = "The variables of earlier programs are gone, so this one started afresh."
#: A framework's tools may call models.
TIMEOUT = "5m"
MAX_STATES = 1024
MAX_SHOWN = 50_000
MAX_EFFECTS = 20


class Options(TypedDict, total=False):
    """The keywords that every adapter takes."""

    #: By a tool's name, the keys that `pysolate.tool` takes.
    contracts: Mapping[str, Keys]
    #: A configuration file, and plain functions, for further tools.
    config: Path
    functions: Tools
    mounts: Mounts
    limits: Limits
    #: Asked about each call of a tool whose contract has `approval`.
    approve: Callable[[Proposal], bool | str]


class Sandbox:
    def __init__(self, options: Options) -> None:
        for name in options.keys() - Options.__optional_keys__:
            raise TypeError(f"an adapter has no keyword {name!r}; it has {', '.join(Options.__annotations__)}")
        self.contracts, self.approve = options.get("contracts", {}), options.get("approve")
        self._config, self._functions = options.get("config"), list(options.get("functions", ()))
        self._mounts, self._limits = list(options.get("mounts", ())), options.get("limits", {})
        self._states: OrderedDict[str, Session] = OrderedDict()
        self._lock = threading.Lock()

    def check_contracts(self, names: Iterable[str]) -> None:
        known = sorted(names)
        for name in self.contracts.keys() - known:
            raise ConfigError(f"contracts names no tool in {name!r}; a program has {', '.join(known) or 'none'}")

    def runtime(self, tools: Mapping[str, Callable[..., Any]]) -> Runtime:
        """`tools` has them by the framework's own names."""
        keys: dict[str, Any] = {name: {"name": python_name(name), **self.contracts.get(name, {})} for name in tools}
        offered = [*(tool(function, **keys[name]) for name, function in tools.items()), *self._functions]
        if self._config is not None:
            return Runtime.from_config(self._config, tools=offered, mounts=self._mounts, limits=self._limits)
        return Runtime(offered, mounts=self._mounts, limits={"timeout": TIMEOUT, **self._limits})

    def keep(self, session: Session, name: str | None = None) -> str:
        """Names its state. A conversation's history carries the name, so each branch of one has its own state."""
        name = name or secrets.token_urlsafe(12)
        with self._lock:
            self._states[name] = session
            self._states.move_to_end(name)
            if len(self._states) > MAX_STATES:
                self._states.popitem(last=False)
        return name

    def has(self, state: str) -> bool:
        return state in self._states

    def cell(self, runtime: Runtime, state: str | None) -> "Cell":
        """One that starts from the state of this name."""
        cell = Cell(runtime.session(), self.approve)
        with self._lock:
            if state is not None and state in self._states:
                self._states.move_to_end(state)
                cell.session.restore(self._states[state])
            elif state is not None:
                cell.notes.append(GONE)
        return cell


def python_name(name: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return f"_{name}" if name[:1].isdigit() else f"{name}_" if keyword.iskeyword(name) else name


def describe(runtime: Runtime, direct: Iterable[str] = ()) -> str:
    """The description of `run_python`. `direct` names the tools that a model must call itself."""
    others = ", ".join(direct)
    return f"{PURPOSE}{others and f' A program cannot call these, so call them yourself: {others}.'}\n\n" + (
        runtime.session().stubs()
    )


def define(session: Session, variables: Mapping[str, Any]) -> None:
    """Makes plain data into a session's globals."""
    result = session.run("globals().update(inputs)", inputs=dict(variables), plm="off")
    if result.error is not None:
        raise ConfigError(f"the variables cannot be defined: {result.error.message}")


@dataclass
class Cell:
    """One program, through any suspensions."""

    session: Session
    approve: Callable[[Proposal], bool | str] | None = None
    stdout: str = ""
    stderr: str = ""
    notes: list[str] = field(default_factory=list)
    #: What tools have raised that their framework would not show to a model.
    hidden: list[tuple[str, Exception]] = field(default_factory=list)

    def add(self, result: Result) -> list[Pending]:
        self.result, self.stdout, self.stderr = result, self.stdout + result.stdout, self.stderr + result.stderr
        self.stdout += "".join(f"{output.get('text/plain', list(output))}\n" for output in result.outputs)
        return result.pending if result.status == "suspended" else []

    def run(self, code: str) -> None:
        pending = self.add(self.session.run(code))
        while pending:
            pending = self.add(self.session.resume(self._answers(pending)))

    async def run_async(self, code: Any) -> None:
        pending = self.add(await self.session.run_async(code))
        while pending:
            pending = self.add(await self.session.resume_async(self._answers(pending)))

    def _answers(self, pending: list[Pending]) -> dict[str, dict[str, Any]]:
        answers: dict[str, dict[str, Any]] = {}
        try:
            for it in pending:
                proposal = Proposal(tool=it.tool, args=it.args, line=it.line)
                answer = "there is nobody to ask" if self.approve is None else self.approve(proposal)
                answers[it.id] = decision(answer is True, answer if isinstance(answer, str) else None)
        except BaseException:
            self.session.abandon()
            raise
        return answers

    def hide(self, error: Exception) -> ToolError:
        """What the program gets in place of such an exception."""
        self.hidden.append((f"its error {len(self.hidden) + 1} is the Host's to handle", error))
        return ToolError(f"it raised {type(error).__name__}, and {self.hidden[-1][0]}", kind="unknown")

    def raise_hidden(self) -> None:
        """One that ended the program goes to the framework, as it would from a direct call."""
        for words, error in self.hidden:
            if self.result.status == "error" and self.result.error and words in self.result.error.message:
                raise error

    @property
    def failed(self) -> bool:
        return self.result.status != "ok"

    def failure(self) -> str:
        """Its traceback or its limit, and the effects that it has had."""
        result, parts = self.result, [cut(self.stderr.rstrip())]
        if result.error is not None and (result.status != "error" or not self.stderr):
            parts.append(f"{result.error.type}: {result.error.message}")
        if result.status != "error":
            parts.append("The cell is undone, apart from its tool calls.")
        effects = [call for call in result.calls if call.effect]
        parts += ["These calls were made, so do not repeat them:"] if effects else []
        for call in effects[:MAX_EFFECTS]:
            state = "took effect" if call.effect == "done" else "may have taken effect"
            parts.append(f"line {call.line}: {call.tool}({call.args!r:.200}) {state}")
        parts += [f"and {len(effects) - MAX_EFFECTS} more"] if len(effects) > MAX_EFFECTS else []
        return "\n".join(filter(None, parts))

    def reply(self) -> str:
        """All that a model is told."""
        value = "" if self.result.value is None else cut(repr(self.result.value))
        ending = [self.failure()] if self.failed else [cut(self.stderr.rstrip()), value]
        return "\n".join(filter(None, [*self.notes, cut(self.stdout.rstrip("\n")), *ending])) or "It printed nothing."


def decision(approved: bool, reason: str | None) -> dict[str, Any]:
    return {"approved": approved} if approved or not reason else {"approved": False, "reason": reason}


def cut(text: str, most: int = MAX_SHOWN) -> str:
    half = most // 2
    return text if len(text) <= most else f"{text[:half]}\n[{len(text) - 2 * half} characters cut]\n{text[-half:]}"


def by_name(tools: Iterable[Described]) -> dict[str, Callable[..., Any]]:
    named: dict[str, Callable[..., Any]] = {}
    for each in tools:
        if named.setdefault(each.name, each) is not each:
            raise ConfigError(f"two tools are named {each.name!r}; rename one")
    return named
