"""LAPACK and its BLAS, with our own matrix product. All the packages call this one copy."""

from recipe import Objects, Recipe, Source, debian

FLAGS = "-std=gnu17 -fvisibility=hidden -Wno-return-mismatch -Wno-incompatible-pointer-types -Isupport"
# These add up products, which can be vectorised only in another order.
SUMS = "?dot*.c ?gemv.c ?hemv.c ?symv.c"
URL = "https://deb.debian.org/debian/pool/main/l/lapack/lapack_3.12.1.orig.tar.gz"

RECIPE = Recipe(
    sources=(
        Source("lapack", "3.12.1", "2ca6407a001a474d4d4d35f3a61550156050c48016d949f0da0529c0aa052422", URL),
        debian("f2c", "20240504", "12a129a1a8d9a1446f29c0a126b29e8d6a3537266921ad1851bda9933b08221b"),
    ),
    minutes=5,
    support=("f2c.h", "gemm.cpp", "lapack.cpp", "translate_lapack.py"),
    generator="support/translate_lapack.py",
    outputs={
        "site/_lapack": (
            Objects("support", "gemm.cpp lapack.cpp", "-std=c++20 -fno-exceptions -fvisibility=hidden"),
            Objects("support", "exports.c", FLAGS),
            Objects("lapack/BLAS/SRC", f"*.c !?gemm.c {SUMS.replace('?', '!?')}", FLAGS),
            Objects("lapack/BLAS/SRC", SUMS, f"{FLAGS} -Xclang -mreassociate"),
            Objects("lapack", "SRC/?lasr.c", FLAGS),
            Objects("lapack", "INSTALL/*.c SRC/*.c !SRC/?lasr.c", f"{FLAGS} -Os"),
        )
    },
)
