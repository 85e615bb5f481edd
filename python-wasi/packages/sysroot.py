"""The headers and libraries of the guest's CPython, which extension modules are compiled against."""

import importlib
import io
import json
import re
import shutil
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

import fetch
from recipe import Source
from steps import BuildError

# componentize-py ships no headers. These are of the same release, and only pyconfig.h differs between platforms.
HEADERS_CHANNEL = "conda-forge"
HEADERS_PACKAGE = "linux-64/python-3.14.0-h32b2ec7_103_cp314.conda"
HEADERS_SHA256 = "0b2b29d9de342b1a5fb4ef38dcce6e8d5edcd51f6f3dd29e62bca1f58a217d5d"

LIBRARIES = ("libc.so", "libpython3.14.so", "libwasi-emulated-signal.so")
VARIABLES = "_sysconfig_vars__wasi_wasm32-wasi.json"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def fill(folder: Path, cache: Path, linker: Path, compilers: Path) -> None:
    sys.path.insert(0, str(compilers))
    _unpack_libraries(folder, linker)
    _download_headers(folder, cache)
    _configure(folder / "include" / "pyconfig.h", json.loads((folder / VARIABLES).read_text()))


def _embedded_files(binary: bytes) -> Iterator[bytes]:
    zstd = importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    for frame in re.finditer(re.escape(ZSTD_MAGIC), binary):
        try:
            yield zstd.ZstdDecompressor().decompress(memoryview(binary)[frame.start() :])
        except zstd.ZstdError:
            continue


def _unpack_libraries(folder: Path, linker: Path) -> None:
    """componentize-py holds, compressed, the very libraries that it will link the packages with."""
    [binary] = (linker / "componentize_py").glob("*.so")
    for data in _embedded_files(binary.read_bytes()):
        if data.startswith(b"\0asm"):
            for name in LIBRARIES:
                if b"\4name\0" + bytes([len(name) + 1, len(name)]) + name.encode() in data:
                    (folder / name).write_bytes(data)
        elif VARIABLES.encode() in data:
            with tarfile.open(fileobj=io.BytesIO(data)) as library:
                if variables := library.extractfile(VARIABLES):
                    (folder / VARIABLES).write_bytes(variables.read())
    for name in (*LIBRARIES, VARIABLES):
        if not (folder / name).exists():
            raise BuildError(f"this platform's componentize-py does not hold {name}; build on Linux, and --import that")


def _download_headers(folder: Path, cache: Path) -> None:
    rattler, streaming = importlib.import_module("rattler"), importlib.import_module("rattler.package_streaming")
    source = Source("python", "3.14.0", HEADERS_SHA256, rattler.Channel(HEADERS_CHANNEL).base_url + HEADERS_PACKAGE)
    streaming.extract(fetch.archive(cache, source), package := folder / "package")
    (package / "include" / "python3.14").rename(folder / "include")
    shutil.rmtree(package)


def _configure(header: Path, variables: dict[str, object]) -> None:
    """Gives each of the header's macros the value that it had when the guest's CPython was built."""
    names = re.findall(r"^(?:#define|/\* #undef) ([A-Z]\w+)", header.read_text(), re.MULTILINE)
    macros = [f"#define {name} {variables[name]}" for name in dict.fromkeys(names) if variables.get(name)]
    header.write_text("\n".join(["#pragma once", "#undef _GNU_SOURCE", "#define _GNU_SOURCE 1", *macros, ""]))
