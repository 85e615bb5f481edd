"""matplotlib. Its own build would download its libraries from their makers, so this one lists the files."""

from patching import Tree
from recipe import Objects, Recipe, Source, crate, debian

AGG, HARFBUZZ, QHULL = "matplotlib/extern/agg24-svn", "uharfbuzz/harfbuzz/src", "qhull-sys/qhull/src"
RAQM = "pillow/src/thirdparty/raqm"
INCLUDES = f"-Ineeds/include -Ifribidi/lib -I{AGG}/include -I{HARFBUZZ} -I{QHULL} -I{RAQM}"
FLAGS = f"""
    -Os -std=c++17 {INCLUDES} -DMPL_FIX_AGG_IMAGE_FILTER_LUT_BUGS -DMPL_FIX_AGG_INTERPOLATION_ENDPOINT_BUG
    -DMPL_DEVNULL=/dev/null -DFREETYPE_BUILD_TYPE="system"
"""
AGG_FILES = "bezier_arc curves image_filters trans_affine vcgen_contour vcgen_dash vcgen_stroke vpgen_segmentator"
AGG_OBJECTS = Objects(f"{AGG}/src", " ".join(f"agg_{name}.cpp" for name in AGG_FILES.split()), f"{FLAGS} -O2")
HARFBUZZ_FLAGS = "-Os -fno-exceptions -fno-rtti -DHAVE_FREETYPE -DHB_NO_MT -DHB_NO_PRAGMA_GCC_DIAGNOSTIC_ERROR"


def own(files: str, flags: str = "") -> Objects:
    return Objects("matplotlib/src", files, f"{FLAGS} {flags}")


def patch(tree: Tree) -> None:
    tree.configure(
        "fribidi/lib/fribidi-config.h.in", FRIBIDI_MAJOR_VERSION=1, FRIBIDI_INTERFACE_VERSION=4, SIZEOF_INT=4
    )
    library = Tree(tree.root / "matplotlib/lib/matplotlib")
    library.configure("_version.py.in", VCS_TAG='"3.11.2"')
    library.replace("mpl-data/matplotlibrc", "##backend: Agg", "#backend: Agg")
    # The settings and the list of fonts are in the guest's image, so it has no folder for them.
    start = "def _get_config_or_cache_dir(xdg_base_getter):\n"
    library.replace("__init__.py", start, f"{start}    return '/tmp'\n")
    library.replace("font_manager.py", "    json_dump(fm, fm_path)\n", "")
    library.replace("font_manager.py", "sys.platform == 'emscripten'", "True")
    library.replace("font_manager.py", "timer.start()", "timer = None")


RECIPE = Recipe(
    sources=(
        Source("matplotlib", "3.11.2", "cec596316640f2b394b8f0daa0ea61a8eae82d017b620b9f202befb972a59ea4"),
        # These two bundle HarfBuzz and libraqm.
        Source("uharfbuzz", "0.57.0", "55136df18a9dd09fec36d1ceb77965f3108de6d86c338b3825feedb0730d84b7"),
        Source("pillow", "13.0.0", "cdcd1ba258178f7356d74170c9a81ba4eab6a5d55748bc402a5a2a6fe6be3510"),
        crate("qhull-sys", "0.4.1", "9eedbc2b46373cf01e45f86d44feca2074ce5712ffb25c4fffca5eef649a2cd6"),
        debian("fribidi", "1.0.16", "1b1cde5b235d40479e91be2f0e88a309e3214c8ab470ec8a2744d82a5a9ea05c"),
    ),
    minutes=4,
    needs=("freetype", "pybind11"),
    wheels={
        "cycler==0.12.1": "85cef7cff222d8644161529808465972e51340599459b8ac3ccbac5a854e0d30",
        "fonttools==4.69.1": "20e9dfac71694d9eeae48bb53c877bdf43b914794d69a769940728a1929cc835",
        "packaging==26.4": "81383611a09c1bc0b08b76e0fd5829d7c6824c65b27a6aee339da133f4233ea2",
        "pyparsing==3.3.4": "908d480b884e4c8418067f47abf4c4a90ac920b2b4e9436d6ca18080337b2dac",
    },
    patch=patch,
    outputs={
        "site/matplotlib/ft2font": (
            own("ft2font*.cpp"),
            Objects(HARFBUZZ, "harfbuzz.cc", f"{HARFBUZZ_FLAGS} {INCLUDES}"),
            Objects(RAQM, "raqm.c", f"-DHAVE_FRIBIDI_SYSTEM {INCLUDES}"),
            Objects(
                "fribidi/lib", "*.c", "-DHAVE_STDLIB_H -DHAVE_STRING_H -DHAVE_STRINGIZE -DSTDC_HEADERS -Ifribidi/lib"
            ),
            "needs/freetype.a",
        ),
        "site/matplotlib/backends/_backend_agg": (own("_backend_agg*.cpp", "-O2"), AGG_OBJECTS),
        "site/matplotlib/_c_internal_utils": (own("_c_internal_utils.cpp"),),
        "site/matplotlib/_image": (own("_image_wrapper.cpp py_converters.cpp", "-O2"), AGG_OBJECTS),
        "site/matplotlib/_path": (own("_path_wrapper.cpp"), AGG_OBJECTS),
        "site/matplotlib/_qhull": (
            own("_qhull_wrapper.cpp"),
            Objects(f"{QHULL}/libqhull_r", "*.c", "-Os -D_WASI_EMULATED_PROCESS_CLOCKS"),
        ),
        "site/matplotlib/_tri": (own("tri/*.cpp"),),
    },
    copies={"matplotlib/lib": "site"},
    left_out=r"/(tests|sphinxext|web_backend|plot_directive)(/|$)|/meson\.build$|\.(pyi|in)$",
)
