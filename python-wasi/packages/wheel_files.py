"""Reads wheels and unpacks them, as data."""

import email
import hashlib
import re
import shutil
import zipfile
from pathlib import Path, PurePosixPath

from steps import BuildError

# These publish no pure wheel, but fall back to Python when their extension modules are missing.
OPTIONAL_SPEEDUPS = ("ijson", "markupsafe", "msgpack", "pyyaml", "rapidfuzz")

# These import a standard module that the guest lacks, and barely use it. A patch is a file, a text and a new one.
PATCHES = {
    "networkx": [
        ("networkx/utils/decorators.py", "import bz2\n", "\n"),
        ("networkx/utils/decorators.py", "bz2.BZ2File,", "lambda path, mode: __import__('bz2').BZ2File(path, mode),"),
    ],
    "sympy": [("sympy/external/gmpy.py", "from ctypes import c_long, sizeof", "c_long, sizeof = 4, int")],
}

MAX_BYTES = 2 << 30
MAX_FILES = 100_000
LEFT_OUT = re.compile(r"\.(so(\.[\d.]+)?|pyc)$")


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Wheel:
    def __init__(self, path: Path) -> None:
        self.path = path
        name, self.version, *_ = path.name.split("-")
        self.name = normal(name)

    def sha256(self) -> str:
        return hashlib.sha256(self.path.read_bytes()).hexdigest()

    def folder(self) -> str:
        """A name that differs wherever the unpacked files may."""
        contents = hashlib.sha256(f"{self.sha256()} {PATCHES.get(self.name)}".encode())
        return f"{self.name}-{self.version}-{contents.hexdigest()[:12]}"

    def requirements(self) -> list[str]:
        with zipfile.ZipFile(self.path) as files:
            [metadata] = [name for name in files.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
            return email.message_from_string(files.read(metadata).decode()).get_all("Requires-Dist", [])

    def unpack(self, folder: Path) -> None:
        """Leaves out scripts, headers and compiled code."""
        with zipfile.ZipFile(self.path) as files:
            members = [member for member in files.infolist() if not member.is_dir()]
            if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_BYTES:
                raise BuildError(f"{self.name} holds over {MAX_FILES} files or 2 GiB; mount its data as a folder")
            for member in members:
                parts = PurePosixPath(member.filename).parts
                if not parts or parts[0].startswith("/") or ".." in parts:
                    raise BuildError(f"{self.name} has a file outside itself, {member.filename!r}; tell its makers")
                if parts[0].endswith(".data"):
                    parts = parts[2:] if parts[1:2] in (("purelib",), ("platlib",)) else ()
                if parts and not LEFT_OUT.search(parts[-1]):
                    target = folder.joinpath(*parts)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with files.open(member) as source, target.open("wb") as copy:
                        shutil.copyfileobj(source, copy)
        for name, old, new in PATCHES.get(self.name, ()):
            if (file := folder / name).exists():
                file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))


def stand_in(name: str, version: str, folder: Path) -> Wheel:
    path, info = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    contents = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with zipfile.ZipFile(path, "w") as files:
        for file, text in contents.items():
            files.writestr(zipfile.ZipInfo(f"{info}/{file}"), text)
    return Wheel(path)
