"""Runs a `CodeAgent`'s programs: `CodeAgent(tools, model, executor=Executor())`."""

from typing import Any

from smolagents.local_python_executor import CodeOutput, InterpreterError, PythonExecutor
from typing_extensions import Unpack

from .._described import of_smolagents
from .._tools import tool
from ._common import Cell, Options, Sandbox, cut, define

__all__ = ["Executor"]

FINAL = "final_answer"


class Executor(PythonExecutor):
    """One agent's session. As with smolagents' own executor, it lasts from one of the agent's runs to the next."""

    def __init__(self, **options: Unpack[Options]) -> None:
        self._sandbox = Sandbox(options)
        self._tools: dict[str, Any] = {}
        self.session = self._sandbox.runtime({}).session()
        self._empty = self.session.fork()
        #: The agent reads what a failed program printed from here.
        self.state = {"_print_outputs": ""}

    def send_tools(self, tools: dict[str, Any]) -> None:
        if tools == self._tools:
            return
        self._sandbox.check_contracts(tools)
        offered = {name: tool(of_smolagents(each, name), final=name == FINAL) for name, each in tools.items()}
        session = self._sandbox.runtime(offered).session()
        session.restore(self.session)
        self.session, self._tools = session, dict(tools)

    def send_variables(self, variables: dict[str, Any]) -> None:
        if variables:
            define(self.session, variables)

    def __call__(self, code_action: str) -> CodeOutput:
        cell = Cell(self.session, self._sandbox.approve)
        cell.run(code_action)
        self.state["_print_outputs"] = cut(cell.stdout)
        if cell.failed:
            raise InterpreterError(cell.failure())
        is_final = cell.result.ended_by is not None
        return CodeOutput(output=cell.result.value, logs=cut(cell.stdout + cell.stderr), is_final_answer=is_final)

    def cleanup(self) -> None:
        """Forgets the session's state."""
        self.session.restore(self._empty)
