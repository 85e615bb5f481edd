"""The programs that Meson takes for a cross compiler and for the guest's Python.

Usage: cross.py ZIG SYSROOT c|c++|python|pkg-config ARGUMENTS...

`zig cc` would bring its own libc and a static link, so this calls the clang and the linker inside zig.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET = "--target=wasm32-wasip1 -mcpu=lime1 -msimd128 -mbulk-memory -fPIC -nostdinc -D_WASI_EMULATED_SIGNAL".split()
# Each call that a handler covers becomes one of `invoke_*`, which the merge crate's `unwind` then defines.
UNWINDING = """
    --start-no-unused-arguments -mllvm -enable-emscripten-cxx-exceptions -mllvm -enable-emscripten-sjlj
    --end-no-unused-arguments
""".split()
C_HEADERS = ["include", "libc/include/wasm-wasi-musl", "libc/include/generic-musl"]
CXX_HEADERS = ["libcxx/include", "libcxxabi/include"]
# Each module has its own copy of a template's type, so types are compared by name.
LIBCXX = """
    ABI_VERSION=1 ABI_NAMESPACE=__1 HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE HAS_FILESYSTEM HAS_LOCALIZATION
    HAS_MONOTONIC_CLOCK HAS_MUSL_LIBC HAS_NO_STD_MODULES HAS_RANDOM_DEVICE HAS_TERMINAL HAS_THREADS
    HAS_THREAD_API_PTHREAD HAS_UNICODE HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0 HAS_WIDE_CHARACTERS PSTL_BACKEND_SERIAL
    TYPEINFO_COMPARISON_IMPLEMENTATION=2
""".split()
SHARED = "--experimental-pic -shared -Bsymbolic --no-export-dynamic --strip-debug".split()
SUFFIX = ".cpython-314-wasm32-wasi.so"


def clang(zig: Path, sysroot: Path, language: str) -> list[str]:
    headers = [*(CXX_HEADERS if language == "c++" else []), *C_HEADERS]
    folders = [
        sysroot / "overrides",
        sysroot / "include",
        sysroot / "include/internal",
        *(zig.parent / "lib" / folder for folder in headers),
    ]
    macros = [f"-D_LIBCPP_{macro}" for macro in LIBCXX if language == "c++"]
    return [str(zig), "clang", *TARGET, *UNWINDING, *macros, *(f"-isystem{folder}" for folder in folders)]


def linker(zig: Path, sysroot: Path, output: str, inputs: list[str]) -> list[str]:
    command = [str(zig), "wasm-ld", *SHARED, "-o", output, *inputs, *map(str, sorted(sysroot.glob("lib*.so")))]
    entry = "PyInit_" + Path(output).name.removesuffix(SUFFIX)
    return (
        [*command, "--unresolved-symbols=import-dynamic", f"--export={entry}"] if output.endswith(SUFFIX) else command
    )


def link(zig: Path, sysroot: Path, language: str, arguments: list[str]) -> int:
    """Links an extension module, or a probe that asks whether the guest's libraries have a function."""
    at = arguments.index("-o")
    output, arguments = arguments[at + 1], arguments[:at] + arguments[at + 2 :]
    inputs = [argument for argument in arguments if argument.endswith((".o", ".a"))]
    command = linker(zig, sysroot, output, inputs)
    if output.endswith(SUFFIX):
        return subprocess.call(command)

    flags = [argument for argument in arguments if argument not in inputs and not argument.startswith(("-Wl,", "-l"))]
    with tempfile.TemporaryDirectory() as folder:
        probe = f"{folder}/probe.o"
        strictly = ["--unresolved-symbols=report-all", "--no-gc-sections", probe, str(sysroot / "support.so")]
        compiling = [*clang(zig, sysroot, language), *flags, "-c", "-o", probe]
        return subprocess.call(compiling) or subprocess.call([*command, *strictly])


def describe_python(sysroot: Path) -> dict[str, object]:
    """What Meson's own script would find out in the guest."""
    [variables] = sysroot.glob("_sysconfig_vars*.json")
    include = str(sysroot / "include")
    paths = {"include": include, "platinclude": include, "purelib": "/site", "platlib": "/site", "data": "/"}
    return {
        "variables": {**json.loads(variables.read_text()), "INCLUDEPY": include, "LIBPC": "", "prefix": "/"},
        **dict.fromkeys(["paths", "sysconfig_paths", "install_paths"], paths),
        **dict.fromkeys(["is_pypy", "is_venv", "link_libpython", "is_freethreaded"], False),
        "version": "3.14",
        "platform": "wasi-0.0.0-wasm32",
        "suffix": SUFFIX,
        "limited_api_suffix": ".abi3.so",
    }


def main(zig: Path, sysroot: Path, role: str, arguments: list[str]) -> int:
    if role == "pkg-config":
        # Meson tries Cython out on whichever Python it is told of here, or else on the native one.
        print("3.14" if {"--version", "--modversion"} & set(arguments) else "")
        return 0 if {"--version", "python3"} & set(arguments) else 1
    if role != "python":
        lines = [shlex.split(Path(it[1:]).read_text()) if it.startswith("@") else [it] for it in arguments]
        # It would ask for shared memory and thread-local storage.
        arguments = [it for line in lines for it in line if it != "-pthread"]
    if role == "python":
        if arguments and arguments[0].endswith("python_info.py"):
            print(json.dumps(describe_python(sysroot)))
            return 0
        command = [sys.executable, *arguments]
    elif any(argument in ("-Wl,--version", "-Wl,-v") for argument in arguments):
        command = [str(zig), "wasm-ld", "--version"]
    elif "-o" in arguments and not {"-c", "-E", "-S"} & set(arguments):
        return link(zig, sysroot, role, arguments)
    else:
        command = [*clang(zig, sysroot, role), *arguments]
    os.execv(command[0], command)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], sys.argv[4:]))
