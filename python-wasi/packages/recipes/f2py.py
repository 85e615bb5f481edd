"""numpy's generator of Fortran wrappers, for scipy. It runs on the Host, without the rest of numpy."""

from patching import Tree
from recipe import Recipe, Source


def patch(tree: Tree) -> None:
    tree.write("numpy/numpy/f2py/__init__.py", "")
    tree.write("numpy/numpy/f2py/__version__.py", "version = '2.5.5'")
    tree.replace("numpy/numpy/f2py/f90mod_rules.py", "np.intp().itemsize", "4")


RECIPE = Recipe(
    sources=(Source("numpy", "2.5.5", "5cddc243c75114ba845f01b1f87aca1572dbf7b6c2d88636ed3e1d2bccd7f1bf"),),
    minutes=0,
    patch=patch,
    copies={"numpy/numpy/f2py": "devel/numpy/f2py"},
)
