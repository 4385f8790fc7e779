"""Inputs on which cheap arithmetic, or a careless algorithm, goes wrong."""

import math

import numpy as np
import pytest

import fastkm

from .oracles import assert_exact, assert_same_bits, assert_takes_reference_steps, clustered


def test_two_far_offsets(engine, blobs):
    X = np.concatenate([blobs + 1e4, blobs - 1e4]).astype(np.float32)
    result = fastkm.fit(X, 6, init=X[::300])
    assert_exact(result, X)
    assert result.sizes.tolist() == [300] * 6


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("f4", 1e20), ("f4", 1e-25), ("f4", 1e38), ("f4", 1e-41), ("f8", 1e149), ("f8", 1e-149)],
)
def test_any_magnitude(engine, blobs, dtype, scale):
    X = (blobs * scale).astype(dtype)
    result = fastkm.fit(X, 3)
    assert_exact(result, X)
    np.testing.assert_array_equal(result.labels, fastkm.fit(blobs, 3).labels)


@pytest.mark.parametrize(("scale", "cause"), [(1e160, "overflow"), (1e-170, "underflow")])
def test_squares_outside_float64(blobs, scale, cause):
    with pytest.raises(ValueError, match=cause):
        fastkm.fit(blobs * scale, 3)
    with pytest.raises(ValueError, match=cause):
        fastkm.assign(blobs * scale, blobs[:3] * scale)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_values_that_are_not_finite(engine, blobs, dtype, bad, word):
    X = blobs.astype(dtype)
    X[701, 1] = bad
    result = fastkm.fit(blobs, 3, init="first")
    for call in (
        lambda: fastkm.fit(X, 3),
        lambda: fastkm.fit(X, 3, metric="cosine"),
        lambda: fastkm.kmeans_plusplus(X, 3),
        lambda: fastkm.assign(X, blobs[:1]),
        lambda: result.predict(X),
        lambda: result.transform(X),
    ):
        with pytest.raises(ValueError, match=f"X has {word} at row 701, column 1"):
            call()
    with pytest.raises(ValueError, match=f"init has {word} at row 1, column 1"):
        fastkm.fit(blobs, 3, init=X[700:703])
    with pytest.raises(ValueError, match=r"sample_weight has .* at row 701"):
        fastkm.fit(blobs, 3, sample_weight=np.abs(X[:, 1]))


@pytest.mark.parametrize(("n", "dtype"), [(100_000, np.float16), (30_000_000, np.float32)])
def test_long_sums_keep_float64_accuracy(n, dtype):
    X = (np.random.default_rng(0).random(n, np.float32) * 255).astype(dtype)
    result = fastkm.fit(X, 1, init="first")
    assert result.sizes.tolist() == [n]
    assert result.centers[0, 0] == pytest.approx(X.mean(dtype=np.float64), rel=1e-13)
    assert result.inertia == pytest.approx(n * X.var(dtype=np.float64), rel=1e-12)


def test_more_than_two_billion_values(tmp_path):
    n, d = 2**21 + 8, 1024
    X = np.memmap(tmp_path / "sparse", np.uint8, "w+", shape=(n, d))
    X[-3:] = 200
    result = fastkm.fit(X, 2, init=[[1] * d, [150] * d], max_iter=1)
    assert result.sizes.tolist() == [n - 3, 3]
    assert result.centers[:, -1].tolist() == [0, 200]


def test_more_than_two_billion_pairs():
    X = np.arange(2**19 + 1, dtype=np.float32) % 4096
    result = fastkm.fit(X, 4096, init="first", max_iter=1)
    np.testing.assert_array_equal(result.labels, X)


def test_a_relocation_never_counts_as_converged(engine):
    X = np.array([[3.0], [1], [0], [0], [3], [1]])
    assert assert_takes_reference_steps(X, [[1], [2], [6]], tol=1e9).inertia == 0


@pytest.mark.parametrize("init", ["auto", "k-means++", "random", "first"])
@pytest.mark.parametrize("distinct", [1, 4])
def test_fewer_distinct_rows_than_k(init, distinct):
    rows = np.random.default_rng(0).normal(size=(distinct, 3))
    X = np.repeat(rows, 50, axis=0)
    with pytest.warns(UserWarning, match=f"only {distinct} distinct") as caught:
        result = fastkm.fit(X, 7, init=init, sample_weight=np.linspace(0.1, 3, len(X)))
    assert len(caught) == 1
    assert result.converged
    assert result.n_iter <= 3
    assert np.isfinite(result.centers).all()
    np.testing.assert_array_equal(result.centers[result.labels], X)


