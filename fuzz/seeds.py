"""Writes a harness's first inputs into a folder, from the repository's own programs, configurations and docs."""

import hashlib
import json
import marshal
import re
import sys
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
# The tools that the harnesses plan for.
TOOLS = [b"paid", b"free", b"versioned", b"leased", b"total", b"staged", b"put", b"current", b"shop.price"]


def read(*patterns: str) -> Iterator[bytes]:
    for pattern in patterns:
        yield from (path.read_bytes() for path in sorted(ROOT.glob(pattern)))


def quoted(language: bytes) -> Iterator[bytes]:
    for page in read("README.md", "docs/*.md"):
        yield from re.findall(rb"```" + language + rb"\n(.*?)```", page, re.DOTALL)


def configurations() -> Iterator[bytes]:
    for text in (*read("examples/*/*.toml", "benches/agents/*.toml", "tests/cli/*.toml"), *quoted(b"toml")):
        yield text
        yield from re.split(rb"\n\n(?=\[)", text)


def programs() -> Iterator[bytes]:
    names = [name for text in configurations() for name in re.findall(rb"^\[tools\.(\w+)\]", text, re.MULTILINE)]
    renamed = {name: TOOLS[index % len(TOOLS)] for index, name in enumerate(names)}
    folders = ["host/plan/src/tests/fixtures", "benches/agents/programs", "benches/programs/overlap", "examples/*"]
    for source in (*read(*(f"{folder}/*.py" for folder in folders)), *quoted(b"python")):
        yield re.sub(rb"\w+(?=\()", lambda name: renamed.get(name[0], name[0]), source)


def values() -> Iterator[bytes]:
    yield from quoted(b"json")
    for text in read("examples/*/*.toml"):
        value = [tomllib.loads(text.decode()), -(2**70), 1.5e300, None, "\U0001f980"]
        yield from (json.dumps(value).encode(), marshal.dumps(value, 2))


def headers() -> Iterator[bytes]:
    for descr, order, shape in [("<i8", False, (2, 3)), ("|b1", True, ()), (">c16", False, (0,))]:
        yield f"{dict(descr=descr, fortran_order=order, shape=shape)}\n".encode()


def recordings() -> Iterator[bytes]:
    return read("tests/plm/fixtures/*.recording")


SEEDS: dict[str, Callable[[], Iterator[bytes]]] = {
    "codec": values,
    "config": configurations,
    "npy": headers,
    "plan": programs,
    "recording": recordings,
    "session": lambda: read("tests/sessions/fixtures/*.session"),
    "stream": programs,
}

if __name__ == "__main__":
    harness, corpus = sys.argv[1:]
    for seed in SEEDS[harness]() if harness in SEEDS else ():
        Path(corpus, hashlib.sha1(seed).hexdigest()).write_bytes(seed)
