"""An agent that answers a question by writing Python, with its tool calls starting while the model still writes.

    pip install ./host/python openai
    OPENAI_API_KEY=... python examples/agent/agent.py --model MODEL "Is it warmer where ada or bo lives?"

Any server that speaks OpenAI's chat completions will do: name it in OPENAI_BASE_URL.
"""

import argparse
import asyncio
import json
from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import dataclass, field
from typing import Any

import pysolate
from openai import AsyncOpenAI

MAX_TURNS = 10
#: How much of a program's output the model is shown.
MAX_OUTPUT = 20_000
RUN_PYTHON: Any = {
    "type": "function",
    "function": {
        "name": "run_python",
        "description": "Run a Python program in a fresh sandbox. It returns the output and the last expression.",
        "parameters": {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]},
    },
}
CITIES = {"ada": "Lisbon", "bo": "Oslo", "cy": "Lima"}


@pysolate.tool(effect="silent-read", temporal="leased", lease="5m", speculation="budgeted")
async def get_user(name: str) -> dict[str, str]:
    """A colleague's name and city."""
    await asyncio.sleep(0.3)
    if name not in CITIES:
        raise pysolate.ToolError(f"nobody is named {name}", {"known": list(CITIES)})
    return {"name": name, "city": CITIES[name]}


@pysolate.tool(effect="silent-read", temporal="leased", lease="10m", speculation="budgeted")
async def get_temperature(city: str) -> float:
    """A made-up temperature, in degrees Celsius."""
    await asyncio.sleep(0.3)
    return {"Lisbon": 24.5, "Oslo": 11.0}.get(city, 18.0)


@dataclass
class Call:
    """One tool call of the model's. Its run starts with its first fragment."""

    id: str = ""
    name: str = ""
    fragments: list[str] = field(default_factory=list)
    queue: "asyncio.Queue[str | None]" = field(default_factory=asyncio.Queue)

    async def arguments(self) -> AsyncIterator[str]:
        while (fragment := await self.queue.get()) is not None:
            yield fragment

    async def answer(self, runtime: pysolate.Runtime) -> str:
        if self.name != "run_python":
            return f"There is no function {self.name!r}. Call run_python, and use the tools inside the program."
        try:
            result = await runtime.run_async(pysolate.code_from_arguments(self.arguments()))
        except pysolate.StreamError as error:
            return f"Nothing ran: {error}"
        report = {"status": result.status, "stdout": result.stdout, "value": result.value, "error": result.error}
        return json.dumps(report)[:MAX_OUTPUT]


async def take_turn(stream: AsyncIterable[Any], runtime: pysolate.Runtime) -> list[Any]:
    """Reads one reply of the model's, and gives it with the answers to its calls."""
    text: list[str] = []
    calls: dict[int, Call] = {}
    answers: dict[int, asyncio.Task[str]] = {}
    finished = False
    try:
        async for chunk in stream:
            for choice in chunk.choices:
                finished |= choice.finish_reason is not None
                text.append(choice.delta.content or "")
                for delta in choice.delta.tool_calls or ():
                    if delta.index not in calls:
                        calls[delta.index] = Call(delta.id, delta.function.name)
                        answers[delta.index] = asyncio.create_task(calls[delta.index].answer(runtime))
                    fragment = delta.function and delta.function.arguments or ""
                    calls[delta.index].fragments.append(fragment)
                    calls[delta.index].queue.put_nowait(fragment)
        if not finished:
            raise ConnectionError("the model's reply broke off, so nothing ran")
        # Ending a call's arguments seals its program. One at a time keeps their effects in the model's order.
        replies = []
        for index, call in calls.items():
            call.queue.put_nowait(None)
            replies.append({"role": "tool", "tool_call_id": call.id, "content": await answers[index]})
    finally:
        for answer in answers.values():
            answer.cancel()
    made = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": "".join(call.fragments)}}
        for call in calls.values()
    ]
    return [{"role": "assistant", "content": "".join(text), **({"tool_calls": made} if made else {})}, *replies]


async def ask(client: AsyncOpenAI, model: str, runtime: pysolate.Runtime, question: str) -> str:
    messages: list[Any] = [
        {"role": "system", "content": f"Answer by writing Python for run_python.\n\n{runtime.stubs()}"},
        {"role": "user", "content": question},
    ]
    for _ in range(MAX_TURNS):
        stream = await client.chat.completions.create(model=model, messages=messages, tools=[RUN_PYTHON], stream=True)
        async with stream:
            messages += await take_turn(stream, runtime)
        if messages[-1]["role"] == "assistant":
            return str(messages[-1]["content"])
    return f"The model had no answer after {MAX_TURNS} turns."


async def main() -> None:
    parser = argparse.ArgumentParser(description="Answers a question by writing Python.")
    parser.add_argument("--model", required=True)
    parser.add_argument("question")
    arguments = parser.parse_args()
    async with AsyncOpenAI() as client:
        runtime = pysolate.Runtime(tools=[get_user, get_temperature])
        print(await ask(client, arguments.model, runtime, arguments.question))


if __name__ == "__main__":
    asyncio.run(main())
