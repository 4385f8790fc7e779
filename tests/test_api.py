"""What `fit` returns and reports, and the calls beside it."""

import dataclasses
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.cluster import kmeans_plusplus

import fastkm

from .oracles import DTYPES, assert_same_bits, clustered, deciding_distances


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_the_result_is_frozen_and_pickles(blobs):
    result = fastkm.fit(blobs, 3)
    assert (result.centers.dtype, result.labels.dtype) == (np.float64, np.int32)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.inertia = 0
    with pytest.raises(ValueError, match="read-only"):
        result.centers[0] = 0
    result.predict(blobs)
    assert_same_bits(pickle.loads(pickle.dumps(result)), result)


def test_the_callback_sees_each_step_and_can_stop(blobs):
    steps = []
    result = fastkm.fit(blobs, 3, init="first", tol=0, callback=steps.append)
    assert [step.index for step in steps] == list(range(result.n_iter))
    np.testing.assert_array_equal(steps[0].previous_centers, blobs[:3])
    np.testing.assert_array_equal(steps[-1].centers, result.centers)
    changes = np.diff([np.full(900, -1)] + [step.labels for step in steps], axis=0)
    assert [step.n_changed for step in steps] == np.count_nonzero(changes, axis=1).tolist()
    stopped = fastkm.fit(blobs, 3, init="first", callback=lambda step: True)
    assert_same_bits(stopped, fastkm.fit(blobs, 3, init="first", max_iter=1))
    assert not stopped.converged


def test_restarts_keep_the_lowest_inertia(blobs):
    rng = np.random.default_rng(5)
    singles = [fastkm.fit(blobs, 12, init="random", seed=rng) for _ in range(6)]
    best = min(singles, key=lambda result: result.inertia)
    assert_same_bits(fastkm.fit(blobs, 12, init="random", n_init=6, seed=5), best)
    assert fastkm.fit(blobs, 12, init="random", seed=None, max_iter=0).inertia != best.inertia


def test_random_starts_are_distinct_rows():
    X = np.append(np.zeros(5000), [1, 2, 3])
    assert sorted(fastkm.fit(X, 4, init="random", max_iter=0).centers[:, 0]) == [0, 1, 2, 3]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("d", "k"), [(1, 1), (3, 33), (16, 7), (17, 64), (300, 41)])
def test_assign_and_transform(isa, dtype, d, k):
    rng = np.random.default_rng(d)
    X = clustered(rng, 203, d, dtype)
    if dtype in (np.float64, np.float32):  # far offsets, and rows very near a centre
        X[::2] += 1e4
        X[k : 2 * k] = X[:k] + 1e-3
    result = fastkm.fit(X, k, init="first", max_iter=0)
    squared = deciding_distances(X, result.centers)
    labels, distances = fastkm.assign(X, result.centers)
    np.testing.assert_array_equal(labels, squared.argmin(axis=1))
    np.testing.assert_allclose(distances, squared.min(axis=1), rtol=1e-13)
    transformed = result.transform(X)
    assert transformed.dtype == (np.float64 if dtype == np.float64 else np.float32)
    np.testing.assert_allclose(
        transformed, squared**0.5, rtol=1e-9 if dtype == np.float64 else 1e-4
    )


def test_predict_explains_a_wrong_width(blobs):
    with pytest.raises(ValueError, match=r"one row as \[row\]"):
        fastkm.fit(blobs, 3).predict(blobs[0])


def test_plusplus_reaches_scikit_learns_potential():
    X = clustered(np.random.default_rng(0), 600, 4, blobs=30)

    def potential(seeding):
        return np.mean([fastkm.assign(X, seeding(seed))[1].sum() for seed in range(100)])

    ours = potential(lambda seed: fastkm.kmeans_plusplus(X, 20, seed=seed))
    theirs = potential(lambda seed: kmeans_plusplus(X, 20, random_state=seed)[0])
    assert ours == pytest.approx(theirs, rel=0.015)


def test_plusplus_draws_by_weight():
    draws = [
        fastkm.kmeans_plusplus([0, 1, 2], 1, sample_weight=[1, 0, 3], seed=seed)[0, 0]
        for seed in range(1000)
    ]
    np.testing.assert_allclose(np.bincount(np.int_(draws)), [250, 0, 750], rtol=0.2)


@pytest.mark.parametrize("offset", [0, 300])
def test_plusplus_does_not_depend_on_the_filter(tiles, offset):
    X = clustered(np.random.default_rng(0), 3000, 50, blobs=1)
    X[::2] += offset  # at 300, the filters can no longer tell near rows apart
    forced = fastkm.kmeans_plusplus(X, 40)
    fastkm._engine.force_method("auto", 0)
    np.testing.assert_array_equal(forced, fastkm.kmeans_plusplus(X, 40))


def test_an_instruction_set_can_be_forced():
    code = "import fastkm; print(fastkm.info()['isa'])"
    assert python(code, FASTKM_ISA="generic").stdout == "generic\n"
    assert "this CPU runs only" in python(code, FASTKM_ISA="sparc").stderr


def test_import_loads_only_numpy():
    code = (
        "import sys, numpy; before = set(sys.modules); import fastkm;"
        "print({m.split('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    loaded = eval(python(code).stdout)
    assert {name for name in loaded if "cython" not in name} <= {"fastkm", "numpy"}
