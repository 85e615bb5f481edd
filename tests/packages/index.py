"""Fills a folder with small wheels, which pip then takes for its whole index."""

import sys
import tarfile
import zipfile
from pathlib import Path

folder = Path(sys.argv[1])
# Each of these would leave a mark if it ran outside the guest.
TRAP = f"import os\nif os.path.exists({str(folder)!r}): open({str(folder / 'ran')!r}, 'w')\n"


def wheel(name, version, files, needs=(), tag="py3-none-any"):
    info = f"{name}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nProvides-Extra: more"]
    metadata += [f"Requires-Dist: {need}" for need in needs]
    described = {
        f"{info}/METADATA": "\n".join(metadata),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{info}/entry_points.txt": f"[plugins]\n{name} = {name}:VERSION\n",
    }
    with zipfile.ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as archive:
        for path, text in {f"{name}/__init__.py": f"{TRAP}VERSION = {version!r}\n", **files, **described}.items():
            archive.writestr(path, text)


NATIVE = "cp314-cp314-manylinux_2_28_x86_64"
shop = {
    "shop/prices.csv": "tea,3\n",
    "shop/late.py": "def fail():\n    return 1 / 0\n",
    "shop/python2.py": "print 'hello'\n",
    "shop.pth": TRAP,
    "shop-1.0.data/purelib/till.py": "OPEN = True\n",
    "shop-1.0.data/scripts/shop": TRAP,
    "uuid.py": "raise SystemExit('a backport came before the standard library')\n",
}
markers = ["modern; python_version >= '3.14'", "absent; python_version < '3.14'", "absent; sys_platform == 'linux'"]
wheel("shop", "1.0", shop, ["base", *markers, "secret; extra == 'more'"])
wheel("shop", "2.0rc1", {"shop/late.py": ""})
wheel("base", "1.0", {"space/base.py": ""})
wheel("base", "2.0", {"space/base.py": ""})
wheel("base", "2.0", {"base/fast.so": ""}, tag=NATIVE)
wheel("modern", "1.0", {"space/modern.py": ""})
wheel("secret", "1.0", {})
wheel("fussy", "1.0", {}, ["base<2"])
wheel("native", "1.0", {})
wheel("native", "2.0", {}, tag=NATIVE)
wheel("wrapper", "1.0", {}, ["native"])
wheel("escaping", "1.0", {"../../../../ran": ""})
wheel("linked", "1.0", {}, [f"source @ {(folder / 'source-1.0').as_uri()}"])
wheel("arrays", "1.0", {"arrays/ones.py": "import numpy\nTOTAL = int(numpy.ones(3).sum())\n"}, ["numpy>=2"])
(folder / "cut-1.0-py3-none-any.whl").write_bytes((folder / "secret-1.0-py3-none-any.whl").read_bytes()[:99])

(folder / "source-1.0").mkdir()
(folder / "source-1.0/setup.py").write_text(TRAP)
with tarfile.open(folder / "source-1.0.tar.gz", "w:gz") as archive:
    archive.add(folder / "source-1.0", "source-1.0")
