"""Measures agents on Pysolate beside their frameworks' own executors, in the environment that `run.py` makes.

    target/peers/venv/bin/python benches/peers/frameworks.py

A scripted model writes the same three steps for each: 17 calls of 100 ms, in two loops.
"""

import asyncio
import time
from collections.abc import Callable
from importlib import import_module
from statistics import median
from typing import Any

LATENCY = 0.1
ROUNDS = 5
#: `{a}` is `await` for an executor whose tools are coroutines.
STEPS = [
    "names = {a}list_users()\nprint(names)",
    "users = []\nfor name in names:\n    users.append({a}get_user(name=name))\nprint(len(users))",
    "total = 0\nfor user in users:\n    total += {a}get_budget(team=user['team'])\n{end}",
]
TOTAL = 8 * len("team of user0")
READ = {"effect": "silent-read", "temporal": "leased", "lease": "1m"}
CONTRACTS = dict.fromkeys(["list_users", "get_user", "get_budget"], READ)


def list_users() -> list[str]:
    """Lists the users."""
    time.sleep(LATENCY)
    return [f"user{n}" for n in range(8)]


def get_user(name: str) -> dict[str, str]:
    """Reads a user.

    Args:
        name: Which one.
    """
    time.sleep(LATENCY)
    return {"team": f"team of {name}"}


def get_budget(team: str) -> int:
    """Reads a team's budget.

    Args:
        team: Which one.
    """
    time.sleep(LATENCY)
    return len(team)


TOOLS = [list_users, get_user, get_budget]


def smolagents_run(executor: Any) -> Callable[[], object]:
    smolagents, model = import_module("smolagents"), import_module("smolagents").Model()
    agent = smolagents.CodeAgent(list(map(smolagents.tool, TOOLS)), model, executor=executor, verbosity_level=-1)

    def run() -> object:
        steps = (f"<code>{step.format(a='', end='final_answer(total)')}</code>" for step in STEPS)
        model.generate = lambda *args, **kwargs: smolagents.ChatMessage("assistant", next(steps))
        return agent.run("Add up the budgets.")

    return run


def pydantic_ai_run(capability: Any, tool: str, awaits: str) -> Callable[[], object]:
    ai = import_module("pydantic_ai")

    def answer(messages: list[Any], info: object) -> Any:
        if (step := len(messages) // 2) == len(STEPS):
            return ai.ModelResponse([ai.TextPart(str(messages[-1].parts[0].content))])
        return ai.ModelResponse([ai.ToolCallPart(tool, {"code": STEPS[step].format(a=awaits, end="total")})])

    model = import_module("pydantic_ai.models.function").FunctionModel(answer)
    agent = ai.Agent(model, tools=TOOLS, capabilities=[capability])
    return lambda: int(asyncio.run(agent.run("Add up the budgets.")).output)


def compare(name: str, *runs: Callable[[], object]) -> None:
    samples: list[list[float]] = [[] for _ in runs]
    for _ in range(1 + ROUNDS):
        for run, times in zip(runs, samples, strict=True):
            began = time.perf_counter()
            if (total := run()) != TOTAL:
                raise SystemExit(f"{name} gave {total!r}, and not {TOTAL}")
            times.append((time.perf_counter() - began) * 1000)
    own, plain, early = (median(times[1:]) for times in samples)
    print(f"| {name} | {own:.0f} ms | {plain:.0f} ms, {own / plain:.3f}x | {early:.0f} ms, {own / early:.2f}x |")


def main() -> None:
    executor, run_python = (
        import_module("pysolate.adapters.smolagents").Executor,
        import_module("pysolate.adapters.pydantic_ai").RunPython,
    )
    print("| agent | its own executor | Pysolate, no contracts | with contracts |\n|---|---|---|---|")
    compare("smolagents", *map(smolagents_run, [None, executor(), executor(contracts=CONTRACTS)]))
    compare(
        "pydantic-ai",
        pydantic_ai_run(import_module("pydantic_ai_harness").CodeMode(), "run_code", "await "),
        pydantic_ai_run(run_python(), "run_python", ""),
        pydantic_ai_run(run_python(contracts=CONTRACTS), "run_python", ""),
    )


if __name__ == "__main__":
    main()
