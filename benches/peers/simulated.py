"""The tools that every runtime is given: the same Python functions, in the runtime's own host process."""

import functools
import inspect
import runpy
import time
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

AGENTS = Path(__file__).resolve().parents[1] / "agents"


class Tool(NamedTuple):
    name: str
    function: Callable[..., Any]
    #: Only Pysolate has a use for it.
    contract: dict[str, Any]


@functools.cache
def agent_tools() -> list[Tool]:
    """Those of benches/agents, with their data, latency and contracts, but no HTTP."""
    api = runpy.run_path(str(AGENTS / "api.py"))
    tables = tomllib.loads((AGENTS / "tools.toml").read_text())["tools"]

    def tool(name: str, table: dict[str, Any]) -> Tool:
        def call(*args: object, **kwargs: object) -> Any:
            time.sleep(api["LATENCY"])
            try:
                return api["TOOLS"][name](*args, **kwargs)
            except api["NotFound"] as error:
                raise LookupError(str(error)) from None

        params = inspect.signature(api["TOOLS"][name]).parameters.values()
        signature = inspect.Signature([param.replace(annotation=Any) for param in params], return_annotation=Any)
        vars(call).update(__signature__=signature)
        call.__name__, call.__annotations__ = name, dict.fromkeys([*signature.parameters, "return"], Any)
        contract = {key: value for key, value in table.items() if key not in ("http", "params", "optional")}
        return Tool(name, call, contract)

    return [tool(name, table) for name, table in tables.items()]


def step(n: int) -> int:
    return n + 1


SETS: dict[str, Callable[[], list[Tool]]] = {
    "none": list,
    "step": lambda: [Tool("step", step, {})],
    "agents": agent_tools,
}
