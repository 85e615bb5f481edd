"""contourpy, for matplotlib."""

from recipe import Objects, Recipe, Source

FLAGS = "-Os -std=c++17 -Ineeds/include -DCONTOURPY_VERSION=1.4.0"

RECIPE = Recipe(
    sources=(Source("contourpy", "1.4.0", "20156f5a1ac4f8ce02656e39a61e82164a3d359796dc8026f75b062783d500e1"),),
    minutes=1.5,
    needs=("pybind11",),
    outputs={"site/contourpy/_contourpy": (Objects("contourpy/src", "*.cpp", FLAGS),)},
    copies={"contourpy/lib/contourpy": "site/contourpy"},
)
