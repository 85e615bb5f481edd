"""numpy, families and staged files."""

import numpy as np
import pysolate
import pytest
from support import runtime, value


@pytest.fixture(scope="module", autouse=True)
def numpy_guest():
    steps = []
    pysolate.setup("numpy", progress=steps.append)
    assert "numpy" in pysolate.packages() and steps[-1] == "Programs can import numpy."


def test_a_set_up_that_fails_says_why(tmp_path):
    with pytest.raises(pysolate.Error, match="Invalid requirement"):
        pysolate.setup("--scipy")
    with pytest.raises(pysolate.Error, match='"no-such-package" is granted, but is not set up'):
        pysolate.Runtime(packages=["No_such.package"])
    with pytest.raises(pysolate.Error, match="missing.guest"):
        pysolate.import_guest(tmp_path / "missing.guest")


def test_each_member_has_the_array_as_its_own():
    array = np.arange(1 << 20)
    with pysolate.Family(array, max_members=2) as family:
        total, array[0] = int(array.sum()), 99
        doubled = runtime().run("dataset *= 2\nint(dataset.sum())", family=family)
        assert (value(doubled), value(runtime().run("int(dataset.sum())", family=family))) == (2 * total, total)
        assert doubled.dataset.bytes_shared + doubled.dataset.bytes_copied == array.nbytes
        with pytest.raises(pysolate.Error, match="max_members"):
            runtime().run("1", family=family)
    with pytest.raises(pysolate.Error, match="closed"):
        runtime().run("1", family=family)


def test_any_layout_and_a_file_make_a_family(tmp_path):
    grid = np.arange(12).reshape(3, 4)
    for array in (grid.T, grid[:, ::2], grid.astype(">f4"), grid > 5, np.array(3), grid[:0]):
        np.save(tmp_path / "a.npy", array)
        for given in (array, tmp_path / "a.npy"):
            result = runtime().run("dataset.tolist(), dataset.dtype.str", family=pysolate.Family(given))
            assert value(result) == [array.tolist(), array.dtype.str]
    for unfit in (np.array(["a"]), np.array([None]), b"not npy"):
        with pytest.raises(pysolate.ConfigError):
            pysolate.Family(unfit)


def test_a_prepared_file_is_claimed(tmp_path):
    np.save(tmp_path / "input.npy", np.ones(1000))
    tools = runtime(mounts=[(tmp_path, "/workspace")], prepared=[{"path": "/workspace/input.npy", "shape": (1000,)}])
    result = tools.run("import numpy as np\nfloat(np.load('/workspace/input.npy').sum())")
    assert (value(result), result.objects[0].state) == (1000, "claimed")
