"""The service behind tools.toml: made-up, deterministic data, and 100 ms for every request.

It listens on loopback, prints its port on its first line, and exits when its standard input closes.
"""

from __future__ import annotations

import asyncio
import hashlib
import json
import sys
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, urlsplit

LATENCY = 0.1
PAGE_SIZE = 10
ISSUES = range(101, 147)
WIKI = "https://wiki.example/"
REPORTS = {
    "ada": ["bo", "cy", "dee"],
    "bo": ["eli", "fay", "gus"],
    "cy": ["hal", "ivy"],
    "dee": ["jo"],
    "eli": ["kit", "lou"],
    "ivy": ["max"],
}
PEOPLE = ["ada", *(name for names in REPORTS.values() for name in names)]
LINKS = {
    "home": ["guide", "api", "blog"],
    "guide": ["home", "install", "tutorial", "api"],
    "api": ["home", "auth", "errors", "limits"],
    "blog": ["home", "launch", "tutorial"],
    "install": ["guide", "docker"],
    "auth": ["api", "tokens", "errors"],
    "launch": ["blog", "pricing"],
}
WORDS = "cache queue index retry schema shard token worker backup latency replica cursor".split()

TOOLS: dict[str, Callable[..., object]] = {}


class NotFound(Exception):
    """Answered with a 404."""


def tool(function: Callable[..., object]) -> Callable[..., object]:
    TOOLS[function.__name__] = function
    return function


def number(low: int, high: int, *key: object) -> int:
    """A number from `low` to `high` inclusive that depends only on `key`."""
    digest = hashlib.sha256(repr(key).encode()).digest()
    return low + int.from_bytes(digest[:8], "big") % (high - low + 1)


def pick(options: list[str], *key: object) -> str:
    return options[number(0, len(options) - 1, *key)]


def prose(length: int, *key: object) -> str:
    return " ".join(pick(WORDS, index, *key) for index in range(length))


@tool
def search_products(query: str) -> object:
    first = number(100, 800, query)
    return [{"sku": f"SKU-{first + 7 * n}", "rating": number(25, 50, query, n) / 10} for n in range(12)]


@tool
def get_product(sku: str) -> object:
    return {"sku": sku, "name": prose(2, sku).title(), "price": number(500, 20000, sku) / 100}


@tool
def get_stock(sku: str, warehouse: str = "all") -> object:
    return {"sku": sku, "available": max(0, number(-20, 40, sku, warehouse))}


@tool
def list_orders(customer: str) -> object:
    return [number(1000, 9000, customer) + 13 * n for n in range(6)]


@tool
def get_order(id: str) -> object:
    return {
        "id": int(id),
        "status": pick(["delivered", "shipped", "pending"], id),
        "total": number(2000, 60000, id, "total") / 100,
        "country": pick(["DE", "FR", "JP", "US"], id, "country"),
        "items": [{"sku": f"SKU-{number(100, 999, id, n)}", "quantity": number(1, 4, n, id)} for n in range(2)],
    }


@tool
def get_rate(currency: str) -> object:
    return {"currency": currency, "usd": number(20, 180, currency) / 100}


@tool
def quote_shipping(carrier: str, country: str) -> object:
    return {"price": number(400, 4000, carrier, country) / 100, "days": number(1, 9, country, carrier)}


def issue(id: int) -> dict[str, object]:
    return {"id": id, "title": prose(4, id), "state": pick(["open", "open", "closed"], id, "state")}


@tool
def list_issues(page: str) -> object:
    return [issue(id) for id in ISSUES[(int(page) - 1) * PAGE_SIZE : int(page) * PAGE_SIZE]]


@tool
def get_issue(id: str) -> object:
    if int(id) not in ISSUES:
        raise NotFound(f"no issue {id}")
    return {
        **issue(int(id)),
        "assignee": pick(PEOPLE, id, "assignee"),
        "priority": pick(["low", "medium", "high"], id, "priority"),
        "body": prose(20, id, "body"),
    }