@pytest.mark.parametrize("init", ["auto", "k-means++", "random"])
def test_k_of_one_and_of_n(blobs, init):
    np.testing.assert_allclose(fastkm.fit(blobs, 1, init=init).centers[0], blobs.mean(axis=0))
    result = fastkm.fit(blobs, 900, init=init)
    assert (result.inertia, result.n_iter) == (0, 2)


def test_heavy_tails_and_far_starts(engine):
    X = np.random.default_rng(0).standard_cauchy((400, 2))
    init = X[:80].copy()
    init[::9] *= 10.0 ** np.arange(4, 85, 10)[:, None]
    assert_takes_reference_steps(X, init)


def test_an_outlier_that_passes_through_leaves_no_residue(engine, blobs):
    X = np.concatenate([blobs, [[1e30, 1e30], [3e60, -1e60]]])
    result = assert_takes_reference_steps(X, np.concatenate([blobs[::300], [[-1e9, 0], [0, -1e9]]]))
    for label, center in enumerate(result.centers):
        members = X[result.labels == label]
        exact = [math.fsum(column) / len(members) for column in members.T]
        np.testing.assert_allclose(center, exact, rtol=1e-15)


@pytest.mark.parametrize("init", ["auto", "k-means++", "random"])
def test_weight_zero_pulls_no_centre(blobs, init):
    X, weights = np.concatenate([blobs, [[1e12, 0]]]), np.append(np.ones(900), 0)
    result = fastkm.fit(X, 4, init=init, sample_weight=weights)
    assert np.abs(result.centers).max() < 2
    assert_exact(result, X, weights)


def test_whole_weights_equal_repeats():
    rng = np.random.default_rng(0)
    X, counts = clustered(rng, 300, 3), rng.integers(0, 5, 300)
    init = np.concatenate([X[:6], X[:3] + 1e3])
    weighted = fastkm.fit(X, 9, init=init, sample_weight=counts, tol=0)
    repeated = fastkm.fit(np.repeat(X, counts, axis=0), 9, init=init, tol=0)
    np.testing.assert_array_equal(weighted.centers, repeated.centers)
    assert weighted.n_iter == repeated.n_iter
    assert_same_bits(fastkm.fit(X, 9, sample_weight=np.ones(300)), fastkm.fit(X, 9))


@pytest.mark.parametrize(
    ("weights", "cause"), [([1, -1, 1], "-1.0 at row 1"), ([0, 0, 0], "zero"), ([1, 1], "3 rows")]
)
def test_bad_weights(weights, cause):
    with pytest.raises(ValueError, match=cause):
        fastkm.fit([1, 2, 3], 2, sample_weight=weights)


def test_a_stop_by_tol_leaves_no_cluster_empty():
    rng = np.random.default_rng(0)
    for _ in range(200):
        X = rng.normal(size=(25, 1)) ** 3
        assert fastkm.fit(X, 9, init=rng.normal(size=(9, 1)), tol=1e6).sizes.all()


@pytest.mark.parametrize("d", [30, 90, 300])
@pytest.mark.parametrize("rank", [3, 300])
def test_rows_near_the_border_between_two_centres(tiles, d, rank):
    """Each filter's rounding is larger than the gaps here, so only its margin keeps them right."""
    rng = np.random.default_rng(d)
    centers = rng.normal(size=(40, rank)) @ rng.normal(size=(rank, d))
    centers[20:] = centers[:20] + 0.2 * (centers[20:] - centers[:20])
    own = rng.integers(20, size=1500)
    share = 0.5 + rng.normal(size=(1500, 1)) * 10 ** rng.uniform(-7, -1, (1500, 1))
    X = centers[own] * share + centers[own + 20] * (1 - share)
    X[::50] *= 30  # beyond the sketches' box
    nearest = ((X[:, None] - centers) ** 2).sum(axis=2).argmin(axis=1)
    np.testing.assert_array_equal(fastkm.assign(X, centers)[0], nearest)
    assert_takes_reference_steps(X, centers, max_iter=3)
