"""Compiles a guest's packages, and gathers them in `stage` beside the cache, for `link.py`.

Usage: build.py CACHE GUEST OUTPUT

OUTPUT lists the stage's libraries, the support library first. The caller holds the cache's lock. Compiled packages
are keyed by their recipes and the toolchain alone, so a change to the bootstrap only links them again. A failure's last
line on standard error names the cause and the fix.
"""

import functools
import hashlib
import math
import os
import re
import shutil
import sys
from pathlib import Path

import fetch
import link
import meson
import toolchain
from cross import SUFFIX
from ninja import Plan
from patching import Tree
from recipe import GUESTS, find, load
from steps import ROOT, BuildError, cached, digest, jobs, remove, run, say, whole, workshop
from toolchain import Toolchain

# Processor time for the support library, and for linking and compiling a guest.
SUPPORT_MINUTES, GUEST_MINUTES = 2, 4


class Package:
    def __init__(self, cache: Path, file: Path) -> None:
        self.cache, self.name, self.recipe = cache, file.stem, load(file)
        self.needs = [Package(cache, find(name)) for name in self.recipe.needs]
        own = digest(*toolchain.INPUTS, file, *(f"support/{name}" for name in self.recipe.support))
        self.key: str = hashlib.sha256(" ".join([own, *(need.key for need in self.needs)]).encode()).hexdigest()[:24]

    def work_left(self) -> dict[str, float]:
        if (self.cache / f"{self.name}-{self.key}").exists():
            return {}
        return {self.name: self.recipe.minutes} | {k: v for need in self.needs for k, v in need.work_left().items()}

    def built(self, tools: Toolchain) -> Path:
        folder = cached(self.cache, self.name, self.key, functools.partial(self._build, tools))
        remove(self.cache / "work" / self.name)
        return folder

    def _prepare(self, tools: Toolchain, needed: list[Path], sources: Path) -> None:
        for source in self.recipe.sources:
            fetch.unpack(self.cache, source, sources)
        for folder in (folder for folder in needed if (folder / "devel").exists()):
            shutil.copytree(folder / "devel", sources / "needs", dirs_exist_ok=True)
        (sources / "support").mkdir()
        for name in self.recipe.support:
            shutil.copy(ROOT / "support" / name, sources / "support")
        self.recipe.patch(Tree(sources))
        if script := self.recipe.generator:
            say(f"Generating sources for {self.name}")
            run(sys.executable, script, tools.zig, failure=f"{script} failed", env=tools.env, folder=sources)

    def _build(self, tools: Toolchain, target: Path) -> None:
        recipe, needed = self.recipe, [need.built(tools) for need in self.needs]
        # Work that another Python began has that one's paths in it.
        work = workshop(self.cache, self.name, f"{self.key} {sys.executable} {self.cache}")
        sources = whole(work / "source", functools.partial(self._prepare, tools, needed))
        places = {sources / file: place for file, place in recipe.copies.items()}
        if recipe.meson:
            places |= meson.build(tools, work, self.name, recipe.meson, recipe.left_out)
        if recipe.outputs:
            plan = Plan(tools.zig, tools.sysroot)
            for name, parts in recipe.outputs.items():
                output = name if name.endswith(".a") else name + SUFFIX
                plan.output(sources, output, parts)
                places[work / "objects" / output] = output
            plan.write(work / "objects")
            tools.ninja(self.name, work / "objects", [], tools.env)
        if recipe.wheels:
            (work / "pins").write_text("".join(f"{it} --hash=sha256:{sha}\n" for it, sha in recipe.wheels.items()))
            fetch.wheels(f"what {self.name} needs", work / "pins", target / "site")
            shutil.rmtree(target / "site" / "bin", ignore_errors=True)
        for file, place in places.items():
            for member in sorted(file.rglob("*")) if file.is_dir() else [file]:
                destination = Path(place, member.relative_to(file))
                if not member.is_dir() and not re.search(recipe.left_out, str(destination)):
                    (target / destination).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(member, target / destination)
        if (metadata := sources / self.name / "PKG-INFO").exists() and (target / "site").exists():
            (info := target / "site" / f"{self.name}-{recipe.sources[0].version}.dist-info").mkdir()
            shutil.copyfile(metadata, info / "METADATA")
        recipe.finish(Tree(target))
        for library in target.rglob(f"*{SUFFIX}"):
            # The linker only warns of these, and makes each call a trap.
            if wrong := re.findall(rb"signature_mismatch:(\w+)", library.read_bytes()):
                raise BuildError(f"{library.name} declares {wrong[0].decode()} in two ways; patch one in the recipe")


def main(cache: Path, guest: str, output: Path) -> None:
    guests = list(GUESTS)[: list(GUESTS).index(guest) + 1]
    files = [find(name) for each in guests for name in GUESTS[each]]
    files += [Path(file).resolve() for file in os.environ.get("PYSOLATE_RECIPES", "").split(os.pathsep) if file]
    if (mirror := os.environ.get("PYSOLATE_MIRROR")) and "://" not in mirror:
        os.environ["PYSOLATE_MIRROR"] = os.path.abspath(mirror)
    # `python -m` would import from the user's working directory.
    os.chdir(output.parent)
    linker, packages = link.linker(cache), [Package(cache, file) for file in files]
    if "matplotlib" in guests and not link.links_large_guests(linker):
        raise BuildError("a guest this large can be linked only on x86-64 Linux; export it there, and --import it here")

    def estimate(more: float = 0) -> None:
        left = {name: minutes for package in packages for name, minutes in package.work_left().items()}
        if left:
            minutes = math.ceil((sum(left.values()) + more + GUEST_MINUTES) / jobs()) + 1
            say(f"About {minutes} minutes to go, for {', '.join(left)}")

    estimate(SUPPORT_MINUTES)
    tools, stage = Toolchain(cache, linker), link.stage(cache)
    remove(stage)
    shutil.copytree(ROOT.parent / "bootstrap", stage / "bootstrap")
    shutil.copytree(linker / "tzdata", stage / "bootstrap" / "tzdata")
    (stage / "bootstrap" / "guests").write_text(" ".join(guests))
    support = shutil.copy(tools.sysroot / "support.so", stage / "bootstrap" / f"_support{SUFFIX}")
    for package in packages:
        is_new = bool(package.work_left())
        shutil.copytree(package.built(tools) / "site", stage / "site", dirs_exist_ok=True)
        if is_new:
            estimate()
    libraries = [support, *sorted((stage / "site").rglob(f"*{SUFFIX}"))]
    output.write_text("\n".join(str(Path(file).relative_to(stage)) for file in libraries))


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]).absolute(), sys.argv[2], Path(sys.argv[3]).resolve())
    except (BuildError, OSError) as error:
        sys.exit(str(error))
