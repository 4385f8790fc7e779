"""Scores against scikit-learn, float64 NumPy and published figures."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn import metrics as theirs

import fastkm
from fastkm import metrics

from .oracles import DTYPES, clustered
from .test_known_answers import EMBEDDING_START, csv


def silhouettes(X, labels, metric="euclidean"):
    distances = cdist(X.astype(np.float64), X.astype(np.float64), metric)
    np.fill_diagonal(distances, 0)
    return theirs.silhouette_samples(distances.clip(0), labels, metric="precomputed")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("n", "d", "k"), [(3, 2, 2), (2100, 3, 4), (700, 17, 300), (450, 400, 7)])
def test_silhouette_of_each_row(isa, dtype, metric, n, d, k):
    rng = np.random.default_rng(n)
    X, labels = clustered(rng, n, d, dtype), rng.permutation(n) ** 2 % 997 % k
    labels[:2] = 0, 1
    expected, tolerance = silhouettes(X, labels, metric), 1e-9 if dtype == np.float64 else 1e-6
    scores = metrics.silhouette_samples(X, labels, metric=metric)
    np.testing.assert_allclose(scores, expected, atol=tolerance, rtol=0)
    some = metrics.silhouette_samples(X, labels, metric=metric, sample_size=n // 2)
    scored = ~np.isnan(some)
    assert scored.sum() == n // 2
    np.testing.assert_allclose(some[scored], expected[scored], atol=tolerance, rtol=0)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-6)])
def test_scores_of_real_digits(digits, digit_labels, dtype, tolerance):
    X, labels = (digits[:2500] / 255).astype(dtype), digit_labels[:2500]
    wide = X.astype(np.float64)
    expected = theirs.silhouette_score(wide, labels)
    assert metrics.silhouette(X, labels) == pytest.approx(expected, abs=tolerance)
    assert metrics.silhouette(X, labels, n_threads=1) == metrics.silhouette(X, labels, n_threads=3)
    expected = theirs.calinski_harabasz_score(wide, labels)
    assert metrics.calinski_harabasz(X, labels) == pytest.approx(expected, rel=1e-12)
    expected = theirs.davies_bouldin_score(wide, labels)
    assert metrics.davies_bouldin(X, labels) == pytest.approx(expected, rel=1e-9)
    expected = sum(wide[labels == j].var(axis=0).sum() * (labels == j).sum() for j in range(10))
    assert metrics.inertia(X, labels) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_inertia_of_a_fixed_point_is_the_fits(blobs, metric):
    options = {"metric": metric, "sample_weight": np.arange(900) % 3}
    result = fastkm.fit(blobs, 4, tol=0, **options)
    assert metrics.inertia(blobs, result.labels, **options) == result.inertia


@pytest.mark.parametrize("d", [2, 40])
def test_silhouette_far_from_the_origin(blobs, d):
    X, labels = np.tile(blobs, d // 2), np.arange(900) // 300
    assert metrics.silhouette(X + 1e8, labels) == pytest.approx(
        metrics.silhouette(X, labels), abs=1e-8
    )
    apart = np.concatenate([X + 1e3, X - 1e3]).astype(np.float32)
    labels = np.arange(1800) // 300
    scores = metrics.silhouette_samples(apart, labels)
    np.testing.assert_allclose(scores, silhouettes(apart, labels), atol=1e-6)


@pytest.mark.parametrize(
    "labels",
    [[5, 5, 9], ["b", "b", "a"], [-0.5, -0.5, 1e9], [True, True, False], [2**62, 2**62, -7]],
)
def test_labels_may_be_any_values(labels):
    assert metrics.silhouette_samples([0, 2, 10], labels).tolist() == [0.8, 0.75, 0]
    assert metrics.nmi(pd.Series(labels, dtype=object), np.int8([100, 100, -100])) == 1


def test_a_sample_is_compared_with_all_rows(blobs):
    labels = np.append(np.zeros(898), [1, 1])
    scores = metrics.silhouette_samples(blobs, labels, sample_size=5)
    assert metrics.silhouette(blobs, labels, sample_size=5) == np.nanmean(scores)
    scored = ~np.isnan(scores)
    np.testing.assert_allclose(scores[scored], silhouettes(blobs, labels)[scored])


def test_agreement_on_random_labelings():
    rng = np.random.default_rng(0)
    for _ in range(60):
        n = rng.integers(2, 400)
        a = rng.integers(-3, rng.integers(1, 40), n) * rng.choice([1, 3, 1000])
        b = np.where(rng.random(n) < rng.random(), a, rng.integers(0, 9, n))
        table = theirs.cluster.contingency_matrix(a, b)
        np.testing.assert_array_equal(metrics.contingency(a, b), table)
        for average in ("arithmetic", "geometric", "min", "max"):
            expected = theirs.normalized_mutual_info_score(a, b, average_method=average)
            assert metrics.nmi(a, b, average=average) == pytest.approx(expected, abs=1e-12)
        assert metrics.adjusted_rand(a, b) == pytest.approx(
            theirs.adjusted_rand_score(a, b), abs=1e-12
        )
        assert metrics.purity(a, b) == table.max(axis=0).sum() / n
        majorities = zip(np.unique(a)[table.argmax(0)], table.max(0) / table.sum(0), strict=True)
        assert metrics.majority_labels(a, b) == dict(zip(np.unique(b), majorities, strict=True))


def test_nmi_at_its_limits():
    assert metrics.nmi([1, 1, 1], [7, 7, 7]) == 1
    assert metrics.nmi([1, 1, 1], [7, 8, 7]) == 0
    distinct = np.arange(200_000)
    assert metrics.nmi(distinct, distinct[::-1]) == metrics.adjusted_rand(distinct, distinct) == 1
    with pytest.raises(ValueError, match="limit"):
        metrics.contingency(distinct, distinct)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([0, 0, 0], "at least 2"),
        ([0, 1, 2], "fewer clusters than rows"),
        ([0, 1], "each of 3 rows"),
        ([0, np.nan, 1], "missing value at row 1"),
        (pd.array(["a", None, "a"], dtype="string"), "missing"),
    ],
)
def test_bad_labels(labels, cause):
    for score in (metrics.silhouette, metrics.calinski_harabasz, metrics.davies_bouldin):
        with pytest.raises(ValueError, match=cause):
            score([0, 2, 10], labels)


def test_known_scores(data):
    table = csv(data / "purdue_cs573/digits-embedding.csv")
    X, truth = table[:, 2:], table[:, 1]
    labels = fastkm.fit(X, 10, init=X[EMBEDDING_START], tol=0).labels
    assert metrics.silhouette(X, labels) == pytest.approx(0.4105589892, abs=1e-10)
    assert metrics.silhouette(X, labels, others="all") == pytest.approx(0.7115334025, abs=1e-10)
    assert metrics.nmi(truth, labels) == pytest.approx(0.7118331543, abs=1e-10)
    assert metrics.nmi(truth, labels, average="sum") == pytest.approx(0.3559165771, abs=1e-10)

    table, init = (
        csv(data / "uw_cse160/mnist.csv"),
        csv(data / "uw_cse160/mnist_init_centroids.csv"),
    )
    for empty, expected in (("drop", 0.582), ("keep", 0.572)):
        labels = fastkm.fit(table[:, 1:], 10, init=init, tol=0, empty=empty).labels
        assert metrics.purity(table[:, 0], labels) == pytest.approx(expected, abs=5e-4)


def test_published_tables(data):
    table, rng = csv(data / "purdue_cs573/digits-embedding.csv"), np.random.RandomState(0)
    for number, kept in enumerate([range(10), [2, 4, 6, 7], [6, 7]], 1):
        X = table[np.isin(table[:, 1], kept), 2:]
        published = np.loadtxt(data / f"purdue_cs573/published_dataset{number}.tsv", skiprows=1)
        for k, inertia, silhouette, _ in published:
            init = X[rng.randint(0, len(X), size=int(k))]
            result = fastkm.fit(X, int(k), init=init, max_iter=50, tol=0)
            assert result.inertia == pytest.approx(inertia, rel=1e-9)
            assert metrics.silhouette(X, result.labels, others="all") == pytest.approx(silhouette)
