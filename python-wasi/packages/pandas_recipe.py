"""pandas, and the one package that it needs beside numpy."""

import re
import shutil
from pathlib import Path

import fetch
from patching import Tree
from steps import RECIPE, whole
from toolchain import Toolchain

INPUTS = ("pins/pandas.txt", "pins/pandas-needs.txt", "pandas_recipe.py")

LEFT_OUT = re.compile(r"/(tests|__pycache__)(/|$)|/conftest\.py$|\.(pyi|toml)$")


def build(tools: Toolchain, numpy: Path, target: Path) -> None:
    whole(tools.work / "source", prepare)
    whole(tools.work / "imports", lambda folder: shutil.copytree(numpy / "devel", folder, dirs_exist_ok=True))
    site = target / "site"
    fetch.wheels("dateutil", RECIPE / "pins" / "pandas-needs.txt", site)
    tools.build("pandas", ["-m", "mesonbuild.mesonmain"], ["-Doptimization=s"], LEFT_OUT, site)


def prepare(source: Path) -> None:
    fetch.source("pandas", source)
    tree = Tree(source)
    # The source package already knows its version.
    tree.replace("generate_version.py", "import versioneer\n", "")
    # The guest's numpy cannot be imported to ask where its headers are.
    headers = "incdir_numpy = '../../imports/numpy/_core/include'"
    tree.substitute("pandas/meson.build", r"(?s)incdir_numpy = run_command\(.*?\.strip\(\)", headers)
