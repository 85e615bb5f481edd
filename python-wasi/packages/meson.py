"""Runs a package's own Meson build, with `cross.py` for its compilers."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import cross
from recipe import Meson
from steps import ROOT, run, say, whole
from toolchain import Toolchain

CROSS_FILE = """
[binaries]
c = 'wasi-cc'
cpp = 'wasi-c++'
ar = 'wasi-ar'
python = 'wasi-python'
pkg-config = 'wasi-pkg-config'
cython = 'cython'
[host_machine]
system = 'wasi'
cpu_family = 'wasm32'
cpu = 'wasm32'
endian = 'little'
[properties]
needs_exe_wrapper = true
longdouble_format = 'IEEE_QUAD_LE'
"""
SETTINGS = "--prefix=/ --wrap-mode=nodownload -Dbuildtype=custom -Ddebug=false -Db_ndebug=true".split()


def _write_programs(tools: Toolchain, folder: Path) -> None:
    script = shutil.copy(ROOT / "cross.py", folder.parent)
    stand_in: list[str | Path] = [sys.executable, "-I", "-S", script, tools.zig, tools.sysroot]
    programs: dict[str, list[str | Path]] = {
        "wasi-cc": [*stand_in, "c"],
        "wasi-c++": [*stand_in, "c++"],
        "wasi-python": [*stand_in, "python"],
        "wasi-pkg-config": [*stand_in, "pkg-config"],
        "wasi-ar": [tools.zig, "ar"],
        "cython": [sys.executable, "-m", "cython"],
        "python3": [sys.executable],
        "ninja": [tools.compilers / "bin" / "ninja"],
    }
    for name, command in programs.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        (folder / name).chmod(0o755)
    (folder.parent / "cross.ini").write_text(CROSS_FILE)


def build(tools: Toolchain, work: Path, name: str, meson: Meson, left_out: str) -> dict[Path, str]:
    """Gives the files and folders that the package installs, and the place of each."""
    programs, sources, built = (
        whole(work / "bin", lambda to: _write_programs(tools, to)),
        work / "source",
        work / "build",
    )
    env = tools.env | {
        "PATH": os.pathsep.join([str(programs), *os.get_exec_path()]),
        "PYTHONPATH": os.pathsep.join([str(tools.compilers), str(sources / "needs")]),
    }
    if not (work / "configured").exists():
        say(f"Configuring {name}")
        shutil.rmtree(built, ignore_errors=True)
        command = [str(sources / part) if part.endswith(".py") else part for part in meson.command]
        setup = ["setup", str(built), str(sources / name), f"--cross-file={work}/cross.ini", *SETTINGS]
        run(sys.executable, *command, *setup, *meson.options.split(), failure=f"cannot configure {name}", env=env)
        (work / "configured").touch()

    installed: dict[str, str] = json.loads((built / "meson-info" / "intro-installed.json").read_text())
    places = {Path(file): place.partition("/site/")[2] for file, place in installed.items()}
    places = {file: f"site/{place}" for file, place in places.items() if place and not re.search(left_out, place)}
    tools.ninja(name, built, [str(file.relative_to(built)) for file in places if file.is_relative_to(built)], env)
    return _bundle(tools, places) if meson.is_bundled else places


def _bundle(tools: Toolchain, places: dict[Path, str]) -> dict[Path, str]:
    """Links modules of different names into the first one's library. Each other one becomes a file that names it."""
    bundles: list[dict[str, Path]] = []
    for file in [file for file in places if file.name.endswith(cross.SUFFIX)]:
        if all(file.name in bundle for bundle in bundles):
            bundles.append({})
        next(bundle for bundle in bundles if file.name not in bundle)[file.name] = file
    for first, *others in (bundle.values() for bundle in bundles):
        objects = [str(it) for file in (first, *others) for it in sorted(Path(f"{file}.p").glob("*.o"))]
        exports = [f"--export=PyInit_{file.name.removesuffix(cross.SUFFIX)}" for file in others]
        run(*cross.linker(tools.zig, tools.sysroot, str(first), objects), *exports, failure=f"cannot link {first.name}")
        for file in others:
            (alias := file.with_suffix(".alias")).write_text(places[first].removeprefix("site/"))
            places[alias] = places.pop(file).removesuffix(cross.SUFFIX) + ".alias"
    return places
