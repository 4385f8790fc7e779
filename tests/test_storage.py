import pickle
from pathlib import Path

import numpy as np
import pandas as pd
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


def test_pickles_of_the_first_release():
    saved = pickle.loads((Path(__file__).parent / "data/pickles-0.1.0.pkl").read_bytes())
    X, model, result, sweep = (saved[name] for name in ("X", "KMeans", "Clustering", "Sweep"))
    frame = pd.DataFrame(X, columns=["x", "y"])
    assert result.predict(frame[["y", "x"]]).tolist() == np.repeat([1, 2, 0], 10).tolist()
    np.testing.assert_allclose(result.original_centers[1], X[:10].mean(axis=0))
    np.testing.assert_array_equal(model.predict(frame), model.labels_)
    assert model.score(frame) == pytest.approx(-model.inertia_)
    assert model.get_feature_names_out().tolist() == ["kmeans0", "kmeans1", "kmeans2"]
    assert (sweep.best_k, sweep.elbow, sweep.to_frame()["nmi"][3]) == (3, 3, 1)
    assert "2.819462" in str(sweep)
    np.testing.assert_array_equal(
        sweep.fits[3].predict(result.scaling.apply(X)), sweep.fits[3].labels
    )


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_comparison_pickles(blobs, metric):
    before = fastkm.compare(blobs[::9] + 1, 3, truth=np.arange(100) // 34, metric=metric)
    after = pickle.loads(pickle.dumps(before))
    assert str(after) == str(before)
    assert str(after.sweep("ward", [2, 5])) == str(before.sweep("ward", [2, 5]))
