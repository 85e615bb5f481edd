"""The one library that all extension modules share. Its C++ library can throw, which the guest's own cannot."""

from pathlib import Path

import cross
from ninja import Plan
from recipe import Objects
from steps import ROOT

# Arithmetic on long double, complex numbers and 128-bit integers, for which clang emits calls.
BUILTINS = """
    addtf3 subtf3 multf3 divtf3 eqtf2 netf2 lttf2 letf2 gttf2 getf2 unordtf2 extendsftf2 extenddftf2 trunctfsf2
    trunctfdf2 fixtfsi fixtfdi fixunstfsi fixunstfdi floatsitf floatditf floatunsitf floatunditf extendhfsf2 truncsfhf2
    truncdfhf2 mulsc3 muldc3 multc3 divsc3 divdc3 divtc3 multi3 muloti4 divti3 udivti3 modti3 umodti3 ashlti3 ashrti3
    lshrti3
""".split()
FLAGS = """
    -Os -std=c++23 -D_GNU_SOURCE -D_LIBCPP_BUILDING_LIBRARY -DLIBCXX_BUILDING_LIBCXXABI -DLIBC_NAMESPACE=__llvm_libc
    -Ilibcxx/src -Ilibcxx/libc -Ilibcxxabi/src -Ilibunwind/include
"""
ABI_FLAGS = f"{FLAGS} -D_LIBCXXABI_BUILDING_LIBRARY -D_LIBCXXABI_HAS_NO_THREADS"
LIBRARIES = (
    Objects("libcxx/src", "*.cpp ryu/*.cpp !new.cpp !atomic.cpp !barrier.cpp !strstream.cpp", FLAGS),
    Objects(
        "libcxxabi/src", "*.cpp !abort_message.cpp !cxa_noexception.cpp !cxa_personality.cpp !*atexit.cpp", ABI_FLAGS
    ),
    Objects(str(ROOT / "support"), "support.cpp unwind.cpp", f"{ABI_FLAGS} -fvisibility=default"),
)
# A handler's distinct types, with those of the handlers around it.
MAX_CLAUSES = 64


def _catchers() -> str:
    """The compiler passes a handler's types to the function of that many parameters."""
    lines = ["void *pysolate_find_catch(void **types);"]
    for count in range(MAX_CLAUSES + 1):
        types = [f"type{index}" for index in range(count)]
        parameters = ", ".join(f"void *{name}" for name in types) or "void"
        body = f"return pysolate_find_catch((void *[]){{{', '.join([*types, '0'])}}});"
        lines.append(f"void *__cxa_find_matching_catch_{count + 2}({parameters}) {{ {body} }}")
    return "\n".join(lines)


def plan(build: Plan, work: Path, output: Path) -> None:
    sources = build.zig.parent / "lib"
    (work / "catchers.c").write_text(_catchers())
    groups = [*LIBRARIES, Objects(str(work), "catchers.c", "-fvisibility=default")]
    objects = ["builtins.o", *(file for group in groups for file in build.compile(sources, group))]
    options = "-target wasm32-wasi -mcpu lime1 -OReleaseFast -fPIC -fno-builtin -fstrip -femit-bin=builtins.o".split()
    build.step("builtins.o", [], build.zig, "build-obj", sources / "compiler_rt.zig", *options)
    exports = ["--export-dynamic", *(f"--export=__{name}" for name in BUILTINS)]
    linking = [*cross.SHARED, "--unresolved-symbols=import-dynamic", *exports, *objects]
    build.step(output, objects, build.zig, "wasm-ld", *linking, build.sysroot / "libc.so", "-o", output)
    build.write(work)
