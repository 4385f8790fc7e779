"""The default start finds the clusters that single k-means++ runs miss."""

import csv

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import fastkm
from benchmarks.problems import MADE_UP, PLANTED, planted
from fastkm import _engine

from .oracles import assert_exact, assert_same_bits, cheapest_moves, clustered

_first_results = {}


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


@pytest.mark.parametrize("name", [name for name in PLANTED if not name.startswith("faint")])
def test_planted_clusters_are_found(name):
    problem = PLANTED[name]
    X = problem.rows()
    for seed in range(3):
        labels = fastkm.fit(X, problem.k, seed=seed).labels
        assert adjusted_rand_score(problem.truth, labels) >= 0.99


@pytest.mark.parametrize("shape", [(400, 600), (60, 5000)], ids=["plain", "flattened"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_planted_clusters_with_weights_and_copies(shape, metric):
    problem = planted(*shape, 6)
    X, truth = np.repeat(problem.rows(), 2, axis=0), np.repeat(problem.truth, 2)
    weights = np.random.default_rng(0).integers(0, 4, len(X))
    result = fastkm.fit(X, 6, metric=metric, sample_weight=weights)
    assert adjusted_rand_score(truth, result.labels) == 1


@pytest.mark.parametrize(
    "name", ["term counts, 4,000 × 1,000", "money, 5,000 × 40", "k near n, 600 × 10"]
)
def test_no_worse_than_ten_starts_of_scikit_learn(name):
    X, k = MADE_UP[name].rows(), MADE_UP[name].k
    assert fastkm.fit(X, k).inertia <= KMeans(k, n_init=10, random_state=0).fit(X).inertia_


def test_one_hot_rows_give_the_commonest_kinds_a_centre_each():
    X = MADE_UP["one-hot, 30,000 × 100"].rows()
    rest = np.sort(X.sum(axis=0))[:51]
    assert fastkm.fit(X, 50).inertia <= 1.002 * (rest.sum() - (rest**2).sum() / rest.sum())


def test_sentinels_give_the_commonest_columns_a_centre_each():
    X = MADE_UP["sentinels, 20,000 × 50"].rows()
    start = np.zeros((30, 50))
    start[np.arange(29), np.argsort(-(X == -9999).sum(axis=0))[:29]] = -9999
    inertias = [fastkm.fit(X, 30, seed=seed).inertia for seed in range(5)]
    assert np.mean(inertias) <= 1.004 * fastkm.fit(X, 30, init=start).inertia


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    ("n", "d", "k"), [(2500, 70, 6), (900, 3, 40), (40, 700, 5), (300, 90, 60)], ids=str
)
def test_the_same_bits_by_every_method_type_and_layout(engine, metric, n, d, k):
    rng = np.random.default_rng(0)
    X = clustered(rng, n, d, np.uint8)
    options = {"metric": metric, "sample_weight": rng.lognormal(size=n), "max_iter": 0}
    result = fastkm.fit(X, k, **options)
    assert_same_bits(_first_results.setdefault((metric, n), result), result)
    other = fastkm.fit(np.asfortranarray(X, float), k, n_threads=3, memory_limit=0, **options)
    assert_same_bits(other, result)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "d", "k"), [(150, 2, 3), (3001, 6, 5), (700, 13, 12), (500, 45, 4)])
def test_a_draft_gives_the_same_bits_on_every_instruction_set(isa, n, d, k, weighted):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 256, (n, d), np.uint8)
    options = {"sample_weight": rng.lognormal(size=n) if weighted else None, "max_iter": 0}
    with _engine.counting() as counts:
        result = fastkm.fit(X, k, **options)
    assert counts["draft_pairs"] > 5 * (counts["float_pairs"] + counts["short_pairs"])
    assert_same_bits(_first_results.setdefault((n, weighted, "draft"), result), result)
    other = fastkm.fit(np.asfortranarray(X, float), k, n_threads=3, memory_limit=0, **options)
    assert_same_bits(other, result)


