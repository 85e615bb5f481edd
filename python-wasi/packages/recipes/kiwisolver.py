"""kiwisolver, for matplotlib."""

from patching import Tree
from recipe import Objects, Recipe, Source


def patch(tree: Tree) -> None:
    tree.add_parameter("kiwisolver/py/src/*.cpp", r"[A-Za-z]+_(?!clear|dealloc|repr|context_locked)\w+")


RECIPE = Recipe(
    sources=(
        Source("kiwisolver", "1.5.1", "f1303ef2eec81262a4b708c3e858afe58d7c75ad91c1c05266eda7673369859a"),
        Source("cppy", "1.3.1", "55b5307c11874f242ea135396f398cb67a5bbde4fab3e3c3294ea5fce43a6d68"),
    ),
    minutes=0.3,
    patch=patch,
    outputs={"site/kiwisolver/_cext": (Objects("kiwisolver/py/src", "*.cpp", "-Ikiwisolver -Icppy/cppy/include"),)},
    copies={"kiwisolver/py/kiwisolver": "site/kiwisolver"},
)
