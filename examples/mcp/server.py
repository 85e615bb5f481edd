"""A shop as an MCP server, on the official SDK. Each price takes 100 ms, as if it came from a remote API."""

import asyncio

from mcp.server.mcpserver import MCPServer
from typing_extensions import TypedDict

server = MCPServer("shop", log_level="WARNING")


class Price(TypedDict):
    item: str
    cents: int


@server.tool()
async def price(item: str) -> Price:
    """What one of an item costs."""
    await asyncio.sleep(0.1)
    return {"item": item, "cents": 60 * len(item)}


@server.tool(name="place-order")
def place_order(items: list[str]) -> str:
    """Buys the items."""
    return f"ordered {', '.join(items)}"


server.run()
