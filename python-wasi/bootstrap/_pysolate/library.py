"""Serves the standard library, the time zones and any packages from memory: a run has no files to import from."""

import importlib
import io
import marshal
import os
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import IO, Any

from _pysolate import site

ROOT = "/python"
# Where componentize-py shows the second folder that it is given.
PACKAGES = "/1"
# Programs that need a display, installers, and build files.
LEFT_OUT = {"idlelib", "turtledemo", "ensurepip", "site-packages", "config-3.14-wasm32-wasi", "__pycache__"}

# Each file compressed, and each module's bytecode. As one piece, apart from the objects that every run uses, they
# need no page tables until they are read, so the Host has fewer to search for dirty pages.
_store = memoryview(b"")
# By path, the places of those in the store.
_files: dict[str, slice] = {}
_code: dict[str, slice] = {}
# By the path that a module would have without its suffix: the name that it was linked under.
_extensions: dict[str, str] = {}
_distributions: list[str] = []
# In a session, an import's search must not depend on what the guest was built with. These are the packages to treat as
# absent, and a test for a module of the program's own that opens no file.
hidden: set[str] = set()
has_own_module: Callable[[str], bool] | None = None
#: The guests whose packages this one has, and the size of each of their files.
guests: list[str] = []
package_files: dict[str, int] = {}


def read(path: str) -> bytes:
    if path not in _files:
        raise FileNotFoundError(44, "No such file or directory", path)
    return zlib.decompress(_store[_files[path]])


def _put(store: IO[bytes], data: bytes) -> slice:
    start = store.tell()
    return slice(start, start + store.write(data))


def _add(store: IO[bytes], folder: str, target: str) -> None:
    if folder.startswith(f"{PACKAGES}/") and not os.path.exists(f"{folder}.py"):
        # It may be a namespace package.
        _code[f"{target}/__init__.py"] = _put(store, marshal.dumps(compile("", target, "exec")))
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path = f"{target}/{entry.name}"
        if entry.name in LEFT_OUT:
            continue
        if entry.is_dir():
            _add(store, entry.path, path)
            _distributions.extend([path] if path.endswith(".dist-info") else [])
            continue
        if path.endswith(EXTENSION_SUFFIXES[0]):
            _extensions[path.removesuffix(EXTENSION_SUFFIXES[0])] = entry.path
            continue
        with open(entry.path, "rb") as file:
            data = file.read()
        if path.endswith(".alias"):
            _extensions[path.removesuffix(".alias")] = f"{PACKAGES}/{data.decode()}"
            continue
        _files[path] = _put(store, zlib.compress(data))
        if folder.startswith(PACKAGES):
            package_files[path] = len(data)
        if path.endswith(".py"):
            _code[path] = _put(store, marshal.dumps(compile(data, path, "exec", dont_inherit=True)))


