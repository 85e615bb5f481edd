"""Runs the programs of `dspy.RLM` and its kin: `dspy.RLM(signature, interpreter_factory=Interpreter)`."""

import functools
from collections.abc import Callable
from typing import Any

from dspy.primitives.code_interpreter import CodeExecutionError, CodeInterpreterError, FinalOutput
from typing_extensions import Unpack

from .._described import Described, is_from, shown
from .._errors import Error
from .._session import Session
from .._tools import is_async
from ._common import Cell, Options, Sandbox, define

__all__ = ["Interpreter"]


class Interpreter:
    """A `CodeInterpreter`, with one session until `shutdown`."""

    execution_instructions = (
        "Code runs on CPython 3.14 with its standard library, in a sandbox with no network and no pip. Variables, "
        "imports and files in /tmp persist. Tools take and return plain data, and raise ToolError."
    )

    def __init__(
        self,
        tools: dict[str, Callable[..., Any]] | None = None,
        output_fields: list[dict[str, Any]] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self.tools, self.output_fields = dict(tools or {}), output_fields
        self._sandbox = Sandbox(options)
        self._session: Session | None = None
        self._offered: object = None
        self._is_shut_down = False

    @classmethod
    def factory(cls, **options: Unpack[Options]) -> Callable[[], "Interpreter"]:
        """An `interpreter_factory` whose interpreters have these options."""
        make = functools.partial(cls, **options)
        vars(make)["execution_instructions"] = cls.execution_instructions
        return make

    def provide_dspy(self) -> None:
        """Raising here keeps DSPy from telling the model that it can start sub-agents."""
        raise CodeExecutionError("dspy cannot be imported in the guest")

    def start(self) -> None:
        self._current()

    def _current(self) -> Session:
        """The session, with the tools as they are now: DSPy changes them in place."""
        if self._is_shut_down:
            raise CodeInterpreterError("this interpreter is shut down; make a new one")
        tools = {name: function for name, function in self.tools.items() if not name.startswith("__")}
        fields = [field["name"] for field in self.output_fields or [{"name": "output"}]]
        if self._session is None or self._offered != (tools, fields):
            self._sandbox.check_contracts(tools)
            offered = {name: _showing_errors(function) for name, function in tools.items()}
            schema = {"properties": {name: {} for name in fields}, "required": fields}
            offered["SUBMIT"] = Described("SUBMIT", "Gives the outputs.", schema, dict, keys={"final": True})
            session = self._sandbox.runtime(offered).session()
            if self._session is not None:
                session.restore(self._session)
            self._session, self._offered = session, (tools, fields)
        return self._session

    def execute(self, code: str, variables: dict[str, Any] | None = None) -> Any:
        try:
            cell = Cell(self._current(), self._sandbox.approve)
            if variables:
                define(cell.session, variables)
            cell.run(code)
        except (Error, TypeError, ValueError) as error:
            raise CodeInterpreterError(str(error)) from error
        result = cell.result
        if cell.failed:
            is_syntax = result.error is not None and result.error.type in ("SyntaxError", "IndentationError")
            raise (SyntaxError if is_syntax else CodeExecutionError)(cell.reply())
        if result.ended_by is not None:
            return FinalOutput(result.value)
        return cell.reply() if cell.stdout or cell.stderr or result.value is not None else None

    def shutdown(self) -> None:
        self._session, self._is_shut_down = None, True

    def __enter__(self) -> "Interpreter":
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()


def _showing_errors(function: Any) -> Callable[..., Any]:
    if is_from("dspy", function) and hasattr(function, "func"):
        function = function.func

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            raise shown(error) from error

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        try:
            return await function(*args, **kwargs)
        except Exception as error:
            raise shown(error) from error

    return functools.wraps(function)(call_async if is_async(function) else call)
