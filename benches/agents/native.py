"""Runs a program on native Python 3.11 or later, with the tools of tools.toml as blocking HTTP functions.

`API=http://127.0.0.1:PORT python3 native.py PROGRAM` prints `{"stdout": ..., "elapsed_ms": ...}`. The time is the
program's alone: its imports are loaded and its connections are open before the clock starts.
"""

import ast
import io
import json
import os
import sys
import time
import tomllib
from collections.abc import Callable
from contextlib import redirect_stdout
from http.client import HTTPConnection
from pathlib import Path
from queue import SimpleQueue
from typing import Any
from urllib.parse import urlencode, urlsplit

CONNECTIONS = 32


class ToolError(Exception):
    """The service answered with an error status."""


def bind(spec: dict[str, Any], pool: SimpleQueue[HTTPConnection]) -> Callable[..., Any]:
    method, path = spec["http"].replace("${API}", "").split()
    names = spec.get("params", []) + spec.get("optional", [])

    def call(*args: object, **kwargs: object) -> Any:
        arguments = dict(zip(names, args, strict=False), **kwargs)
        connection = pool.get()
        try:
            if method == "GET":
                query = urlencode({name: value for name, value in arguments.items() if value is not None})
                connection.request(method, f"{path}?{query}")
            else:
                connection.request(method, path, json.dumps(arguments).encode(), {"Content-Type": "application/json"})
            response = connection.getresponse()
            body = response.read()
        finally:
            pool.put(connection)
        if response.status >= 400:
            raise ToolError(f"{response.status}: {body.decode()}")
        return json.loads(body)

    return call


def main() -> None:
    pool: SimpleQueue[HTTPConnection] = SimpleQueue()
    for _ in range(CONNECTIONS):
        connection = HTTPConnection(urlsplit(os.environ["API"]).netloc, timeout=30)
        connection.connect()
        pool.put(connection)
    tools = tomllib.loads(Path(__file__).with_name("tools.toml").read_text())["tools"]
    scope = {"__name__": "__main__", "ToolError": ToolError, **{name: bind(spec, pool) for name, spec in tools.items()}}

    path = sys.argv[1]
    tree = ast.parse(Path(path).read_text(), path)
    imports: list[ast.stmt] = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    exec(compile(ast.Module(imports, []), path, "exec"), {})
    code = compile(tree, path, "exec")

    with redirect_stdout(io.StringIO()) as output:
        began = time.perf_counter()
        exec(code, scope)
        elapsed = time.perf_counter() - began
    print(json.dumps({"stdout": output.getvalue(), "elapsed_ms": elapsed * 1000}))


if __name__ == "__main__":
    main()
