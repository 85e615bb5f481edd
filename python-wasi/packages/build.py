"""Builds a guest with packages in it, as componentize-py links it.

Usage: build.py CACHE numpy|pandas OUTPUT

The caller holds the cache's lock. Compiled packages are keyed by their recipes alone, so a change to the bootstrap
only links them again. A failure's last line on standard error names the cause and the fix.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import fetch
import numpy_recipe
import pandas_recipe
import toolchain
from steps import RECIPE, BuildError, cached, digest, remove, run, say, workshop
from toolchain import Toolchain

GUEST = RECIPE.parent


def compiled(cache: Path, linker: Path, name: str, key: str, build: Callable[[Toolchain, Path], None]) -> Path:
    def fill(target: Path) -> None:
        # Work that another Python began has that one's paths in it.
        build(Toolchain(cache, linker, workshop(cache, name, f"{key} {sys.executable} {cache}")), target)

    folder = cached(cache, name, key, fill)
    remove(cache / "work" / name)
    return folder


def link(linker: Path, packages: list[Path], output: Path) -> None:
    say("Linking the guest")
    with tempfile.TemporaryDirectory(dir=output.parent) as stage:
        shutil.copytree(GUEST / "bootstrap", stage, dirs_exist_ok=True)
        shutil.copytree(linker / "tzdata", Path(stage, "tzdata"))
        # componentize-py numbers the folders that it is given.
        Path(stage, "package-folders").write_text(" ".join(f"/{index + 1}" for index in range(len(packages))))
        paths = [f"--python-path={path}" for path in (stage, *(package / "site" for package in packages))]
        world = ["-d", str(GUEST.parent / "wit"), "-w", "guest"]
        command = [GUEST / "componentize.py", linker, *world, "componentize", *paths, "_pysolate.app", "-o", output]
        run(sys.executable, *map(str, command), failure="componentize-py could not link the guest")


def main(cache: Path, name: str, output: Path) -> None:
    # `python -m` would import from the user's working directory.
    os.chdir(output.parent)
    pins = GUEST / "requirements.txt"
    linker = cached(cache, "linker", digest(str(pins)), lambda folder: fetch.wheels("componentize-py", pins, folder))
    inputs = (*toolchain.INPUTS, *numpy_recipe.INPUTS)
    packages = [numpy := compiled(cache, linker, "numpy", digest(*inputs), numpy_recipe.build)]
    if name == "pandas":
        key = digest(*inputs, *pandas_recipe.INPUTS)
        packages.append(compiled(cache, linker, name, key, lambda tools, to: pandas_recipe.build(tools, numpy, to)))
    link(linker, packages, output)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]).resolve(), sys.argv[2], Path(sys.argv[3]).resolve())
    except (BuildError, OSError) as error:
        sys.exit(str(error))
