"""A recipe for two small extension modules. One throws, and one jumps."""

from pathlib import Path

from recipe import Objects, Recipe

HERE = str(Path(__file__).parent)

RECIPE = Recipe(
    sources=(),
    minutes=0.1,
    outputs={
        "site/thrower": (Objects(HERE, "thrower.cpp"),),
        "site/jumper": (Objects(HERE, "jumper.c"),),
    },
)
