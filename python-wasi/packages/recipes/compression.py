"""The extension modules behind `bz2`, `lzma` and `compression.zstd`, which the guest's CPython was built without."""

from patching import Tree
from recipe import Objects, Recipe, Source, crate, debian

BZIP2, XZ, ZSTD = "bzip2-sys/bzip2-1.0.8", "liblzma-sys/xz/src", "backports_zstd/src/c"
XZ_FOLDERS = "api common check delta lz lzma rangecoder simple".split()
XZ_FLAGS = " ".join(["-DHAVE_CONFIG_H -Iliblzma-sys", f"-I{XZ}/common", *(f"-I{XZ}/liblzma/{it}" for it in XZ_FOLDERS)])
ZSTD_FLAGS = f"-I{ZSTD}/compat -I{ZSTD}/compression_zstd -I{ZSTD}/pythoncapi-compat -I{ZSTD}/zstd/lib"
XZ_FILES = "*/*.c !*/*mt.c !*/*tablegen.c !*/*_small.c !*/hardware_*.c"


def patch(tree: Tree) -> None:
    # These sources are for CPython 3.13, and 3.14 gave one function another parameter.
    tree.substitute_in(
        ["python3.13/Modules/clinic/_[bl]z*.h"], r"(_PyArg_UnpackKeywords\(.*), argsbuf", r"\1, 0, argsbuf"
    )
    tree.write(
        f"{ZSTD}/compat/backports_zstd_edits_orig.h", '#include "pycore_abstract.h"\n#include "pycore_modsupport.h"\n'
    )
    tree.substitute(f"{ZSTD}/compat/backports_zstd_edits.h", r"minkw,\s+buf\);", "minkw, 0, buf);")
    tree.substitute_in([f"{ZSTD}/compression_zstd/*.c"], r'"backports\.zstd\.', '"compression.zstd.')
    tree.write(f"{BZIP2}/fail.c", "void bz_internal_error(int code) { __builtin_trap(); }\n")


RECIPE = Recipe(
    sources=(
        debian("python3.13", "3.13.5", "93e583f243454e6e9e4588ca2c2662206ad961659863277afcdb96801647d640"),
        crate("bzip2-sys", "0.1.13+1.0.8", "225bff33b2141874fe80d71e07d6eec4f85c5c216453dd96388240f96e1acc14"),
        crate("liblzma-sys", "0.4.11", "ea5e526acedfc1ec9b7172b6705bc9d6434e1f1b51e9708e6cd6f3370f344342"),
        Source("backports_zstd", "1.9.0", "18d072683dbfb748642acb90a42a115d67486892828ef39601d1ccd35e7bbe66"),
    ),
    minutes=1,
    patch=patch,
    outputs={
        "site/_bz2": (
            Objects("python3.13/Modules", "_bz2module.c", f"-I{BZIP2}"),
            Objects(BZIP2, "blocksort.c bzlib.c *compress.c crctable.c fail.c huffman.c randtable.c", "-DBZ_NO_STDIO"),
        ),
        "site/_lzma": (
            Objects("python3.13/Modules", "_lzmamodule.c", f"-I{XZ}/liblzma/api"),
            Objects(f"{XZ}/liblzma", XZ_FILES, XZ_FLAGS),
        ),
        "site/_zstd": (
            Objects(ZSTD, "compression_zstd/*.c", f"-DPy_BUILD_CORE_MODULE {ZSTD_FLAGS}"),
            Objects(
                f"{ZSTD}/zstd/lib", "common/*.c *compress/*.c dictBuilder/*.c", "-Os -D_WASI_EMULATED_PROCESS_CLOCKS"
            ),
        ),
    },
)
