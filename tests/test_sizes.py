"""Limits on the clusters' sizes."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linear_sum_assignment

import fastkm
from fastkm._shards import limited

from .oracles import DTYPES, assert_same_bits, clustered, deciding_distances


def least_cost(costs, fewest, most):
    """By SciPy's solver, with a column for each place in a cluster. Spare places take no row."""
    (n, k), most = costs.shape, min(most, len(costs))
    is_required = np.tile(np.arange(most) < fewest, k)
    absent = np.tile(np.where(is_required, np.inf, 0), (k * most - n, 1))
    table = np.vstack([costs.repeat(most, axis=1), absent])
    return table[linear_sum_assignment(table)].sum()


def assert_cheapest(costs, labels, fewest, most):
    sizes = np.bincount(labels, minlength=costs.shape[1])
    assert fewest <= sizes.min() <= sizes.max() <= most
    own = costs[np.arange(len(labels)), labels]
    assert own.sum() == pytest.approx(least_cost(costs, fewest, most), rel=1e-11, abs=1e-20)
    return own


KINDS = {
    "blobs": lambda rng, n, d: clustered(rng, n, d),
    "duplicates": lambda rng, n, d: rng.normal(size=(5, d))[rng.zipf(1.5, n) % 5],
    "lattice": lambda rng, n, d: rng.integers(3, size=(n, d)) * 1.0,
    "far groups": lambda rng, n, d: rng.normal(size=(n, d)) + 1e3 * (rng.zipf(2, (n, 1)) % 4),
    "one point": lambda rng, n, d: np.ones((n, d)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_assignments_match_an_independent_solver(kind):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        n, d, k = rng.integers(1, 120), rng.choice([1, 2, 7, 40]), rng.integers(1, 25)
        both = KINDS[kind](rng, n + k, d)
        X, centers, even = both[:n], both[n:], (n // k, -(-n // k))
        band = rng.integers(even[0] + 1), even[1] + rng.integers(5)
        for sizes, limits in [("equal", even), (band, band), ((None, band[1]), (0, band[1]))]:
            labels, distances = fastkm.assign(X, centers, sizes=sizes)
            own = assert_cheapest(deciding_distances(X, centers), labels, *limits)
            np.testing.assert_allclose(distances, own, rtol=1e-12)


def test_rows_go_past_their_listed_centres(monkeypatch):
    rng = np.random.default_rng(0)
    X, centers = rng.lognormal(size=(1200, 2)), rng.normal(size=(12, 2)) * 5
    sampled, solve = [], limited._engine.keep_limits
    monkeypatch.setattr(limited, "_LEAST_HAGGLES", 0)
    monkeypatch.setattr(
        limited._engine, "keep_limits", lambda *a: sampled.append(len(a[0])) or solve(*a)
    )
    for listed in (1, 4, 12):
        monkeypatch.setattr(limited, "_listed_count", lambda n, k, count=listed: count)
        labels = fastkm.assign(X, centers, sizes="equal")[0]
        assert_cheapest(deciding_distances(X, centers), labels, 100, 100)
    assert sampled == [150, 1200] * 3


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("init", ["auto", "random"])
@pytest.mark.parametrize(
    ("sizes", "limits"), [("equal", (21, 22)), ((15, 25), (15, 25)), ((20, None), (20, 150))]
)
def test_a_fit_has_the_cheapest_labels_for_its_centres(dtype, init, sizes, limits):
    X = clustered(np.random.default_rng(0), 150, 5, dtype, blobs=3)
    result = fastkm.fit(X, 7, sizes=sizes, init=init, tol=0)
    costs = deciding_distances(X, result.centers)
    assert result.inertia == pytest.approx(assert_cheapest(costs, result.labels, *limits).sum())
    np.testing.assert_array_equal(result.sizes, np.bincount(result.labels))
    np.testing.assert_array_equal(result.predict(X), costs.argmin(axis=1))
    assert result.converged
    means = [np.float64(X[result.labels == j]).mean(axis=0) for j in range(7)]
    np.testing.assert_allclose(result.centers, means, atol=1e-12)


def test_cosine():
    X = clustered(np.random.default_rng(0), 120, 6, blobs=3)
    result = fastkm.fit(X, 5, sizes="equal", metric="cosine")
    costs = 1 - X @ result.centers.T / np.linalg.norm(X, axis=1, keepdims=True)
    assert result.inertia == pytest.approx(assert_cheapest(costs, result.labels, 24, 24).sum())
    found = fastkm.assign(X, result.centers, sizes="equal", metric="cosine")
    assert found[1].sum() == pytest.approx(result.inertia)


def test_the_same_bits_anywhere(isa):
    X = clustered(np.random.default_rng(0), 5000, 30, np.float32)
    result = fastkm.fit(X, 20, sizes="equal")
    assert_same_bits(fastkm.fit(X, 20, sizes="equal", n_threads=1, memory_limit=0), result)
    assert_same_bits(fastkm.fit(pd.DataFrame(X), 20, sizes="equal"), result)
    assert_same_bits(fastkm.fit_many([X], 20, sizes="equal")[0], result)
    assert fastkm.sweep(X, [4], seeds=1, sizes="equal").fits[4].sizes.tolist() == [1250] * 4


def test_limits_that_do_not_bind_change_nothing(blobs):
    np.testing.assert_array_equal(
        fastkm.fit(blobs, 3, sizes=(10, 500)).labels, fastkm.fit(blobs, 3).labels
    )


def test_centres_go_where_the_rows_are():
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(4), [700, 100, 100, 100])
    X = rng.normal(size=(1000, 3)) + 100 * np.eye(4)[truth, :3]
    labels = fastkm.fit(X, 10, sizes="equal").labels
    assert fastkm.metrics.purity(truth, labels) == 1


@pytest.mark.parametrize(("empty", "filled"), [("relocate", 3), ("drop", 2), ("keep", 2)])
def test_empty_clusters_under_an_upper_limit(empty, filled):
    result = fastkm.fit([0, 1, 2, 3, 9], 3, init=[0, 9, 99], sizes=(None, 3), empty=empty)
    assert np.count_nonzero(result.sizes) == filled
    assert result.sizes.max() <= 3


@pytest.mark.parametrize(
    ("X", "options", "cause"),
    [
        (np.eye(10), {"sizes": (4, None)}, "3 clusters of at least 4 rows need 12.* only 10"),
        (np.eye(10), {"sizes": (None, 3)}, "3 clusters of at most 3 rows hold 9, but X has 10"),
        (np.eye(10), {"sizes": "even"}, "'equal' or"),
        (np.eye(10), {"sizes": 4}, "'equal' or"),
        (np.eye(10), {"sizes": (0.1, 0.5)}, "whole number"),
        (np.eye(10), {"sizes": "equal", "sample_weight": np.ones(10)}, "sample_weight"),
        (np.eye(10, 9), {"sizes": "equal", "metric": "cosine"}, "row 9 of X is all zeros"),
        (sparse.csr_array(np.eye(10)), {"sizes": "equal"}, "dense rows"),
        (da.eye(10), {"sizes": "equal"}, "Dask"),
    ],
)
def test_refusals(X, options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        fastkm.fit(X, 3, **options)
    if "sample_weight" not in options:
        with pytest.raises((ValueError, TypeError), match=cause):
            fastkm.assign(X, np.eye(3, X.shape[1]), **options)


@pytest.mark.usefixtures("in_empty_folder")
def test_the_command(run):
    pd.DataFrame({"x": [0.5, 1.5, 2.5, 20.5], "y": [1, 2, 2, 2.5]}).to_csv("a.csv", index=False)
    for sizes in ("equal", "2..2", "..2", "2.."):
        run(f"cluster a.csv -k 2 --sizes {sizes} -o out.csv --distance")
        table = pd.read_csv("out.csv")
        assert table.cluster.value_counts().tolist() == [2, 2]
        assert table.distance[2] == pytest.approx(np.hypot(9, 0.25), rel=1e-5)
    assert "need 6" in run("cluster a.csv -k 2 --sizes 3..", fails=True).stderr
    assert "20..50" in run("cluster a.csv -k 2 --sizes big", fails=True).stderr


@pytest.mark.parametrize(("d", "most_pairs"), [(30, 0.02), (2, 0.25)])
def test_bounds_spare_most_pairs(monkeypatch, d, most_pairs):
    """In many columns the listed centres do it, and in few the centres' distances."""
    rng = np.random.default_rng(0)
    X, solve, pairs = rng.normal(size=(3000, d)), limited._engine.keep_limits, []

    def counted(*arguments):
        with limited._engine.counting() as counts:
            labels = solve(*arguments)
        pairs.append(counts["refined_pairs"])
        return labels

    monkeypatch.setattr(limited._engine, "keep_limits", counted)
    fastkm.assign(X, fastkm.fit(X, 150).centers, sizes="equal")
    assert sum(pairs) / (3000 * 150) < most_pairs
