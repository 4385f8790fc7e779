"""The default start finds the clusters that single k-means++ runs miss."""

import csv

import numpy as np
import pytest
from sklearn.cluster import KMeans

import fastkm

from .oracles import assert_exact, assert_same_bits, clustered


def test_every_cluster_of_the_classic_sets(data):
    for row in csv.DictReader((data / "sipu/reference_sse.csv").read_text().splitlines()):
        X = np.loadtxt(data / f"sipu/{row['name']}.data.gz")
        inertias = [fastkm.fit(X, int(row["k"]), seed=seed).inertia for seed in range(20)]
        assert sum(inertia <= 1.002 * float(row["sse"]) for inertia in inertias) >= 19, row["name"]


@pytest.mark.parametrize(
    ("d", "k", "distance"), [(2, 5, 200), (2, 120, 30), (40, 9, 90), (40, 120, 40)]
)
def test_a_far_cluster_of_twenty_rows_is_found(d, k, distance):
    rng = np.random.default_rng(d)
    X = rng.normal(size=(100_000, d)).astype(np.float32)
    far = rng.choice(len(X), 20, replace=False)
    X[far, 0] += distance
    for seed in range(10):
        labels = fastkm.fit(X, k, seed=seed).labels
        assert np.isin(labels, labels[far]).sum() == 20


@pytest.mark.parametrize(("d", "k"), [(8, 30), (64, 200)])
def test_every_one_of_many_separate_blobs_is_found(d, k):
    rng = np.random.default_rng(0)
    truth = np.sort(rng.choice(k, 30_000, p=rng.dirichlet(np.full(k, 5))))
    X = rng.normal(0, 8, (k, d))[truth] + rng.normal(size=(len(truth), d))
    for seed in range(3):
        labels = fastkm.fit(X, k, seed=seed).labels
        assert len(set(zip(truth, labels, strict=True))) == k


def test_no_centre_is_left_serving_two_blobs():
    rng = np.random.default_rng(0)
    truth = rng.integers(256, size=60_000)
    X = np.float32(rng.normal(0, 3, (256, 64))[truth] + rng.normal(size=(len(truth), 64)))
    for seed in range(8):
        assert len(set(zip(truth, fastkm.fit(X, 256, seed=seed).labels, strict=True))) == 256


@pytest.mark.parametrize("weighted", [False, True])
def test_cooling_spares_steps_where_clusters_overlap(monkeypatch, weighted):
    rng = np.random.default_rng(0)
    X = rng.random((500_000, 20), np.float32)
    X[:20, 0] += 40
    options = {"sample_weight": rng.random(len(X)) if weighted else None}
    plain = fastkm.fit(X, 60, **options)
    monkeypatch.setattr(fastkm._auto, "_COSTLY_STEP", 0)
    cooled = fastkm.fit(X, 60, **options)
    assert cooled.n_iter < plain.n_iter
    assert cooled.inertia < plain.inertia
    assert cooled.sizes[cooled.labels[0]] == 20
    assert_same_bits(fastkm.fit(X, 60, n_threads=3, memory_limit=0, **options), cooled)


def test_rows_sorted_by_class_do_as_well_as_shuffled(digits, digit_labels):
    def mean_inertia(X):
        return np.mean([fastkm.fit(X, 30, seed=seed).inertia for seed in range(5)])

    in_order = mean_inertia(digits[np.argsort(digit_labels, kind="stable")])
    assert in_order == pytest.approx(mean_inertia(digits), rel=0.002)


@pytest.mark.parametrize(("n", "d", "k"), [(3000, 2, 40), (8000, 100, 60)])
def test_heavy_tails_do_no_worse_than_scikit_learn(n, d, k):
    X = np.random.default_rng(0).standard_t(2, (n, d))
    assert fastkm.fit(X, k).inertia <= 1.005 * KMeans(k, random_state=0).fit(X).inertia_


def test_a_small_problem_ends_at_a_fixed_point():
    X = np.random.default_rng(0).random((4000, 5))
    result = fastkm.fit(X, 25)
    np.testing.assert_array_equal(
        fastkm.fit(X, 25, init=result.centers, tol=0).labels, result.labels
    )


@pytest.mark.parametrize("d", [2, 60])
def test_weights_steer_the_start(d):
    rng = np.random.default_rng(0)
    X, weights = clustered(rng, 60_000, d), np.zeros(60_000)
    weights[:40] = rng.lognormal(0, 2, 40)
    result = fastkm.fit(X, 40, sample_weight=weights)
    assert result.inertia == 0
    assert_exact(result, X, weights)


@pytest.mark.parametrize("scale", [1, 1e-140, 1e140])
def test_many_wide_copies_of_a_few_rows(scale):
    X = np.tile(np.random.default_rng(0).normal(size=(12, 80)) * scale, (3000, 1))
    assert fastkm.fit(X, 12).inertia == 0
    with pytest.warns(UserWarning, match="only 12 distinct"):
        assert fastkm.fit(X, 50).inertia == 0