@tool
def list_events(cursor: str | None = None) -> object:
    cursors = [None, "c81f", "2b7e", "9d04", "e6a3", None]
    page = cursors.index(cursor)
    kinds = ["opened", "commented", "closed"]
    events = [{"kind": pick(kinds, page, n), "actor": pick(PEOPLE, n, page)} for n in range(PAGE_SIZE)]
    return {"events": events, "next_cursor": cursors[page + 1]}


@tool
def web_search(query: str) -> object:
    site = f"https://site{number(10, 99, query)}.example"
    return [{"title": prose(3, query, n), "url": f"{site}/post/{n}"} for n in range(10)]


@tool
def fetch(url: str) -> object:
    links = [WIKI + name for name in LINKS.get(url.removeprefix(WIKI), [])]
    text = prose(40, url) + (" Released under the MIT license." if url.endswith(("/4", "/8")) else ".")
    return {"url": url, "title": prose(3, url, "title"), "text": text, "links": links}


@tool
def get_user(name: str) -> object:
    if name not in PEOPLE:
        raise NotFound(f"no user {name}")
    return {
        "name": name,
        "email": f"{name}@corp.example",
        "team": pick(["platform", "payments", "search"], name, "team"),
        "city": pick(["Berlin", "Lagos", "Lima", "Osaka", "Toronto"], name, "city"),
        "reports": REPORTS.get(name, []),
    }


@tool
def geocode(city: str) -> object:
    return {"lat": number(-6000, 6000, city) / 100, "lon": number(-18000, 18000, city, "lon") / 100}


@tool
def get_forecast(lat: str, lon: str, date: str = "today") -> object:
    return {"high": number(2, 34, lat, lon, date), "rain": number(0, 100, date, lat, lon)}


@tool
def llm(prompt: str, seed: int = 0) -> object:
    if prompt.startswith("Classify"):
        return {"text": pick(["bug", "feature", "question"], prompt, seed)}
    if "JSON" in prompt:
        answer = json.dumps({"summary": prose(6, prompt), "severity": number(1, 5, prompt)})
        return {"text": answer if seed >= 2 else f"Sure! Here it is: {answer}"}
    return {"text": prose(10, prompt, seed)}


@tool
def send_message(to: str, text: str) -> object:
    return {"id": f"msg-{number(1000, 9999, to, text)}"}


@tool
def add_label(id: int, label: str) -> object:
    return {"id": id, "labels": [label]}


def respond(target: str, body: bytes) -> bytes:
    url = urlsplit(target)
    try:
        arguments: dict[str, Any] = json.loads(body) if body else dict(parse_qsl(url.query))
        status, answer = HTTPStatus.OK, TOOLS[url.path[1:]](**arguments)
    except NotFound as error:
        status, answer = HTTPStatus.NOT_FOUND, {"error": str(error)}
    except (KeyError, TypeError, ValueError) as error:
        status, answer = HTTPStatus.BAD_REQUEST, {"error": repr(error)}
    text = json.dumps(answer)
    headers = f"Content-Type: application/json\r\nContent-Length: {len(text)}"
    return f"HTTP/1.1 {status.value} {status.phrase}\r\n{headers}\r\n\r\n{text}".encode()


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Answers one connection's requests in turn. asyncio sets TCP_NODELAY on it."""
    loop = asyncio.get_running_loop()
    try:
        while True:
            request, *headers = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")
            due = loop.time() + LATENCY
            length = next((int(h.partition(":")[2]) for h in headers if h.lower().startswith("content-length:")), 0)
            body = await reader.readexactly(length)
            # Requests that arrive together are all stamped before any answer is worked out.
            await asyncio.sleep(LATENCY / 2)
            response = respond(request.split()[1], body)
            await asyncio.sleep(due - loop.time())
            writer.write(response)
    except (asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
        pass
    finally:
        writer.close()


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=256)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.get_running_loop().run_in_executor(None, sys.stdin.read)
    server.close()


if __name__ == "__main__":
    asyncio.run(main())
