"""The nearest few centres, and the starts for thousands of them."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastkm
from fastkm import _engine
from fastkm._starts.neighbours import MANY_CENTERS

from .oracles import DTYPES, assert_same_bits, clustered, deciding_distances


def assert_top(X, centers, top, given=None):
    labels, distances = fastkm.assign(X if given is None else given, centers, top=top)
    expected = deciding_distances(X, np.float64(centers))
    order = expected.argsort(axis=1, kind="stable")[:, :top]
    np.testing.assert_array_equal(labels, order)
    np.testing.assert_allclose(distances, np.take_along_axis(expected, order, 1), rtol=1e-12)
    assert labels.dtype == np.int32
    assert (np.diff(distances) >= 0).all()


@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (70, 3, 9), (333, 40, 500), (50, 200, 1500)])
def test_the_nearest_few_are_exact_and_in_order(tiles, n, d, k):
    rng = np.random.default_rng(n)
    for dtype in DTYPES:
        both = clustered(rng, n + k, d, dtype)
        fastkm.assign(both[:n], both[n:])
        for top in {1, min(k, 8), min(k, 300)}:
            assert_top(both[:n], both[n:], top)


def test_ties_twins_and_far_values(tiles):
    rng = np.random.default_rng(0)
    lattice = np.float64(rng.random((900, 30)) < 0.1)
    fastkm.assign(lattice[:9], lattice[9:])
    assert_top(lattice[:200], lattice[200:], 12)
    twins = 1e4 + rng.normal(size=(40, 30)).repeat(10, axis=0) + rng.normal(0, 1e-7, (400, 30))
    twins[[3, 250]] *= 1e60
    assert_top(twins[::3], twins, 15)


def test_few_centres_need_float64(isa):
    both = clustered(np.random.default_rng(0), 4000, 128, np.float32)
    with _engine.counting() as counts:
        fastkm.assign(both[:2000], both[2000:], top=8)
    assert 8 <= counts["refined_pairs"] / 2000 < 60


KINDS = {
    "columns": np.asfortranarray,
    "table": pd.DataFrame,
    "sparse": sparse.csr_array,
    "dask": lambda X: da.from_array(X, (700, -1)),
}


@pytest.mark.filterwarnings("ignore:.*all zeros")
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_rows(isa, kind):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 4, (5000, 20)) * (rng.random((5000, 20)) < 0.15).astype(float)
    assert_top(X, X[:60], 7, KINDS[kind](X))
    centers = rng.normal(size=(60, 20))
    labels, distances = map(
        np.asarray, fastkm.assign(KINDS[kind](X), centers, top=7, metric="cosine")
    )
    lengths = np.outer(np.linalg.norm(X, axis=1).clip(1), np.linalg.norm(centers, axis=1))
    expected = 1 - X @ centers.T / lengths
    np.testing.assert_array_equal(labels, expected.argsort(axis=1, kind="stable")[:, :7])
    np.testing.assert_allclose(distances, np.sort(expected)[:, :7], atol=1e-14)


def test_top_names_what_is_wrong():
    for X, top, cause in [
        ([[1.0]], 0, "at least 1"),
        ([[1.0]], 3, "only 2 centres"),
        ([[1.0]], 1.5, "whole number"),
        ([[1.0], [np.nan]], 2, "NaN at row 1"),
    ]:
        with pytest.raises((ValueError, TypeError), match=cause):
            fastkm.assign(X, [[0], [1]], top=top)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_tree_comes_near_the_default_at_a_part_of_its_work(weighted):
    rng = np.random.default_rng(0)
    X = clustered(rng, 40_000, 10)
    options = {"sample_weight": rng.integers(3, size=len(X)) if weighted else None, "max_iter": 0}
    with _engine.counting() as counts:
        tree = fastkm.fit(X, 2000, init="tree", **options)
    np.testing.assert_array_equal(
        tree.labels[:2000], deciding_distances(X[:2000], tree.centers).argmin(1)
    )
    assert tree.sizes.all()
    assert tree.inertia < 1.15 * fastkm.fit(X, 2000, **options).inertia
    pairs = sum(counts[f"{kind}_pairs"] for kind in ("float", "short", "draft"))
    assert pairs < 2.5 * 2000 * len(X)
    assert_same_bits(fastkm.fit(X, 2000, init="tree", n_threads=1, **options), tree)


@pytest.mark.parametrize("kind", ["sparse", "dask"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_tree_on_other_rows(kind, metric):
    X = clustered(np.random.default_rng(0), 3000, 12)
    ours, dense = (fastkm.fit(x, 300, init="tree", metric=metric) for x in (KINDS[kind](X), X))
    assert ours.inertia == pytest.approx(dense.inertia, rel=0.01)


def test_the_tree_on_wide_sparse_rows():
    X = sparse.random_array((2000, 50_000), density=4e-4, rng=0, format="csr")
    assert fastkm.fit(X, 300, init="tree").sizes.all()


@pytest.mark.parametrize("distinct", [1, 40, 300, 301])
def test_the_tree_with_few_distinct_rows(distinct, recwarn):
    X = np.random.default_rng(0).normal(size=(distinct, 3))[np.arange(900) % distinct]
    assert np.count_nonzero(fastkm.fit(X, 300, init="tree").sizes) == min(300, distinct)
    assert len(recwarn) == (distinct < 300)


MANY = MANY_CENTERS + 100


@pytest.mark.parametrize("regions", [1, 70])
@pytest.mark.parametrize(("init", "excess"), [("auto", 1.01), ("tree", 1.5)])
def test_thousands_of_planted_clusters_in_uneven_regions(regions, init, excess):
    rng = np.random.default_rng(regions)
    shares = rng.lognormal(size=regions)
    places = rng.normal(0, 300, (regions, 12))[rng.choice(regions, MANY, p=shares / shares.sum())]
    truth = np.arange(12 * MANY) % MANY
    noise = rng.normal(size=(len(truth), 12))
    X = (places + rng.normal(0, 10, places.shape))[truth] + noise
    planted = noise.reshape(12, MANY, -1).var(axis=0).sum() * 12
    result = fastkm.fit(X, MANY, init=init)
    assert result.inertia < excess * planted
    assert init == "tree" or fastkm.metrics.adjusted_rand(truth, result.labels) > 0.99


@pytest.mark.filterwarnings("ignore:.*all zeros")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_default_at_large_k_has_the_same_bits_anywhere(metric):
    rng = np.random.default_rng(0)
    X = clustered(rng, 15_000, 5) * (rng.random((15_000, 1)) < 0.99)
    options = {"sample_weight": rng.integers(3, size=len(X)), "metric": metric}
    result = fastkm.fit(X, MANY, **options)
    assert result.inertia < fastkm.fit(X, MANY, init="k-means++", **options).inertia
    assert_same_bits(fastkm.fit(X, MANY, n_threads=1, memory_limit=0, **options), result)
    assert_same_bits(fastkm.fit(X, MANY, n_threads=40, **options), result)
    many = fastkm.fit_many(
        [X], MANY, metric=metric, sample_weight=[options["sample_weight"]], n_threads=1
    )
    assert_same_bits(many[0], result)
    for kind in ("sparse", "dask"):
        other = fastkm.fit(KINDS[kind](X), MANY, **options)
        assert other.inertia == pytest.approx(result.inertia, rel=1e-9)


@pytest.mark.filterwarnings("ignore:k is")
@pytest.mark.parametrize("distinct", [1, 500, MANY - 1, MANY, MANY + 300])
@pytest.mark.parametrize("rows", [MANY + 300, 5 * MANY])
def test_the_default_at_large_k_with_few_distinct_rows(distinct, rows):
    rng = np.random.default_rng(0)
    chosen = np.append(np.arange(distinct), rng.zipf(1.5, rows - distinct) % distinct)
    result = fastkm.fit(rng.lognormal(size=(distinct, 3))[chosen], MANY)
    assert len(result.centers) == MANY
    assert np.count_nonzero(result.sizes) == min(MANY, distinct)


def test_progress_shows_the_start(capsys):
    fastkm.fit(clustered(np.random.default_rng(0), 9000, 3), MANY, progress=True)
    assert {"start:", "trade:", "settle:", "fit:"} <= set(capsys.readouterr().err.split())
