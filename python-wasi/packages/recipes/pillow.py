"""pillow, with zlib, libjpeg-turbo, libwebp and FreeType."""

from patching import Tree
from recipe import Objects, Recipe, Source, crate

JPEG, WEBP, ZLIB = "turbojpeg-sys/libjpeg-turbo/src", "libwebp-sys/vendor", "libz-sys/src/zlib"


def files(names: str) -> str:
    return " ".join(f"{name}.c" for name in names.split())


# libjpeg-turbo is compiled once for each number of bits in a sample.
JPEG_16 = files("j[cd]apistd j[cd]color j[cd]diffct j[cd]lossls j[cd]mainct j[cd]sample jcprepct jdpostct jutils")
JPEG_12 = JPEG_16 + " " + files("j[cd]coefct j[cd]dctmgr jdmerge jfdctfst jfdctint jidct* jquant[12]")
JPEG_8 = (
    JPEG_12
    + " "
    + files(
        """
    j[cd]apimin j[cd]arith j[cd]huff j[cd][lp]huff j[cd]icc j[cd]marker j[cd]master j[cd]trans jaricom jcinit jcomapi
    jcparam jdatadst jdatasrc jdinput jerror jfdctflt jmemmgr jmemnobs jpeg_nbits
    """
    )
)
FLAGS = f'-DPILLOW_VERSION="13.0.0" -DHAVE_LIBJPEG -DHAVE_LIBZ -I{JPEG} -I{WEBP}/src -I{ZLIB} -Ineeds/include'
MODES = Objects("pillow/src", "libImaging/Mode.c", FLAGS)


def patch(tree: Tree) -> None:
    features = {"VERSION": "3.1.0", "C_ARITH_CODING_SUPPORTED": 1, "D_ARITH_CODING_SUPPORTED": 1}
    tree.configure(f"{JPEG}/jconfig.h.in", JPEG_LIB_VERSION=62, LIBJPEG_TURBO_VERSION_NUMBER=3001000, **features)
    tree.configure(f"{JPEG}/jconfigint.h.in", INLINE="inline", SIZE_T=4, HAVE_BUILTIN_CTZL=1, **features)
    tree.configure(f"{JPEG}/jversion.h.in")
    tree.add_parameter("pillow/src/_imaging.c", "ExportArrowArrayPyCapsule ExportArrowSchemaPyCapsule")
    fonts = "pillow/src/PIL/ImageFont.py"
    # FreeType could not open a font that is inside the guest, and would keep any other open between cells.
    tree.substitute(
        fonts,
        r"self.font = core.getfont\(\s+font, size, index, encoding, layout_engine=layout_engine\s+\)",
        'with open(font, "rb") as f:\n                load_from_bytes(f)',
    )
    tree.replace(fonts, "dirs = []", 'dirs = ["/python/matplotlib/mpl-data/fonts/ttf"]')


RECIPE = Recipe(
    sources=(
        Source("pillow", "13.0.0", "cdcd1ba258178f7356d74170c9a81ba4eab6a5d55748bc402a5a2a6fe6be3510"),
        crate("libz-sys", "1.1.33", "fee3f59f4321dab0c78d828942e7aa09d0bd8ad6e78a501977e6bf3d02938045"),
        crate("turbojpeg-sys", "1.2.0", "49b5a974bc59382d35927e3a07eef2ba9a24fe7227cefe52ec44b508e1b90f86"),
        crate("libwebp-sys", "0.14.5", "e9f5fb44f18054c7f3ceaab5c75ee33077edc79a25de3420eb8d7efda7b3de0e"),
    ),
    minutes=1.5,
    needs=("freetype",),
    patch=patch,
    outputs={
        "site/PIL/_imaging": (
            Objects("pillow/src", files("_imaging decode display encode map outline path libImaging/*"), FLAGS),
            Objects(ZLIB, "*.c !gz*.c"),
            Objects(JPEG, JPEG_8),
            Objects(JPEG, JPEG_12, "-Os -DBITS_IN_JSAMPLE=12"),
            Objects(JPEG, JPEG_16, "-Os -DBITS_IN_JSAMPLE=16"),
        ),
        "site/PIL/_imagingft": (Objects("pillow/src", "_imagingft.c", FLAGS), MODES, "needs/freetype.a"),
        "site/PIL/_imagingmath": (Objects("pillow/src", "_imagingmath.c", FLAGS), MODES),
        "site/PIL/_imagingmorph": (Objects("pillow/src", "_imagingmorph.c", FLAGS), MODES),
        "site/PIL/_webp": (
            Objects("pillow/src", "_webp.c", FLAGS),
            MODES,
            Objects(WEBP, "src/*/*.c sharpyuv/*.c", f"-Os -I{WEBP}"),
        ),
    },
    copies={"pillow/src/PIL": "site/PIL"},
)