class Resource:
    """A file or folder of the library, for `importlib.resources`."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.name = path.rpartition("/")[2]

    def files(self) -> "Resource":
        return self

    @property
    def parent(self) -> "Resource":
        return Resource(self.path.rpartition("/")[0])

    def is_file(self) -> bool:
        return self.path in _files

    def is_dir(self) -> bool:
        return any(self.iterdir())

    def iterdir(self) -> Iterator["Resource"]:
        prefix = self.path + "/"
        names = {path.removeprefix(prefix).partition("/")[0] for path in _files if path.startswith(prefix)}
        return (self / name for name in sorted(names))

    def joinpath(self, *parts: str) -> "Resource":
        return Resource(os.path.join(self.path, *parts))

    __truediv__ = joinpath

    def open(self, mode: str = "r", *args: Any, **kwargs: Any) -> IO[Any]:
        stream = io.BytesIO(self.read_bytes())
        return stream if "b" in mode else io.TextIOWrapper(stream, *args, **kwargs)

    def read_bytes(self) -> bytes:
        return read(self.path)

    def read_text(self, encoding: str | None = None, errors: str | None = None) -> str:
        return self.read_bytes().decode(encoding or "utf-8", errors or "strict")


class Loader(SourceFileLoader):
    """Inherits `exec_module`, whose frames CPython trims from tracebacks."""

    def get_data(self, path: str) -> bytes:
        return read(path)

    def get_code(self, fullname: str | None) -> CodeType:
        code: CodeType = marshal.loads(_store[_code[self.path]])
        return code

    def get_resource_reader(self, name: str | None = None) -> Any:
        return Resource(self.path.rpartition("/")[0])


def _is_shadowed(name: str, path: Sequence[str] | None) -> bool:
    """Whether the program has its own module of this name, which comes first as it does on `sys.path`."""
    if path is not None:
        return not any(folder.startswith(f"{ROOT}/") for folder in path)
    if has_own_module is not None:
        return has_own_module(name)
    spec = PathFinder.find_spec(name, site.own_path())
    return spec is not None and spec.origin is not None and not spec.origin.startswith(f"{ROOT}/")


class Folder:
    """A package's entry in `sys.path_importer_cache`, through which `pkgutil` lists its modules."""

    def __init__(self, path: str) -> None:
        if f"{path}/__init__.py" not in _code:
            raise ImportError("not a package of the library", path=path)
        self.path = path

    def find_spec(self, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
        return Finder.find_spec(name, [self.path])

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        for entry in Resource(self.path).iterdir():
            is_package = f"{entry.path}/__init__.py" in _code
            if is_package or (entry.path in _code and entry.name != "__init__.py"):
                yield prefix + entry.name.removesuffix(".py"), is_package


class Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in hidden:
            return None
        stem = f"{ROOT}/{name.replace('.', '/')}"
        for origin in (f"{stem}/__init__.py", f"{stem}.py"):
            if origin in _code and not _is_shadowed(name, path):
                spec = ModuleSpec(name, Loader(name, origin), origin=origin)
                spec.has_location = True
                spec.submodule_search_locations = [stem] if origin.endswith("/__init__.py") else None
                return spec
        if linked := _extensions.get(stem):
            return ModuleSpec(name, ExtensionFileLoader(name, linked), origin=linked)
        return None

    @staticmethod
    def find_distributions(context: Any) -> Iterator[Any]:
        """For `importlib.metadata`. One that a pure-Python package depends on is on `sys.path` already."""
        if hidden or not guests or context.path is not sys.path:
            return
        metadata: Any = sys.modules["importlib.metadata"]
        normalize = metadata.Prepared.normalize
        granted = {normalize(folder.removeprefix(site.ROOT).rsplit("-", 2)[0]) for folder in site.granted}
        for folder in _distributions:
            name = normalize(folder.rpartition("/")[2].partition("-")[0])
            if name == normalize(context.name) if context.name else name not in granted:
                yield metadata.PathDistribution(Resource(folder))


def load_extensions() -> None:
    """Initialises every extension module of the packages, so that no run has to."""
    for stem in _extensions:
        module = importlib.import_module(stem.removeprefix(f"{ROOT}/").replace("/", "."))
        module.__file__ = stem + EXTENSION_SUFFIXES[0]


def install() -> None:
    """Reads the library into memory, and makes it the source of every later import."""
    global _store
    stage = os.path.dirname(os.path.dirname(__file__))
    with open(f"{stage}/store", "w+b") as store:
        _add(store, ROOT, ROOT)
        _add(store, f"{stage}/tzdata", f"{ROOT}/tzdata")
        # Otherwise a package that imports it now would get this folder, which no run has.
        os.rename(f"{stage}/tzdata", f"{stage}/tzdata-read")
        if os.path.exists(f"{stage}/guests"):
            with open(f"{stage}/guests") as listed:
                guests.extend(listed.read().split())
            _add(store, PACKAGES, ROOT)
            sys.path.remove(PACKAGES)
        _store = memoryview(bytearray(store.tell()))
        store.seek(0)
        store.readinto(_store)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), Finder)
    sys.path_hooks.insert(0, Folder)
    for module in sys.modules.values():
        spec = getattr(module, "__spec__", None)
        if spec is not None and spec.origin in _code:
            module.__loader__ = spec.loader = Loader(spec.name, spec.origin)
