"""Links and pre-initialises what `build.py` has staged.

Usage: link.py CACHE GUEST OUTPUT
"""

import os
import sys
from pathlib import Path

import fetch
from steps import ROOT, BuildError, cached, digest, remove, run, say

GUEST = ROOT.parent
# componentize-py's wasmtime copies at most 128 MiB out of a guest, its snapshot included, and has no option for more.
# These are the x86-64 instruction that sets that limit, and the same with 1 GiB.
SMALL_LIMIT, LARGE_LIMIT = (bytes.fromhex("48c783a8010000") + size.to_bytes(4, "little") for size in (1 << 27, 1 << 30))


def _binary(linker: Path) -> Path:
    [binary] = (linker / "componentize_py").glob("*.so")
    return binary


def _fill(folder: Path) -> None:
    fetch.wheels("componentize-py", GUEST / "requirements.txt", folder)
    if sys.platform == "linux" and (code := _binary(folder).read_bytes()).count(SMALL_LIMIT) == 1:
        _binary(folder).write_bytes(code.replace(SMALL_LIMIT, LARGE_LIMIT))


def linker(cache: Path) -> Path:
    return cached(cache, "linker", digest(GUEST / "requirements.txt", "link.py"), _fill)


def links_large_guests(linker: Path) -> bool:
    return LARGE_LIMIT in _binary(linker).read_bytes()


def stage(cache: Path) -> Path:
    return cache.parent / "stage"


def main(cache: Path, guest: str, output: Path) -> None:
    say(f"Linking the {guest} guest")
    os.chdir(output.parent)
    paths = [f"--python-path={stage(cache) / folder}" for folder in ("bootstrap", "site")]
    world = ["-d", str(GUEST.parent / "wit"), "-w", "guest"]
    command = [GUEST / "componentize.py", linker(cache), *world, "componentize", *paths, "_pysolate.app", "-o", output]
    run(sys.executable, *map(str, command), failure="componentize-py could not link the guest")
    remove(stage(cache))


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]).absolute(), sys.argv[2], Path(sys.argv[3]).resolve())
    except (BuildError, OSError) as error:
        sys.exit(str(error))
