"""pandas, and the one package that it needs beside numpy."""

import re
import shutil
from pathlib import Path

import fetch
from patching import Tree
from steps import RECIPE, whole
from toolchain import Toolchain

INPUTS = ("pins/pandas.txt", "pins/pandas-needs.txt", "pandas_recipe.py", "support/pandas_indices.py")

LEFT_OUT = re.compile(r"/(tests|__pycache__)(/|$)|/conftest\.py$|\.(pyi|toml)$")


def build(tools: Toolchain, numpy: Path, target: Path) -> None:
    whole(tools.work / "source", prepare)
    whole(tools.work / "imports", lambda folder: shutil.copytree(numpy / "devel", folder, dirs_exist_ok=True))
    site = target / "site"
    fetch.wheels("dateutil", RECIPE / "pins" / "pandas-needs.txt", site)
    tools.build("pandas", ["-m", "mesonbuild.mesonmain"], ["-Doptimization=s"], LEFT_OUT, site)
    _accept_wide_indices(tools.work / "source", site)


def prepare(source: Path) -> None:
    fetch.source("pandas", source)
    tree = Tree(source)
    # The source package already knows its version.
    tree.replace("generate_version.py", "import versioneer\n", "")
    # The guest's numpy cannot be imported to ask where its headers are.
    headers = "incdir_numpy = '../../imports/numpy/_core/include'"
    tree.substitute("pandas/meson.build", r"(?s)incdir_numpy = run_command\(.*?\.strip\(\)", headers)


def _accept_wide_indices(source: Path, site: Path) -> None:
    shutil.copy(RECIPE / "support" / "pandas_indices.py", site / "pandas/_libs/_indices.py")
    # Compiled code holds on to these arrays, so they must stay as they are.
    grown = r"(self\._blk(?:locs|nos) = np\.(?:append|concatenate)\(.*)"
    Tree(site).substitute("pandas/core/internals/managers.py", grown, r"\1.astype(np.intp)")
    modules = {file.stem: _index_parameters(file) for file in sorted(source.glob("pandas/_libs/*.pyx"))}
    functions = {module: found for module, found in modules.items() if found}
    with open(site / "pandas/_libs/__init__.py", "a") as package:
        package.write(f"\nfrom pandas._libs import _indices\n\n_indices.install({functions!r})\n")


def _index_parameters(module: Path) -> dict[str, dict[str, int]]:
    """Finds the `intp` arrays that a Cython module's functions read."""
    found: dict[str, dict[str, int]] = {}
    text = re.sub(r"#.*", "", module.read_text(encoding="utf-8"))
    for function, parameters in re.findall(r"(?ms)^(?:def|cpdef) (\w+)\((.*?)\)[^\n()]*:\s*$", text):
        for position, parameter in enumerate(re.split(r",(?![^\[]*\])", parameters)):
            if array := re.search(r"(?:const intp_t\[|ndarray\[intp_t).*\] (\w+)", parameter):
                found.setdefault(function, {})[array[1]] = position
    return found
