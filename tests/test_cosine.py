"""Spherical k-means: unit centres, and an objective of 1 - cosine."""

import numpy as np
import pytest

import fastkm

from .oracles import DTYPES, assert_same_bits, clustered


def cosine_distances(X, centers):
    X = X.astype(np.float64)
    return 1 - X @ centers.T / np.linalg.norm(X, axis=1, keepdims=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("n", "d"), [(2000, 3), (30_000, 80)])
def test_everything_speaks_cosine(dtype, n, d):
    X = clustered(np.random.default_rng(0), n, d, dtype)
    result = fastkm.fit(X, 50, metric="cosine")
    expected = cosine_distances(X, result.centers)
    np.testing.assert_allclose(np.linalg.norm(result.centers, axis=1), 1, rtol=1e-14)
    np.testing.assert_array_equal(result.labels, expected.argmin(axis=1))
    np.testing.assert_array_equal(result.predict(X), result.labels)
    assert result.inertia == pytest.approx(expected.min(axis=1).sum(), rel=1e-10)
    tolerance = 1e-9 if dtype == np.float64 else 1e-4
    np.testing.assert_allclose(result.transform(X), expected, rtol=tolerance, atol=1e-15)
    labels, distances = fastkm.assign(X, 7 * result.centers, metric="cosine")
    np.testing.assert_array_equal(labels, result.labels)
    np.testing.assert_allclose(distances, expected.min(axis=1), atol=1e-14)


def test_lengths_do_not_matter():
    rng = np.random.default_rng(0)
    X = clustered(rng, 500, 6)
    scaled = X * 2.0 ** rng.integers(-900, 900, (500, 1))
    assert_same_bits(fastkm.fit(scaled, 5, metric="cosine"), fastkm.fit(X, 5, metric="cosine"))


def test_parallel_rows_are_one_direction():
    X = np.concatenate([np.outer(np.arange(1, 40), row) for row in ([1, 1, 1], [3, -7, 2])])
    with pytest.warns(UserWarning, match="only 2 distinct"):
        assert fastkm.fit(X, 3, metric="cosine").inertia == 0


def test_rows_that_cancel_leave_the_centre_in_place():
    result = fastkm.fit([[1, 0], [-1, 0]], 1, init=[[0, 5]], metric="cosine")
    assert (result.centers.tolist(), result.inertia) == ([[0, 1]], 2)


def test_a_zero_row_is_named():
    X = np.array([[1, 2], [3, 1], [0, 0]])
    result = fastkm.fit(X[:2], 2, metric="cosine")
    for call in (lambda X: fastkm.fit(X, 2, metric="cosine"), result.predict, result.transform):
        with pytest.raises(ValueError, match="row 2 of X is all zeros"):
            call(X)
