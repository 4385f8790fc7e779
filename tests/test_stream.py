"""`Stream`, and `MiniBatchKMeans` on top of it."""

import copy
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import cluster
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator

import fastkm
from fastkm import MiniBatchKMeans, Stream

from .oracles import DTYPES, clustered, deciding_distances


def streamed(X, k, size=1000, weights=None, **options):
    stream = Stream(k, **options)
    for first in range(0, X.shape[0], size):
        part = slice(first, first + size)
        stream.add(X[part], None if weights is None else weights[part])
    return stream


def assert_near_the_fit(result, X, weights=None, excess=1.015):
    labels, distances = fastkm.assign(X, result.centers, metric=result.metric)
    inertia = distances.sum() if weights is None else distances @ weights
    best = fastkm.fit(X, len(result.centers), sample_weight=weights, metric=result.metric)
    assert inertia < excess * best.inertia
    assert inertia * (1 - 1e-6) <= result.inertia < 1.15 * inertia
    counted = labels if weights is None else labels[weights > 0]
    assert result.sizes.sum() == len(counted)
    assert np.abs(result.sizes - np.bincount(counted)).sum() < 0.15 * len(counted)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("weighted", [False, True])
def test_sorted_rows_end_near_the_fit(metric, kind, weighted):
    rng = np.random.default_rng(0)
    X = clustered(rng, 100_000, 6, blobs=30)
    X = kind(X[X[:, 0].argsort()])
    weights = rng.integers(4, size=100_000) * 0.7 if weighted else None
    assert_near_the_fit(streamed(X, 20, 7000, weights, metric=metric).result(), X, weights)


def test_digits_sorted_by_class(digits, digit_labels):
    X = digits[digit_labels.argsort()]
    assert_near_the_fit(streamed(X, 20).result(), X)


@pytest.mark.parametrize("order", ["first", "last", "shuffled"])
def test_small_far_clusters_survive(order):
    rng = np.random.default_rng(0)
    truth = np.append(np.arange(1, 25).repeat(4), np.zeros(300_000, int))
    truth = {"first": truth, "last": truth[::-1], "shuffled": rng.permutation(truth)}[order]
    places = rng.normal(size=(25, 4)) * np.geomspace(300, 1e7, 25)[:, None]
    X = places[truth] + rng.normal(size=(len(truth), 4))
    labels = streamed(X, 25, 50_000).result().predict(X)
    assert fastkm.metrics.inertia(X, labels) < 1.01 * fastkm.fit(X, 25).inertia


@pytest.mark.parametrize("dtype", DTYPES)
def test_batches_pickles_and_questions_change_nothing(dtype):
    X = clustered(np.random.default_rng(0), 20_000, 5, dtype)
    stream = Stream(8)
    for part in np.split(X, [0, 1, 30, 30, 7000, 7001, 19_000]):
        buffer = part.copy()
        stream = pickle.loads(pickle.dumps(stream)).add(buffer)
        buffer[:] = 0
        if len(part) > 1:
            stream.result()
    np.testing.assert_array_equal(stream.result().centers, Stream(8).add(X).result().centers)


def test_memory_is_bounded():
    rng, stream, sizes = np.random.default_rng(0), Stream(5), []
    for _ in range(60):
        sizes.append(len(pickle.dumps(stream.add(rng.normal(size=(10_000, 3))))))
    assert max(sizes) < 1.3 * max(sizes[:15]) < 1e6


def test_merging():
    X = clustered(np.random.default_rng(0), 90_000, 4)
    X = X[X[:, 0].argsort()]
    parts = [streamed(part, 12) for part in (X[:50], X[50:50_000], sparse.csr_array(X[50_000:]))]
    before, merged = pickle.dumps(parts[1]), Stream(12)
    for part in [*parts, Stream(12)]:
        merged.merge(part)
    assert_near_the_fit(merged.result(), X)
    assert pickle.dumps(parts[1]) == before
    for other, cause in [
        (Stream(3), "k: 12 and 3"),
        (Stream(12, metric="cosine"), "metric"),
        (Stream(12).add([[1, 2]]), "4 and 2"),
    ]:
        with pytest.raises(ValueError, match=cause):
            merged.merge(other)


@pytest.mark.parametrize(
    ("rows", "weights", "cause"),
    [
        (np.append(np.ones((9000, 2)), [[1, np.nan]], axis=0), None, "NaN at row 9000"),
        (np.ones((4, 3)), None, "3 columns, but the stream has 2"),
        ([1, 2], None, r"as \[row\]"),
        (np.ones((2, 2)), [1, -1], "not negative"),
        (pd.DataFrame({"a": [1], "c": [2]}), None, "no column 'b'"),
    ],
)
def test_a_bad_batch_changes_nothing(rows, weights, cause):
    stream = Stream(2).add(pd.DataFrame({"a": [1, 2, 9], "b": [0, 0, 4]}))
    before = pickle.dumps(stream)
    with pytest.raises(ValueError, match=cause):
        stream.add(rows, weights)
    assert pickle.dumps(stream) == before


