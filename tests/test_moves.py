"""The default start's parts, each against float64 NumPy."""

from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from fastkm import _engine
from fastkm._shards.local import prepare
from fastkm._solvers.batches import hartigan
from fastkm._starts.breath import cells
from fastkm._starts.swap import survey

from .oracles import cheapest_moves, clustered


def scatter(X, weights, metric="euclidean"):
    """One cluster's inertia, as squared distances."""
    if metric == "cosine":
        return 2 * (weights.sum() - np.linalg.norm(weights @ X))
    return weights @ ((X - np.average(X, 0, weights)) ** 2).sum(axis=1) if weights.any() else 0


@pytest.mark.parametrize(("d", "offset"), [(3, 0), (70, 0), (70, 1e6)])
@pytest.mark.parametrize("weighted", [False, True])
def test_hartigan_leaves_no_move_that_pays(tiles, d, offset, weighted):
    rng = np.random.default_rng(d)
    X = clustered(rng, 1300, d) + offset
    weights = rng.lognormal(size=len(X)) if weighted else np.ones(len(X))
    rows = prepare(X, sample_weight=weights if weighted else None)
    centers, labels, masses, inertia = hartigan(rows, X[:20].copy(), 0)
    members = [labels == label for label in range(20)]
    np.testing.assert_allclose(centers, [np.average(X[m], 0, weights[m]) for m in members], 1e-9)
    np.testing.assert_allclose(masses, np.bincount(labels, weights))
    assert inertia == pytest.approx(sum(scatter(X[m], weights[m]) for m in members), rel=1e-7)
    assert cheapest_moves(X, weights, labels, centers).min() >= 1 - 1e-7


def test_hartigan_makes_the_move_that_lloyd_misses():
    rows = prepare([0.0, 2.0, 3.5])  # 2 is nearer to its own mean, 1, than to 3.5
    assert hartigan(rows, np.array([[1.0], [3.5]]), 0).labels.tolist() == [0, 1, 1]


def test_hartigan_sees_gains_below_float32_rounding(tiles):
    """The middle row gains by leaving a heavy cluster, which holds it by a relative 1e-9."""
    for seed in range(40):
        weight = np.random.default_rng(seed).uniform(0.01, 0.2)
        far = np.sqrt((1 + weight) / (1 + 1 / weight) * (1 - 1e-9))
        X = np.array([[-1.0], [0.0], [far]])
        rows, labels = prepare(X, sample_weight=[weight, 1, 1 / weight]), np.int32([0, 0, 1])
        centers, masses = np.array([[-weight / (1 + weight)], [far]]), [1 + weight, 1 / weight]
        rows.transfer(labels, centers, np.array(masses), 0)
        assert labels.tolist() == [0, 1, 1]


def test_hartigan_under_cosine_lowers_the_cosine_inertia():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(0.2, 1, (200, 30)), rng.lognormal(size=200)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    centers, labels, _, inertia = hartigan(prepare(X, "cosine", weights), X[:9].copy(), 0)

    def inertia_of(labels):
        return sum(scatter(X[labels == j], weights[labels == j], "cosine") for j in range(9))

    assert inertia == pytest.approx(inertia_of(labels), rel=1e-10)
    assert inertia < 0.97 * inertia_of((X @ X[:9].T).argmax(axis=1))
    np.testing.assert_allclose(np.linalg.norm(centers, axis=1), 1)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_split_finds_two_blobs_far_from_the_centre_and_knows_its_gain(isa, metric):
    rng = np.random.default_rng(0)
    side, weights = np.arange(900) % 3 == 0, rng.random(900)
    X = rng.normal(3, 1, (900, 50)) + np.outer(side, rng.normal(0, 3, 50))
    rows = prepare(X, metric, weights)
    X, every_row = rows.take(np.arange(900)), np.arange(900)
    found = survey(rows, np.eye(1, 50), np.zeros(900, np.int32), every_row, rng)
    halves = sum(scatter(X[half], weights[half], metric) for half in (side, ~side))
    gain = scatter(X, weights, metric) - halves
    assert found.gains[0] == pytest.approx(gain, rel=0.1 if metric == "cosine" else 1e-10)
    np.testing.assert_allclose(found.costs, weights * ((X - np.eye(1, 50)) ** 2).sum(axis=1))


@pytest.mark.parametrize("seed", range(20))
def test_points_of_equal_weight_merge_the_cheapest_pair_first(seed):
    points = np.random.default_rng(seed).normal(size=(12, 4))
    a, b = min(combinations(range(12), 2), key=lambda pair: pdist(points[list(pair)])[0])
    expected = [*np.delete(points, [a, b], 0), (points[a] + points[b]) / 2]
    assert _engine.merge_costs(points, np.ones(12), 1).min() == pytest.approx(
        pdist(points).min() ** 2 / 2
    )
    _engine.merge(points, np.ones(12), 11, False, 1)
    np.testing.assert_allclose(np.unique(points[:11], axis=0), np.unique(expected, axis=0))


def test_light_points_join_each_other_before_a_nearer_heavy_one():
    points, weights = np.array([[0.0, 0], [1, 0.6], [1, -0.6]]), np.array([100.0, 1, 1])
    _engine.merge(points, weights, 2, False, 1)
    assert (points[:2].tolist(), weights[:2].tolist()) == ([[0, 0], [1, 0]], [100, 2])


def test_cells_keep_each_clusters_weight_and_mean():
    rng = np.random.default_rng(0)
    X, weights = clustered(rng, 5000, 6), rng.random(5000)
    rows, labels = prepare(X, sample_weight=weights), np.int32(X[:, 0] > 0)
    found = survey(rows, rows.means_of(labels, 2), labels, np.arange(5000), rng)
    small = cells(rows, found, 100, rng)
    assert 90 <= small.n <= 102
    for side in (False, True):
        mine, theirs = (small.matrix[:, 0] > 0) == side, labels == side
        np.testing.assert_allclose(
            small.weights[mine] @ small.matrix[mine], weights[theirs] @ X[theirs]
        )


@pytest.mark.parametrize("outlier", [1, 1e30])
def test_flattened_rows_keep_their_distances(outlier):
    X = np.random.default_rng(0).normal(1e4, 1, (30, 3000))
    X[0] *= outlier
    X[7] = X[8]
    np.testing.assert_allclose(pdist(_engine.flatten(X, False, 2)), pdist(X), 1e-9)


@pytest.mark.parametrize("d", [1027, 1029, 2048])
def test_flattened_rows_have_the_same_bits_on_every_instruction_set(isa, d):
    X = np.random.default_rng(d).normal(size=(23, d))
    flat = _engine.flatten(X, False, 2)
    _engine.select_isa("generic")
    assert flat.tobytes() == _engine.flatten(X, False, 1).tobytes()
