"""Answers that share nothing with the engine."""

import numpy as np

import fastkm
from fastkm import reference

DTYPES = [np.float64, np.float32, np.float16, np.uint8]
_expected = {}


def deciding_distances(X, centers):
    X = np.asarray(X, np.float64).reshape(len(X), -1)
    total = np.zeros((len(X), len(centers)))
    for column in range(X.shape[1]):
        total += (X[:, column, None] - centers[:, column]) ** 2
    return total


def assert_exact(result, X, weights=None):
    distances = deciding_distances(X, result.centers)
    np.testing.assert_array_equal(result.labels, distances.argmin(axis=1))
    np.testing.assert_array_equal(result.predict(X), result.labels)
    np.testing.assert_array_equal(result.sizes, np.bincount(result.labels, None, len(result.sizes)))
    inertia = (distances.min(axis=1) * (1 if weights is None else weights)).sum()
    np.testing.assert_allclose(result.inertia, inertia, rtol=1e-12)


def assert_takes_reference_steps(X, init, fit=fastkm.fit, **options):
    options = {"init": init, "tol": 0, **options}
    key = X.tobytes(), *(np.asarray(value).tobytes() for value in options.values())
    if key not in _expected:  # the reference is slow, and each engine asks the same question
        _expected[key] = reference.fit(X.tolist(), len(init), **options)
    expected, result = _expected[key], fit(X, len(init), **options)
    assert result.labels.tolist() == expected.labels
    assert (result.n_iter, result.converged) == (expected.n_iter, expected.converged)
    assert result.sizes.tolist() == expected.sizes
    scale = np.abs(expected.centers).max(axis=1, keepdims=True)
    assert (np.abs(result.centers - expected.centers) <= 1e-12 * scale).all()
    np.testing.assert_allclose(result.inertia, expected.inertia, rtol=1e-9, atol=1e-25)
    return result


def assert_same_bits(a, b):
    assert a.centers.tobytes() == b.centers.tobytes()
    np.testing.assert_array_equal(a.labels, b.labels)
    assert (a.inertia, a.n_iter, a.converged) == (b.inertia, b.n_iter, b.converged)


def clustered(rng, n, d, dtype=np.float64, blobs=8):
    X = rng.normal(size=(blobs, d))[rng.integers(blobs, size=n)] + rng.normal(size=(n, d))
    return (X * 25 + 128).clip(0, 255).astype(dtype) if dtype == np.uint8 else X.astype(dtype)


def cheapest_moves(X, weights, labels, centers):
    """For each row with company, the least that joining costs over what leaving gains."""
    ratios = weights[:, None] / np.bincount(labels, weights)
    own, shared = labels[:, None] == np.arange(len(centers)), np.bincount(labels)[labels] > 1
    own, ratios = own[shared], ratios[shared]
    costs = deciding_distances(X[shared], centers) / np.where(own, 1 - ratios, 1 + ratios)
    return np.where(own, np.inf, costs).min(axis=1) / costs[own]


def hartigan(rows, centers, tol):
    """The engine's centres, labels, masses and inertia."""
    return rows.prepared.hartigan(centers, tol, rows.threads)
