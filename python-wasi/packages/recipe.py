"""What a file in `recipes` declares, as its `RECIPE`. Each is compiled and cached by itself."""

import runpy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from patching import Tree
from steps import ROOT

#: The recipes that each guest adds to those of the one before it.
GUESTS = {
    "compression": ("compression",),
    "numpy": ("lapack", "numpy"),
    "pandas": ("pandas",),
    "matplotlib": ("pillow", "kiwisolver", "contourpy", "matplotlib"),
    "scipy": ("scipy",),
    "sklearn": ("scikit_learn",),
    "statsmodels": ("statsmodels",),
}


@dataclass(frozen=True)
class Source:
    """An archive, which is unpacked as the folder `name`. Without a `url`, it comes from pip's index."""

    name: str
    version: str
    sha256: str
    url: str = ""

    @property
    def file(self) -> str:
        return self.url.rpartition("/")[2] or f"{self.name}-{self.version}.tar.gz"


def crate(name: str, version: str, sha256: str) -> Source:
    """A `-sys` crate, for the C library that it bundles."""
    return Source(name, version, sha256, f"https://static.crates.io/crates/{name}/{name}-{version}.crate")


def debian(name: str, version: str, sha256: str) -> Source:
    """Only a stable release's files stay in Debian's pool."""
    return Source(
        name, version, sha256, f"https://deb.debian.org/debian/pool/main/{name[0]}/{name}/{name}_{version}.orig.tar.xz"
    )


@dataclass(frozen=True)
class Objects:
    """C and C++ files, and their compiler flags. `files` are globs within `folder`, and one after `!` leaves out."""

    folder: str
    files: str
    flags: str = ""


@dataclass(frozen=True)
class Meson:
    """The first source's own build. `command` is Python's arguments, relative to the sources."""

    options: str
    command: tuple[str, ...] = ("-m", "mesonbuild.mesonmain")
    #: Whether its modules share libraries. A component has at most 1,000 instances, and each library takes four.
    is_bundled: bool = False


@dataclass(frozen=True)
class Recipe:
    """Paths are relative to the unpacked sources, among which `needs` has the `devel` files of the recipes needed."""

    sources: tuple[Source, ...]
    #: Processor time, for the estimate.
    minutes: float
    needs: tuple[str, ...] = ()
    #: Pure-Python dependencies: by `name==version`, each wheel's SHA-256.
    wheels: Mapping[str, str] = field(default_factory=dict)
    #: Files that it uses from our `support` folder. They are put in `support`.
    support: tuple[str, ...] = ()
    patch: Callable[[Tree], None] = lambda sources: None
    #: A script that then writes more sources. It is given zig's path.
    generator: str = ""
    meson: Meson | None = None
    #: By the path of an extension module without its suffix, or of a `.a` file: its objects and libraries.
    outputs: Mapping[str, tuple[Objects | str, ...]] = field(default_factory=dict)
    #: Files and folders to copy, and where to. The guest imports from `site`, and other recipes use `devel`.
    copies: Mapping[str, str] = field(default_factory=dict)
    #: Matches paths that the guest does without.
    left_out: str = r"/(tests|__pycache__)(/|$)|/(conftest\.py|meson\.build)$|\.(pyi|toml)$"
    finish: Callable[[Tree], None] = lambda built: None


def find(name: str) -> Path:
    return ROOT / "recipes" / f"{name}.py"


def load(file: Path) -> Recipe:
    recipe: Recipe = runpy.run_path(str(file))["RECIPE"]
    return recipe


def distributions() -> dict[str, Recipe]:
    """The recipes that build the package of the same name on the index."""
    recipes = {name: load(find(name)) for names in GUESTS.values() for name in names}
    return {name.replace("_", "-"): it for name, it in recipes.items() if not it.sources[0].url}
