import os
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from fastkm import _engine
from fastkm.cli import main
from fastkm.io import read_idx

SHIPPED = Path(__file__).parents[1] / "examples" / "data"


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("FASTKM_DATA"):
        pytest.skip("FASTKM_DATA does not name the folder of data sets with known answers")
    return Path(os.environ["FASTKM_DATA"])


@pytest.fixture(scope="session")
def cases(data):
    return data.parent / "cases"


@pytest.fixture(scope="session")
def digits():
    return read_idx(SHIPPED / "t10k-images-idx3-ubyte.gz")


@pytest.fixture(scope="session")
def digit_labels():
    return read_idx(SHIPPED / "t10k-labels-idx1-ubyte.gz")


@pytest.fixture
def blobs():
    """Three blobs of 300 rows, in order, with σ = 0.1."""
    centers = np.repeat([[0, 0], [1, 0], [0, 1]], 300, axis=0)
    return centers + np.random.default_rng(0).normal(0, 0.1, (900, 2))


@pytest.fixture(params=_engine.available_isas())
def isa(request):
    before = _engine.isa()
    _engine.select_isa(request.param)
    yield request.param
    _engine.select_isa(before)


TILES = [
    ("float", 1),
    ("float", 5),
    ("shorts", 5),
    ("screen", 1),
    ("screen", 5),
    ("sketches", 1),
    ("sketches", 5),
]
SIGNS = {
    "float": "float_pairs",
    "shorts": "short_pairs",
    "screen": "screen_pairs",
    "sketches": "sketch_pairs",
    "boxes": "searched_trees",
}


def forcing(method, groups):
    _engine.force_method(method, groups)
    with _engine.counting() as counts:
        yield
    _engine.force_method("auto", 0)
    assert counts[SIGNS[method]], f"{method} was forced, but never ran"


@pytest.fixture(params=TILES, ids=str)
def tiles(request, isa):
    """Each instruction set, with each tile, with one and with several bounds per row."""
    yield from forcing(*request.param)


@pytest.fixture(params=[*TILES, ("boxes", 0)], ids=str)
def engine(request, isa):
    """Boxes too, for a test that has some rows of up to four columns."""
    if request.param[0] == "boxes" and request.node.callspec.params.get("d", 1) > 4:
        pytest.skip("boxes take up to four columns")
    yield from forcing(*request.param)


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run():
    """Runs a fastkm command line, and checks its exit status unless `fails` is None."""

    def invoke(line, fails=False, stdin=None):
        result = CliRunner().invoke(main, shlex.split(line), stdin, catch_exceptions=False)
        assert fails in (None, result.exit_code != 0), result.output
        return result

    return invoke


@pytest.fixture
def photo():
    y, x = np.mgrid[:90, :120]
    smooth = np.dstack([2 * x, 2.5 * y, 128 + 100 * np.sin(x / 9 + y / 14)])
    noise = np.random.default_rng(0).normal(0, 4, smooth.shape)
    return (smooth + noise).clip(0, 255).astype(np.uint8)


@pytest.fixture
def disc(photo):
    """A soft-edged disc over random colours at alpha 0."""
    y, x = np.mgrid[:90, :120]
    alpha = (255 * (40 - np.hypot(x - 60, y - 45)) / 12).clip(0, 255).astype(np.uint8)
    hidden = np.random.default_rng(1).integers(0, 256, photo.shape, np.uint8)
    return np.dstack([np.where(alpha[..., None] > 0, photo, hidden), alpha])
