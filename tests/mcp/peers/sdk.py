"""A server on the official SDK. With `http` or `json` it listens on loopback, and first prints its port."""

import asyncio
import os
import socket
import sys
import time
from typing import Annotated, Any

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

server = MCPServer("shop", instructions="Prices are in cents.", log_level="WARNING")
arrived = []
everyone = asyncio.Event()


def note(event):
    with open("events", "a") as events:
        print(event, file=events)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def price(sku: str, count: int = 1) -> dict[str, Any]:
    """What an item costs."""
    return {"sku": sku, "cents": 250 * count}


@server.tool()
async def meet(index: int, of: int) -> int:
    """Answers only once `of` calls are open."""
    arrived.append(index)
    if len(arrived) >= of:
        everyone.set()
    await everyone.wait()
    return index


@server.tool()
async def echo(value: Any, context: Context) -> dict[str, Any]:
    # A notification makes the answer a stream of events.
    await context.report_progress(1, 2)
    return {"value": value}


@server.tool()
async def routed(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    return region


@server.tool()
async def version(context: Context) -> str:
    return context.protocol_version


@server.tool()
async def picture():
    return ["a dot", Image(data=b"\x89PNG\x00\xff", format="png")]


@server.tool()
async def buy(sku: str) -> CallToolResult:
    text = TextContent(type="text", text="out of stock")
    return CallToolResult(content=[text], structured_content={"sku": sku, "left": 0}, is_error=True)


@server.tool()
async def wait() -> None:
    note("waiting")
    try:
        await asyncio.Event().wait()
    finally:
        note("cancelled")


@server.tool()
async def die() -> None:
    os._exit(3)


if "late" in sys.argv:
    # Longer than a client waits before it tries the older handshake.
    time.sleep(11)
if not {"http", "json"} & set(sys.argv):
    note(f"pid {os.getpid()}")
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    app = server.streamable_http_app(json_response=sys.argv[1] == "json")
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
