from pathlib import Path

import numpy as np
import pytest

import fastkm

from .oracles import assert_same_bits

VERSION_1 = Path(__file__).parent / "data" / "model-v1.npz"


def test_a_round_trip(blobs, tmp_path):
    result = fastkm.fit(blobs, 4, metric="cosine")
    result.save(tmp_path / "model")
    loaded = fastkm.load(tmp_path / "model")
    assert_same_bits(loaded, result)
    np.testing.assert_array_equal(loaded.predict(blobs), result.labels)


def test_version_1_opens_whole():
    model = fastkm.load(VERSION_1)
    assert model.centers.tolist() == [[-1, -1], [1, 1]]
    assert (model.labels.tolist(), model.sizes.tolist()) == ([0, 0, 1], [2, 1])
    assert (model.inertia, model.n_iter, model.converged, model.metric) == (
        0.5,
        2,
        True,
        "euclidean",
    )
    assert model.columns == ("größe", "price")
    assert model.original_centers.tolist() == [[8, 50], [12, 150]]
    assert model.predict([[12, 140], [9, 60]]).tolist() == [1, 0]


def test_damage_is_an_error_or_harmless(tmp_path):
    whole, path, refused = VERSION_1.read_bytes(), tmp_path / "m.npz", []
    for at in range(0, len(whole), 3):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            path.write_bytes(content)
            try:
                model = fastkm.load(path)
            except ValueError as error:
                refused.append(str(error))
            else:
                assert model.original_centers.tolist() == [[8, 50], [12, 150]]
                assert model.columns == ("größe", "price")
    assert len(refused) > len(whole) // 3
    assert all("is damaged" in message for message in refused)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"fastkm_format": 2}, "upgrade fastkm"),
        ({"labels": [0, 2]}, "do not fit"),
        ({"centers": [[np.nan, 0], [0, 0]]}, "centers is malformed"),
        ({"metric": np.array([print], object)}, "not a fastkm model"),
    ],
)
def test_a_newer_or_foreign_file(tmp_path, change, cause):
    with np.load(VERSION_1) as fields:
        np.savez(tmp_path / "m.npz", **(dict(fields) | change))
    with pytest.raises(ValueError, match=cause):
        fastkm.load(tmp_path / "m.npz")
