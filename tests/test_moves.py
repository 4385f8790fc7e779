"""Hartigan's moves, against float64 NumPy. tests/c/engine has the start's other parts."""

import numpy as np
import pytest

from fastkm._shards.local import prepare

from .oracles import cheapest_moves, clustered, hartigan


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
    assert hartigan(rows, np.array([[1.0], [3.5]]), 0)[1].tolist() == [0, 1, 1]


def test_hartigan_sees_gains_below_float32_rounding(tiles):
    """The middle row gains by leaving a heavy cluster, which holds it by a relative 1e-9."""
    for seed in range(40):
        weight = np.random.default_rng(seed).uniform(0.01, 0.2)
        far = np.sqrt((1 + weight) / (1 + 1 / weight) * (1 - 1e-9))
        X = np.array([[-1.0], [0.0], [far]])
        rows = prepare(X, sample_weight=[weight, 1, 1 / weight])
        centers = np.array([[-weight / (1 + weight)], [far]])
        assert hartigan(rows, centers, 0)[1].tolist() == [0, 1, 1]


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