def test_a_small_stream_is_exact_and_saves(tmp_path):
    stream = Stream(2).add(pd.DataFrame({"a": [0, 2], "b": [5, 5]}))
    stream.add(pd.DataFrame({"b": [7], "a": [90]})).add([[1e9, 1e9]], [0])
    stream.result().save(tmp_path / "model.npz")
    result = fastkm.load(tmp_path / "model.npz")
    assert sorted(result.centers.tolist()) == [[1, 5], [90, 7]]
    assert (result.inertia, result.columns, len(result.labels)) == (2, ("a", "b"), 0)


def test_too_few_rows_repeats_and_blanks():
    with pytest.raises(ValueError, match="only 2 rows"):
        Stream(3).add([1, 2]).result()
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))[rng.zipf(1.3, 6 * 6144) % 300]
    assert streamed(X, 300).result().inertia < 1e-20
    assert sorted(Stream(3).add(np.ones((2 * 6144, 2))).result().sizes) == [0, 0, 2 * 6144]
    with pytest.warns(UserWarning, match="2 rows of all zeros"):
        stream = Stream(1, metric="cosine").add(np.zeros((2, 2)))
    result = stream.add([[3, 0]]).result()
    assert (result.inertia, result.sizes.tolist()) == (2, [3])


def test_the_estimator_has_scikit_learns_parameters():
    ours, theirs = map(inspect.signature, (MiniBatchKMeans, cluster.MiniBatchKMeans))
    assert list(ours.parameters) == [*theirs.parameters, "metric"]


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    results = check_estimator(MiniBatchKMeans(), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert {name: error for name, error in failed.items() if "weight_equiv" not in name} == {}


def test_partial_fit_keeps_its_numbers_and_describes_the_last_batch(blobs):
    X, model = np.random.default_rng(0).permutation(blobs), MiniBatchKMeans(3)
    first = model.partial_fit(X[:100]).predict(X)
    for batch in np.split(X[100:], 8):
        model = pickle.loads(pickle.dumps(model.partial_fit(batch)))
        np.testing.assert_array_equal(model.predict(X), first)
        distances = deciding_distances(batch, model.cluster_centers_)
        np.testing.assert_array_equal(model.labels_, distances.argmin(axis=1))
        assert model.inertia_ == pytest.approx(distances.min(axis=1).sum())
    assert model.n_steps_ == 9
    assert -model.score(X) == pytest.approx(fastkm.fit(X, 3).inertia)


def test_partial_fit_goes_on_from_a_fit_or_from_given_centres():
    model = MiniBatchKMeans(2, init=[[9], [0]]).fit([[0], [2], [10]]).partial_fit([[4]])
    assert model.cluster_centers_.tolist() == [[10], [2]]
    model = MiniBatchKMeans(2, init=[[9], [0]]).partial_fit([[0], [2], [10]])
    assert model.cluster_centers_.tolist() == [[10], [1]]
    assert model.fit([[5], [7]]).partial_fit([[5]]).cluster_centers_.tolist() == [[7], [5]]


@pytest.mark.parametrize(("scale", "weight"), [(1, 1e-300), (1e-120, 1), (1e148, 1e-9)])
def test_a_far_row_survives_at_any_scale(scale, weight):
    X = np.random.default_rng(0).normal(size=(2 * 6144, 2)) / 1e3
    X[100] = 10
    stream = Stream(2).add(X[:6144] * scale).add(X[6144:] * scale, np.full(6144, weight))
    assert sorted(stream.result().sizes) == [1, len(X) - 1]


def test_types_and_names_may_change_between_batches():
    stream = Stream(1).add(np.uint8([[255, 0]])).add(np.int8([[-3, 0]])).add([])
    stream.add(pd.DataFrame({"a": [6], "b": [1]})).add(pd.DataFrame({"b": [3], "a": [2]}))
    assert stream.result().centers.tolist() == [[65, 1]]
    with pytest.raises(ValueError, match="holds no labels"):
        fastkm.plot.scatter(np.eye(2), stream.result())


def test_cells_far_from_the_origin_keep_their_precision(blobs):
    X = np.float32(1e7 + 10 * np.tile(blobs, (20, 1)))
    assert_near_the_fit(Stream(3).add(X).result(), X)


def test_the_estimators_state_stays_its_own(blobs):
    model = MiniBatchKMeans(3)
    with pytest.raises(ValueError, match="n_samples=1"):
        model.partial_fit(blobs[:4], sample_weight=[1, 0, 0, 0])
    with pytest.raises(NotFittedError):
        model.predict(blobs)
    copy.copy(model.partial_fit(blobs)).partial_fit(blobs + 1000)
    assert model.cluster_centers_.max() < 2
    with pytest.raises(ValueError, match="has changed"):
        model.set_params(n_clusters=5).partial_fit(blobs)


def test_copies_and_a_merge_with_itself():
    X = clustered(np.random.default_rng(0), 5000, 3)
    stream = Stream(4).add(X)
    twin = copy.copy(stream)
    stream.merge(stream)
    np.testing.assert_array_equal(twin.result().centers, Stream(4).add(X).result().centers)
    np.testing.assert_array_equal(stream.result().centers, twin.add(X).result().centers)
