"""Resolves pure-Python packages beside those that are set up, and unpacks the new ones.

Usage: install.py STORE REQUEST OUTPUT

REQUEST is JSON, with lists of `requirements`, `files` and names to `remove`. OUTPUT becomes the next index, which the
caller puts in place once it has compiled each `unpacked/FOLDER` and moved it to `site`. The caller holds the lock.
"""

import json
import re
import shutil
import sys
import zipfile
import zlib
from pathlib import Path
from typing import Any

import fetch
from recipe import distributions
from steps import ROOT, BuildError, remove, say, whole
from wheel_files import Wheel, normal, stand_in

Entry = dict[str, Any]

# Each holds a descriptor of the Host's.
MAX_PACKAGES = 400


def choose(store: Path, index: list[Entry], request: dict[str, list[str]], work: Path) -> dict[str, list[str]]:
    """Downloads into `work/wheels`. What is set up keeps its version, apart from dependencies that cannot."""
    import resolve

    earlier = {entry["name"]: entry["extras"] for entry in index if entry["requested"]}
    for name in map(normal, request["remove"]):
        if earlier.pop(name, None) is None:
            raise BuildError(f"no set-up asked for {name}; remove any of: {', '.join(earlier) or 'none'}")
    compiled = distributions()
    locked = {entry["name"]: Wheel(store / "wheels" / entry["folder"] / entry["file"]) for entry in index}
    for entry in index:
        if not (wheel := locked[entry["name"]]).path.exists() or wheel.sha256() != entry["sha256"]:
            fix = f"delete site.json and wheels in {store}, and set up its requirements.txt again"
            raise BuildError(f"{wheel.path} is gone or damaged; {fix}")
    locked |= {name: stand_in(name, recipe.sources[0].version, work) for name, recipe in compiled.items()}
    # A guest's own copy of these comes first.
    built_in = [pin for recipe in compiled.values() for pin in recipe.wheels]
    built_in += re.findall(r"tzdata==\S+", (ROOT.parent / "requirements.txt").read_text())
    arguments = [*(f"--requirement={file}" for file in request["files"]), "--", *request["requirements"]]
    needed = {name: wheel for name, wheel in locked.items() if name in earlier or name in compiled}
    try:
        return resolve.download(arguments, earlier, locked, built_in, work / "wheels")
    except resolve.Unresolved:
        if needed == locked:
            raise
        return resolve.download(arguments, earlier, needed, built_in, work / "wheels")


def dependencies(wheels: dict[str, Wheel], requests: dict[str, list[str]]) -> dict[str, set[str]]:
    from pip._vendor.packaging.requirements import Requirement

    needs: dict[str, set[str]] = {name: set() for name in wheels}
    waiting = [(name, extra) for name, extras in requests.items() for extra in ("", *extras)]
    seen = set(waiting)
    for name, extra in waiting:
        for needed in map(Requirement, wheels[name].requirements()):
            if needed.marker is None or needed.marker.evaluate({"extra": extra}):
                if (other := normal(needed.name)) not in wheels:
                    raise BuildError(f"pip left out {other}, which {name} needs; turn its no-deps setting off")
                needs[name].add(other)
                new = {(other, each) for each in ("", *needed.extras)} - seen
                seen |= new
                waiting += sorted(new)
    return needs


def keep(store: Path, wheel: Wheel) -> Entry:
    sha256, folder = wheel.sha256(), wheel.folder()
    whole(store / "wheels" / folder, lambda kept: shutil.copy(wheel.path, kept))
    if not (files := store / "site" / folder).exists():
        say(f"Unpacking {wheel.name} {wheel.version}")
        try:
            wheel.unpack(files := store / "unpacked" / folder)
        except (zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
            raise BuildError(f"{wheel.path.name} is damaged: {error}; get it again") from None
    names = (entry.name if entry.is_dir() else entry.stem for entry in files.iterdir() if entry.suffix in ("", ".py"))
    modules = sorted(name for name in names if name.isidentifier() and name != "__pycache__")
    described = {"name": wheel.name, "version": wheel.version, "file": wheel.path.name, "sha256": sha256}
    return {**described, "folder": folder, "modules": modules}


def main(store: Path, request: dict[str, list[str]], output: Path) -> None:
    index = json.loads((store / "site.json").read_bytes()) if (store / "site.json").exists() else []
    sys.path.insert(0, str(fetch.pip(store / "build")))
    say("Resolving")
    requests = choose(store, index, request, output.parent)
    wheels = {wheel.name: wheel for wheel in map(Wheel, sorted((output.parent / "wheels").iterdir()))}
    if len(wheels) > MAX_PACKAGES:
        raise BuildError(f"that would be {len(wheels)} packages, and the most is {MAX_PACKAGES}; remove some")
    needs = dependencies(wheels, requests)
    remove(store / "unpacked")
    entries = [
        keep(store, wheel)
        | {"needs": sorted(needs[name]), "requested": name in requests, "extras": requests.get(name, [])}
        for name, wheel in wheels.items()
    ]
    output.write_text(json.dumps(entries, indent=1))


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]).resolve(), json.loads(sys.argv[2]), Path(sys.argv[3]).resolve())
    except (BuildError, OSError) as error:
        sys.exit(str(error))