@pytest.mark.parametrize(("n", "d", "most_passes"), [(40, 5000, 5), (30_000, 6, 45)])
def test_breaths_work_on_a_small_stand_in(n, d, most_passes):
    with _engine.counting() as counts:
        fastkm.fit(np.random.default_rng(0).random((n, d)), 5)
    pairs = counts["draft_pairs"] * min(n, d) + counts["screen_pairs"] * d
    assert 0 < pairs <= most_passes * n * d * 5


@pytest.mark.parametrize("apart", [1e2, 1e3, 1e5, 1e9, 1e13])
@pytest.mark.parametrize("heavy", [1, 1e4, 1e20])
def test_clusters_too_fine_for_a_draft_are_found(apart, heavy):
    """Two far groups, of four blobs each. Float32 cannot show both scales."""
    rng, truth = np.random.default_rng(0), np.arange(800) % 8
    places = np.column_stack([truth // 4 * apart + truth % 2, truth // 2 % 2])
    X, weights = places + rng.normal(0, 0.05, (800, 2)), np.ones(800)
    weights[0] = heavy
    for seed in range(20):
        labels = fastkm.fit(X, 8, sample_weight=weights, seed=seed).labels
        assert len(set(zip(labels, truth, strict=True))) == len(set(labels)) == 8


def test_weights_that_float32_cannot_hold_get_no_draft():
    X = np.random.default_rng(0).normal(size=(300, 2))
    with _engine.counting() as counts:
        fastkm.fit(X, 4, sample_weight=np.geomspace(1e-50, 1, 300))
    assert counts["draft_pairs"] == 0


def test_no_single_row_should_move_where_rows_are_few():
    X = np.random.default_rng(0).normal(size=(600, 80))
    result = fastkm.fit(X, 30)
    assert cheapest_moves(X, np.ones(600), result.labels, result.centers).min() >= 1


def test_a_noisy_sample_is_cooled_until_few_full_steps_are_left():
    X = np.random.default_rng(0).random((400_000, 40), np.float32)
    X[:20, 0] += 40
    result, plain = fastkm.fit(X, 10), fastkm.fit(X[20:], 9, init="random", max_iter=30, tol=0)
    assert result.n_iter <= 5
    assert result.inertia < plain.inertia * 1.0005
    assert result.sizes[result.labels[0]] == 20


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


@pytest.mark.parametrize("seed", range(60))
def test_awkward_rows_still_give_k_exact_clusters(seed):
    rng = np.random.default_rng(seed)
    n, d = [(5, 1), (12, 300), (40, 3), (300, 20), (3000, 2), (2500, 30)][seed % 6]
    X = clustered(rng, n, d)[rng.integers(rng.choice([3, n // 2, n]), size=n)]
    X = rng.choice([X, np.sign(X), np.where(rng.random(X.shape) < 0.02, -3e38, X), X + 1e12])
    X = X / np.abs(X).max() * rng.choice([1e-100, 1, 1e150])
    weights = [None, rng.integers(0, 2, n) + np.eye(1, n)[0], 10 ** rng.uniform(-30, 0, n)]
    weights = weights[rng.integers(3)]
    distinct = len(np.unique(X if weights is None else X[weights > 0], axis=0))
    k = int(min(distinct, rng.choice([2, 7, 40, 250])))
    result = fastkm.fit(X, k, sample_weight=weights, seed=seed)
    assert_exact(result, X, weights)
    assert result.sizes.all()
    assert_same_bits(fastkm.fit(X, k, sample_weight=weights, seed=seed, n_threads=1), result)


@pytest.mark.parametrize(("n", "k", "each", "d"), [(300_000, 25, 4, 4), (20_000, 40, 2, 200)])
@pytest.mark.parametrize("seed", range(5))
def test_many_tiny_clusters_at_every_distance(n, k, each, d, seed):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.append(np.arange(1, k).repeat(each), np.zeros(n, int)))
    places = rng.normal(size=(k, d)) * np.geomspace(300, 1e7, k)[:, None]
    X = places[truth] + rng.normal(size=(len(truth), d))
    assert fastkm.fit(X, k).inertia < 1.001 * fastkm.metrics.inertia(X, truth)
