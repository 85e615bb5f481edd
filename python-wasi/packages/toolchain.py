"""The compilers, and the sysroot that they compile against."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import fetch
import ninja
import support_library
import sysroot
from steps import ROOT, BuildError, cached, digest, jobs, say, workshop

# Everything that decides what a compiler makes of a package's source.
INPUTS = (
    *"pins/compilers.txt cross.py meson.py ninja.py support_library.py sysroot.py toolchain.py".split(),
    *(f"support/{name}" for name in "fenv.h setjmp.h support.cpp unwind.cpp".split()),
)
# Settings meant for native builds.
IGNORED_VARIABLES = re.compile(r"(C|CXX|CPP|LD|CYTHON)FLAGS|(C|C_INCLUDE_|CPLUS_INCLUDE_)PATH|(CC|CXX)(_LD)?|NINJA")


class Toolchain:
    def __init__(self, cache: Path, linker: Path) -> None:
        pins = ROOT / "pins" / "compilers.txt"
        key = digest(pins) + f"-{sys.implementation.cache_tag}"
        self.compilers = cached(cache, "compilers", key, lambda folder: fetch.wheels("the compilers", pins, folder))
        self.zig = self.compilers / "ziglang" / "zig"
        self.env = {name: value for name, value in os.environ.items() if not IGNORED_VARIABLES.fullmatch(name)}
        zig_cache = str(cache / "work" / "zig")
        self.env.update(NINJA_STATUS="[%f/%t] ", ZIG_GLOBAL_CACHE_DIR=zig_cache, ZIG_LOCAL_CACHE_DIR=zig_cache)
        self.sysroot = cached(cache, "sysroot", digest(*INPUTS), lambda folder: self._fill(folder, cache, linker))

    def _fill(self, folder: Path, cache: Path, linker: Path) -> None:
        sysroot.fill(folder, cache, linker, self.compilers)
        (folder / "overrides").mkdir()
        for header in ("fenv.h", "setjmp.h"):
            shutil.copy(ROOT / "support" / header, folder / "overrides")
        work = workshop(cache, "support", digest(*INPUTS))
        support_library.plan(ninja.Plan(self.zig, folder), work, folder / "support.so")
        self.ninja("the C++ library", work, [], self.env)
        shutil.rmtree(work)

    def ninja(self, name: str, folder: Path, targets: list[str], env: dict[str, str]) -> None:
        """Builds those of the targets that the folder's plan has, or else everything."""
        command = [str(self.compilers / "bin" / "ninja"), "-C", str(folder), "-j", str(jobs())]
        known = subprocess.check_output([*command, "-t", "targets", "all"], env=env, text=True).splitlines()
        command += sorted(set(targets) & {line.rpartition(": ")[0] for line in known})
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=env, text=True, errors="replace") as process:
            for line in process.stdout or ():
                sys.stderr.write(line)
                if step := re.match(r"\[(\d+)/(\d+)\] ", line):
                    say(f"Compiling {name}: {step[1]} of {step[2]}")
        if process.returncode != 0:
            raise BuildError(f"cannot compile {name}; if memory ran short, set PYSOLATE_BUILD_JOBS=1")
