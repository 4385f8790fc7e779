"""From the same start, every engine takes the reference's steps."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import fastkm

from .oracles import DTYPES, assert_exact, assert_same_bits, assert_takes_reference_steps, clustered

# Around the sizes of vectors, panels, tiles and chunks, and primes.
SHAPES = [
    (1, 1, 1), (2, 1, 2), (15, 3, 4), (16, 4, 5), (17, 5, 3), (31, 7, 11), (32, 8, 12), (33, 9, 13),
    (63, 15, 25), (97, 16, 7), (65, 17, 37), (61, 63, 9), (47, 64, 8), (53, 65, 23), (41, 131, 6),
    (1025, 2, 3), (211, 2, 61),
]  # fmt: skip


@pytest.mark.parametrize("dtype", DTYPES)
def test_awkward_shapes(engine, dtype):
    rng = np.random.default_rng(1)
    for n, d, k in SHAPES:
        X = clustered(rng, n, d, dtype)
        assert_exact(assert_takes_reference_steps(X, X[:k]), X)


@pytest.mark.parametrize("dtype", DTYPES)
def test_mnist_rows(tiles, digits, dtype):
    X = digits[:150] if dtype == np.uint8 else (digits[:150] / 255).astype(dtype)
    assert_takes_reference_steps(X, X[:14])


@pytest.mark.parametrize("empty", ["relocate", "drop", "keep"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_random_problems_with_weights_and_empty_clusters(engine, empty, metric):
    rng = np.random.default_rng(2)
    for trial in range(12):
        n, d, k = (
            rng.integers(60, 140),
            rng.integers(2, 20 if trial % 2 else 5),
            rng.integers(2, 30),
        )
        X = clustered(rng, n, d, DTYPES[trial % 4])
        X[:10] = X[10:20]
        init = X[rng.integers(n, size=k)] * rng.choice([1.0, 1.0, -30.0], (k, 1))
        weights = [None, rng.integers(0, 4, n), rng.lognormal(0, 4, n)][trial % 3]
        limits = [{}, {"tol": 1e-2}, {"max_iter": 2}, {"max_iter": 0}][trial // 3]
        assert_takes_reference_steps(
            X, init, sample_weight=weights, empty=empty, metric=metric, **limits
        )


@pytest.mark.parametrize("d", [4, 5])
def test_exact_ties_go_to_the_lowest_index(engine, d):
    X = np.random.default_rng(3).integers(0, 3, (300, d)).astype(np.uint8)
    assert_exact(assert_takes_reference_steps(X, X[:40]), X)


@pytest.mark.parametrize("d", [2, 24, 100, 700])
def test_rows_on_the_boundary_need_every_margin(engine, d):
    rng = np.random.default_rng(d)
    centers = rng.normal(size=(30, d))
    a, b = centers[rng.integers(30, size=(2, 2000))]
    X = (a + b) / 2 + (a - b) * rng.normal(size=(2000, 1)) * 10.0 ** rng.uniform(-18, -2, (2000, 1))
    assert_exact(fastkm.fit(X, 30, init=centers, max_iter=0), X)


def test_a_box_that_is_one_point_on_the_boundary(engine):
    rng = np.random.default_rng(0)
    for directions in rng.normal(size=(60, 2, 3)):
        X = np.tile(rng.normal(size=3), (2, 1))
        centers = X + directions / np.linalg.norm(directions, axis=1, keepdims=True)
        assert_exact(fastkm.fit(X, 2, init=centers, max_iter=0), X)


def test_column_order_decides_between_permuted_centres(tiles):
    rng = np.random.default_rng(4)
    centers = rng.permuted(np.tile(rng.normal(size=70), (20, 1)), axis=1)
    X = np.repeat(rng.normal(size=(200, 1)), 70, axis=1)  # equally far from all, but for rounding
    assert_exact(fastkm.fit(X, 20, init=centers, max_iter=0), X)


@pytest.mark.parametrize(("n", "d", "k"), [(5000, 2, 70), (3000, 20, 40), (1500, 90, 130)])
def test_bounds_keep_every_step_exact(engine, n, d, k):
    X = clustered(np.random.default_rng(5), n, d, np.float32)
    steps = []
    assert_exact(fastkm.fit(X, k, init="first", tol=0, max_iter=25, callback=steps.append), X)
    for step in steps:
        np.testing.assert_array_equal(step.labels, fastkm.assign(X, step.previous_centers)[0])


@pytest.mark.parametrize("d", [12, 70])
def test_regrouping_as_centres_come_to_rest(tiles, d):
    X = np.random.default_rng(d).standard_t(3, (1500, d)).astype(np.float32)
    steps = []
    fastkm.fit(X, 180, init="first", tol=0, callback=steps.append)
    resting = [(step.centers == step.previous_centers).all(axis=1).mean() for step in steps]
    assert any(0.5 < share < 1 for share in resting)
    for step in steps:
        nearest = cdist(X, step.previous_centers, "sqeuclidean").argmin(axis=1)
        np.testing.assert_array_equal(step.labels, nearest)


@pytest.mark.parametrize("d", [16, 48, 75, 256, 500])
def test_heavy_tails_on_the_boundary(tiles, d):
    rng = np.random.default_rng(d)
    centers = rng.standard_t(1.5, (30, d))
    a, b = centers[rng.integers(30, size=(2, 600))]
    X = (a + b) / 2 + (a - b) * rng.normal(size=(600, 1)) * 10.0 ** rng.uniform(-9, -1, (600, 1))
    assert_exact(fastkm.fit(X, 30, init=centers, max_iter=0), X)


def test_extreme_codes_do_not_overflow_the_dot_product(tiles):
    rng = np.random.default_rng(7)
    X = np.repeat(rng.integers(0, 2, (900, 8), np.uint8) * 255, 16, axis=1)
    assert_exact(fastkm.fit(X, 40, init=X[:40] + rng.random((40, 128)), max_iter=0), X)


def test_narrow_rows_with_thousands_of_centres(isa):
    X = np.random.default_rng(8).random((4000, 40), np.float32)
    assert_exact(fastkm.fit(X, 2000, init="first", max_iter=4), X)


@pytest.mark.parametrize("init", ["auto", "k-means++", "random"])
@pytest.mark.parametrize(("n", "d", "k"), [(40_000, 3, 20), (6000, 200, 300)])
def test_same_bits_on_any_threads_and_memory(n, d, k, init):
    rng = np.random.default_rng(6)
    X, weights = clustered(rng, n, d), rng.random(n)
    options = {"init": init, "sample_weight": weights, "max_iter": 8}
    expected = fastkm.fit(X, k, n_threads=1, **options)
    for threads, memory in [(2, None), (3, None), (7, None), (2, 0), (2, 200_000)]:
        result = fastkm.fit(X, k, n_threads=threads, memory_limit=memory, **options)
        assert_same_bits(result, expected)


@pytest.fixture(scope="module")
def default_fit(digits):
    return fastkm.fit(digits[:1500], 20, max_iter=10)


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_a_seed_gives_the_same_bits_on_every_engine_and_type(default_fit, tiles, digits, dtype):
    assert_same_bits(fastkm.fit(digits[:1500].astype(dtype), 20, max_iter=10), default_fit)
