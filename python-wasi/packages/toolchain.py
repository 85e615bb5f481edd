"""Builds a Meson project for the guest."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import cross
import fetch
import sysroot
from steps import RECIPE, BuildError, cached, digest, run, say, whole

# Everything that decides what a compiler makes of a package's source.
INPUTS = ("pins/compilers.txt", "cross.py", "sysroot.py", "toolchain.py", "support/fenv.h", "support/support.cpp")

SUPPORT_EXPORTS = ["pysolate_float_flags", "pysolate_borrow_file", "__cxa_allocate_exception", "__cxa_throw"]
# Arithmetic on long double, complex numbers and 128-bit integers, for which clang emits calls.
BUILTINS = """
    addtf3 subtf3 multf3 divtf3 eqtf2 netf2 lttf2 letf2 gttf2 getf2 unordtf2 extendsftf2 extenddftf2 trunctfsf2
    trunctfdf2 fixtfsi fixtfdi fixunstfsi fixunstfdi floatsitf floatditf floatunsitf floatunditf extendhfsf2 truncsfhf2
    truncdfhf2 mulsc3 muldc3 multc3 divsc3 divdc3 divtc3 multi3 muloti4 divti3 udivti3 modti3 umodti3 ashlti3 ashrti3
    lshrti3
""".split()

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
# Settings meant for native builds.
IGNORED_VARIABLES = re.compile(r"(C|CXX|CPP|LD|CYTHON)FLAGS|(C|C_INCLUDE_|CPLUS_INCLUDE_)PATH|(CC|CXX)(_LD)?|NINJA")


class Toolchain:
    def __init__(self, cache: Path, linker: Path, work: Path) -> None:
        pins = RECIPE / "pins" / "compilers.txt"
        key = digest("pins/compilers.txt") + f"-{sys.implementation.cache_tag}"
        self.compilers = cached(cache, "compilers", key, lambda folder: fetch.wheels("the compilers", pins, folder))
        self.zig = self.compilers / "ziglang" / "zig"
        self.work = work
        self.programs = work / "bin"
        self.env = {name: value for name, value in os.environ.items() if not IGNORED_VARIABLES.fullmatch(name)}
        self.env.update(
            PATH=os.pathsep.join([str(self.programs), *os.get_exec_path()]),
            PYTHONPATH=os.pathsep.join([str(self.compilers), str(work / "imports")]),
            NINJA_STATUS="[%f/%t] ",
            ZIG_GLOBAL_CACHE_DIR=str(work / "zig"),
            ZIG_LOCAL_CACHE_DIR=str(work / "zig"),
        )
        self.sysroot = cached(cache, "sysroot", digest(*INPUTS), lambda folder: self._fill_sysroot(folder, linker))
        whole(self.programs, self._write_programs)

    def _fill_sysroot(self, folder: Path, linker: Path) -> None:
        sysroot.fill(folder, linker, self.compilers)
        (folder / "overrides").mkdir()
        shutil.copy(RECIPE / "support" / "fenv.h", folder / "overrides")

        say("Compiling the support library")
        builtins, support = self.work / "builtins.o", self.work / "support.o"
        source = self.zig.parent / "lib" / "compiler_rt.zig"
        options = "-target wasm32-wasi -mcpu lime1 -OReleaseFast -fPIC -fno-builtin -fstrip".split()
        exports = [f"--export={name}" for name in (*SUPPORT_EXPORTS, *(f"__{name}" for name in BUILTINS))]
        linking: list[str | Path] = [*cross.SHARED, "--unresolved-symbols=import-dynamic", *exports, support, builtins]
        commands: list[list[str | Path]] = [
            [self.zig, "build-obj", source, *options, f"-femit-bin={builtins}"],
            [*cross.clang(self.zig, folder, "c++"), "-O2", "-c", RECIPE / "support" / "support.cpp", "-o", support],
            [self.zig, "wasm-ld", *linking, folder / "libc.so", "-o", folder / "support.so"],
        ]
        for command in commands:
            run(*command, failure="cannot compile the support library", env=self.env)

    def _write_programs(self, folder: Path) -> None:
        script = shutil.copy(RECIPE / "cross.py", self.work)
        stand_in: list[str | Path] = [sys.executable, "-I", "-S", script, self.zig, self.sysroot]
        programs: dict[str, list[str | Path]] = {
            "wasi-cc": [*stand_in, "c"],
            "wasi-c++": [*stand_in, "c++"],
            "wasi-python": [*stand_in, "python"],
            "wasi-pkg-config": [*stand_in, "pkg-config"],
            "wasi-ar": [self.zig, "ar"],
            "cython": [sys.executable, "-m", "cython"],
            "python3": [sys.executable],
            "ninja": [self.compilers / "bin" / "ninja"],
        }
        for name, command in programs.items():
            (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
            (folder / name).chmod(0o755)
        (self.work / "cross.ini").write_text(CROSS_FILE)

    def build(self, name: str, meson: list[str], options: list[str], left_out: re.Pattern[str], target: Path) -> None:
        """Compiles the source in the work folder, and installs under `target` what is not left out."""
        build = self.work / "build"
        if not (self.work / "configured").exists():
            say(f"Configuring {name}")
            shutil.rmtree(build, ignore_errors=True)
            settings = [
                "--prefix=/",
                "--wrap-mode=nodownload",
                "-Dbuildtype=custom",
                "-Ddebug=false",
                "-Db_ndebug=true",
            ]
            command = [*meson, "setup", str(build), str(self.work / "source"), f"--cross-file={self.work}/cross.ini"]
            run(sys.executable, *command, *settings, *options, failure=f"cannot configure {name}", env=self.env)
            (self.work / "configured").touch()

        installed: dict[str, str] = json.loads((build / "meson-info" / "intro-installed.json").read_text())
        places = {Path(file): place.partition("/site/")[2] for file, place in installed.items()}
        places = {file: place for file, place in places.items() if place and not left_out.search(place)}
        self._ninja(name, [str(file.relative_to(build)) for file in places if file.is_relative_to(build)])
        for file, place in places.items():
            for member in sorted(file.rglob("*")) if file.is_dir() else [file]:
                destination = Path(place, member.relative_to(file))
                if member.is_file() and not left_out.search(str(destination)):
                    (target / destination).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(member, target / destination)

    def _ninja(self, name: str, targets: list[str]) -> None:
        jobs = os.environ.get("PYSOLATE_BUILD_JOBS") or str(os.cpu_count() or 1)
        command = [str(self.programs / "ninja"), "-C", str(self.work / "build"), "-j", jobs]
        # Meson writes some of the files itself, as it configures.
        known = subprocess.check_output([*command, "-t", "targets", "all"], env=self.env, text=True).splitlines()
        command += sorted(set(targets) & {line.rpartition(": ")[0] for line in known})
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=self.env, text=True, errors="replace") as ninja:
            for line in ninja.stdout or ():
                sys.stderr.write(line)
                if step := re.match(r"\[(\d+)/(\d+)\] ", line):
                    say(f"Compiling {name}: {step[1]} of {step[2]}")
        if ninja.returncode != 0:
            raise BuildError(f"cannot compile {name}; if memory ran short, set PYSOLATE_BUILD_JOBS=1")
