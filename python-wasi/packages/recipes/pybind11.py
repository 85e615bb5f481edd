"""pybind11's headers, for contourpy, matplotlib and scipy."""

from patching import Tree
from recipe import Recipe, Source


def patch(tree: Tree) -> None:
    # A module would import these classes' methods, which none exports.
    header = "pybind11/include/pybind11/detail/common.h"
    tree.replace(header, "PYBIND11_EXPORT_EXCEPTION PYBIND11_EXPORT", "PYBIND11_EXPORT_EXCEPTION")


RECIPE = Recipe(
    sources=(Source("pybind11", "3.1.0", "a1cc06b524ab3edca51f8ad3895f9c4fa20b8b19283173dff4ae781449dc9639"),),
    minutes=0,
    patch=patch,
    copies={"pybind11/include": "devel/include"},
)
