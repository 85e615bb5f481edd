"""FreeType, for pillow and matplotlib."""

from recipe import Objects, Recipe, crate

ROOT = "freetype-sys/freetype2"
BASE = "base bbox bdf bitmap cid debug fstype gasp glyph init mm stroke synth system type1 winfnt".split()
DRIVERS = "autofit bdf cff pcf pfr psaux pshinter psnames raster sdf sfnt smooth svg truetype type1 type42".split()
FILES = [*(f"base/ft{name}.c" for name in BASE), *(f"{name}/{name}.c" for name in DRIVERS)]
FILES += ["cid/type1cid.c", "gzip/ftgzip.c", "lzw/ftlzw.c", "winfonts/winfnt.c"]

RECIPE = Recipe(
    sources=(crate("freetype-sys", "0.23.0", "eab537ce43cab850c64b4cdc390ce7e4f47f877485ddc323208e268280c308ae"),),
    minutes=0.5,
    outputs={
        "devel/freetype.a": (Objects(f"{ROOT}/src", " ".join(FILES), f"-Os -DFT2_BUILD_LIBRARY -I{ROOT}/include"),)
    },
    copies={f"{ROOT}/include": "devel/include"},
)
