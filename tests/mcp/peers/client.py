"""The official SDK's client, run as: client.py SCENARIO MODE COMMAND... It fails if the server disappoints it."""

import asyncio
import os
import sys
from pathlib import Path

from mcp import Client, MCPError, StdioServerParameters
from mcp.types import ElicitResult


async def run(client, code):
    result = await client.call_tool("run_python", {"code": code})
    return result.is_error, result.content[0].text, result.structured_content


async def seen(event):
    while event not in Path("events").read_text():
        await asyncio.sleep(0.01)


async def results(client):
    [tool] = (await client.list_tools()).tools
    assert (tool.name, tool.input_schema["required"]) == ("run_python", ["code"])

    failed, text, data = await run(client, "x = print('é')\n{'z': 2**63, 'a': [1.5, None]}")
    assert (failed, text) == (False, 'é\n[value]\n{"z": 9223372036854775808, "a": [1.5, None]}'), text
    assert (data["status"], data["stdout"]) == ("ok", "é\n")
    assert list(data["value"].items()) == [("z", 2**63), ("a", [1.5, None])]
    assert (await run(client, "[10**30 + 1]"))[2]["value"] == [f"{10**30 + 1}"]
    assert "printed nothing" in (await run(client, "y = input"))[1]

    failed, text, data = await run(client, "print('before')\nx")
    assert failed and text.startswith("before\n[stderr]\nTraceback") and "NameError" in text, text
    assert (data["error"]["type"], data["error"]["line"]) == ("NameError", 2)
    assert "EOFError" in (await run(client, "input()"))[1]
    assert (await run(client, "raise SystemExit(4)"))[0]

    failed, text, data = await run(client, "print('a' + '.' * 500_000 + 'z')")
    assert not failed and len(text) < 300_000 and "bytes left out" in text and text[0] + text[-2] == "az"
    failed, text, data = await run(client, "while True: print('.' * 100_000)")
    assert failed and data["status"] == "limit" and "[stopped]" in text and "output limit" in text

    async def cell(code, session="mine"):
        return (await client.call_tool("run_python", {"code": code, "session": session})).structured_content

    assert (await cell("n = 0\nopen('f', 'w').write('ab')"))["files"] == '"/tmp/f" (2 bytes)\n'
    assert all(data["kept"] for data in await asyncio.gather(*(cell("n += 1") for _ in range(5))))
    assert not (await cell("n = 0\nwhile True: print('.' * 100_000)"))["kept"]
    assert [(await cell("n", name))["value"] for name in ("mine", "other", None)] == [5, None, None]

    refused = await client.call_tool("run_python", {"code": 1})
    assert refused.is_error and '"code"' in refused.content[0].text
    try:
        await client.call_tool("run_perl", {"code": ""})
    except MCPError as error:
        assert "call run_python" in str(error)
    else:
        raise AssertionError("an unknown tool ran")


async def code_mode(client):
    [tool] = (await client.list_tools()).tools
    assert "class shop:" in tool.description and "def price(sku: str, count: int = 1)" in tool.description
    _, text, data = await run(client, "sum(shop.price(sku, 2)['cents'] for sku in 'abc')")
    assert data["value"] == 1500, text

    # None of these ends until all four have begun, and a fifth run keeps a processor busy.
    spinning = asyncio.create_task(run(client, "while True: pass"))
    meetings = await asyncio.gather(*(run(client, f"shop.meet({index}, of=4)") for index in range(4)))
    assert [data["value"] for _, _, data in meetings] == [0, 1, 2, 3], meetings
    assert not spinning.done()
    spinning.cancel()

    waiting = asyncio.create_task(run(client, "shop.wait()"))
    await seen("waiting")
    waiting.cancel()
    await seen("cancelled")
    assert (await run(client, "shop.price('a')['cents']"))[2]["value"] == 250


async def person(context, params):
    return (
        ElicitResult(action="accept", content={}) if 'sku="yes"' in params.message else ElicitResult(action="decline")
    )


async def approvals(client):
    code = "seen = []\nfor sku in ['no', 'yes']:\n    try: seen.append(shop.price(sku)['cents'])\n"
    code += "    except ToolError as error: seen.append(str(error))\nseen"
    for session in (None, "mine"):
        result = await client.call_tool("run_python", {"code": code, "session": session})
        refusal, cents = result.structured_content["value"]
        assert "refused" in refusal and cents == 250, result


async def nobody(client):
    assert "cannot ask" in (await run(client, "shop.price('yes')"))[1]


async def main(scenario, mode, command, *args):
    server = StdioServerParameters(command=command, args=list(args), env=dict(os.environ))
    asked = person if scenario == "approvals" else None
    async with asyncio.timeout(900), Client(server, mode=mode, elicitation_callback=asked) as client:
        await globals()[scenario](client)
        print(client.protocol_version)


asyncio.run(main(*sys.argv[1:]))
