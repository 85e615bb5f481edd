"""statsmodels, with patsy for its formulas."""

from patching import Tree
from recipe import Meson, Recipe, Source


def patch(sources: Tree) -> None:
    tree = Tree(sources.root / "statsmodels/statsmodels")
    sources.substitute("statsmodels/meson.build", r"(version: +)run_command.*", r"\1'0.15.0',")
    headers = "incdir_numpy = '../../needs/numpy/_core/include'"
    tree.substitute("meson.build", r"(?s)incdir_numpy = run_command\(.*?\.strip\(\)", headers)
    tree.replace("stats/nonparametric.py", "np.intp", "np.int64")


RECIPE = Recipe(
    sources=(Source("statsmodels", "0.15.0", "5d257fe58d0772bc46a557880ca78e2a8e07fec7bfd9d11074aef8e33e1aecbc"),),
    minutes=5,
    needs=("numpy", "scipy"),
    wheels={"patsy==1.0.3": "d3dbebe8fd5f46e29912d030b63c6268647b59bf788a99e2af28a30234cf357c"},
    patch=patch,
    meson=Meson("-Doptimization=s", is_bundled=True),
    left_out=r"/(tests|examples|src|__pycache__)(/|$)|/(conftest\.py|meson\.build)$|\.(pyi|pyx|pxd|pxi|in|h|toml)$",
)
