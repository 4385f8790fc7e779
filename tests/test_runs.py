"""Runs own their state, and each type of element is read in place."""

import tracemalloc
from importlib.util import find_spec

import dask.array as da
import ml_dtypes
import numpy as np
import pytest

import fastkm
from fastkm._engine import Centers
from fastkm._shards.backends import backend_for
from fastkm._shards.local import prepare
from fastkm.summary import summarize

from .oracles import assert_same_bits, clustered, deciding_distances


@pytest.mark.parametrize("d", [2, 20])
def test_centres_may_change_in_place(engine, d):
    X = clustered(np.random.default_rng(0), 5000, d)
    centers = X[:30].copy()
    run, fixed = prepare(X).start(centers), Centers(centers, False)
    first, inertia = run.labels().copy(), deciding_distances(X, centers).min(axis=1).sum()
    centers[:] = X[30:60]
    assert run.inertia() == pytest.approx(inertia)
    np.testing.assert_array_equal(fixed.labels(X, 1), first)
    run.step(centers)
    np.testing.assert_array_equal(run.labels(), deciding_distances(X, centers).argmin(axis=1))


@pytest.mark.parametrize("is_distant", [False, True])
def test_runs_on_the_same_rows_take_turns(is_distant):
    X = clustered(np.random.default_rng(0), 900, 6)
    array = da.from_array(X, (400, 6))
    rows = backend_for(array).prepare(array, None, False, None, None) if is_distant else prepare(X)
    runs = {k: rows.start(X[:k]) for k in (4, 9)}
    for _ in range(3):
        for run in runs.values():
            run.step(run.totals.means(run.centers, False, 1).centers)
    for k, run in runs.items():
        expected = fastkm.fit(X, k, init="first", max_iter=3, tol=0)
        np.testing.assert_array_equal(run.labels(), expected.labels)
        np.testing.assert_array_equal(run.totals.counts, expected.sizes)


def narrow(n, d, kind):
    """Rows of that kind, and their float32 copy."""
    X = clustered(np.random.default_rng(d), n, d)
    if kind == "int8":
        return (small := (X * 40).clip(-128, 127).astype(np.int8)), np.float32(small)
    small = X.astype(ml_dtypes.bfloat16)
    if kind == "tensor":
        import torch

        return torch.tensor(np.float32(small)).bfloat16(), np.float32(small)
    return small, np.float32(small)


WITH_TORCH = pytest.mark.skipif(not find_spec("torch"), reason="torch is not installed")
KINDS = pytest.mark.parametrize(
    "kind", ["int8", "bfloat16", pytest.param("tensor", marks=WITH_TORCH)]
)


@KINDS
@pytest.mark.parametrize("d", [3, 21, 131])
def test_int8_and_bfloat16_give_the_bits_of_float32(engine, kind, d):
    small, copy = narrow(700, d, kind)
    for rows, same in ((small, copy), (small[:, ::2], copy[:, ::2])):
        for options in ({}, {"metric": "cosine", "init": "k-means++"}):
            result = fastkm.fit(rows, 14, **options)
            assert_same_bits(result, fastkm.fit(same, 14, **options))
            np.testing.assert_array_equal(result.predict(rows), result.labels)


@KINDS
def test_every_call_takes_them(kind):
    small, copy = narrow(300, 9, kind)
    result = fastkm.fit(copy, 4, scale=True)
    for call in (
        lambda X: fastkm.fit(X, 4, scale=True, init=X[:4]).centers,
        lambda X: fastkm.fit(copy, 4, sample_weight=abs(X[:, 0] // 2)).centers,
        lambda X: fastkm.assign(X, X[:4])[1],
        lambda X: fastkm.fit(copy, 4).transform(X),
        lambda X: fastkm.metrics.silhouette_samples(X, result.labels),
        lambda X: fastkm.sweep(X, [3]).inertia.mean,
        lambda X: fastkm.KMeans(4, random_state=0).fit(X).predict(X),
        lambda X: summarize(X, result).means,
        lambda X: fastkm.plot.scatter(X, result).axes[0].collections[0].get_offsets(),
        result.predict,
    ):
        np.testing.assert_array_equal(call(small), call(copy))


@KINDS
def test_no_wider_copy_is_made(kind):
    small, copy = narrow(20_000, 300, kind)
    tracemalloc.start()
    fastkm.fit(small, 5, init="first").predict(small)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < copy.nbytes / 20
    assert np.shares_memory(prepare(small).matrix, prepare(small).matrix)


def test_a_bad_bfloat16_is_found():
    with pytest.raises(ValueError, match="NaN at row 1, column 0"):
        fastkm.fit(np.array([1, np.nan], ml_dtypes.bfloat16), 1)
