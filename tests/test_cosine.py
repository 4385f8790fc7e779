"""Spherical k-means: unit centres, and an objective of 1 - cosine."""

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import silhouette_samples
from sklearn.metrics.pairwise import cosine_distances as cosine_distances_of

import fastkm
from fastkm import reference
from fastkm.summary import summarize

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


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_rows_that_cancel_leave_the_centre_in_place(kind):
    result = fastkm.fit(kind([[1, 0], [-1, 0]]), 1, init=[[0, 5]], metric="cosine")
    assert (result.centers.tolist(), result.inertia) == ([[0, 1]], 2)


KINDS = {
    "rows": np.asarray,
    "columns": np.asfortranarray,
    "sparse": sparse.csr_array,
    "dask": lambda X: da.from_array(X, (40, -1)),
}


def with_blanks(d=6):
    X = clustered(np.random.default_rng(0), 200, d) * (np.arange(200) % 3 != np.c_[:d] % 3).T
    is_blank = np.isin(np.arange(200), [0, 7, 199, *range(40, 80)])
    return X * ~is_blank[:, None], is_blank


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weights", [None, np.arange(200) % 5 + 0.5])
@pytest.mark.parametrize("d", [3, 70])
def test_a_row_of_zeros_pulls_no_centre_and_takes_label_0(kind, weights, d):
    X, is_blank = with_blanks(d)
    options = {"init": X[1:5], "metric": "cosine"}
    with pytest.warns(UserWarning, match="43 rows of all zeros") as caught:
        result = fastkm.fit(KINDS[kind](X), 4, sample_weight=weights, **options)
    masses, labels = np.ones(200) if weights is None else weights, np.asarray(result.labels)
    rest = fastkm.fit(X[~is_blank], 4, sample_weight=masses[~is_blank], **options)
    assert len(caught) == 1
    assert not labels[is_blank].any()
    np.testing.assert_array_equal(labels[~is_blank], rest.labels)
    np.testing.assert_array_equal(result.sizes, np.bincount(labels))
    np.testing.assert_allclose(result.centers, rest.centers, atol=1e-14)
    assert result.inertia == pytest.approx(rest.inertia + masses[is_blank].sum())
    plain = reference.fit(X, 4, sample_weight=weights, **options)
    assert (plain.labels, plain.inertia) == (labels.tolist(), pytest.approx(result.inertia))


@pytest.mark.filterwarnings("ignore:.*all zeros")
@pytest.mark.parametrize("kind", ["rows", "columns", "sparse"])
@pytest.mark.parametrize("init", ["auto", "k-means++", "random", "first"])
def test_a_row_of_zeros_is_at_distance_1_from_all(kind, init):
    X, is_blank = with_blanks()
    given = KINDS[kind](X)
    result = fastkm.fit(given, 4, metric="cosine", init=init, n_init=2)
    np.testing.assert_allclose(np.linalg.norm(result.centers, axis=1), 1)
    assert_same_bits(fastkm.fit_many([given], 4, metric="cosine", init=init, n_init=2)[0], result)
    expected = cosine_distances_of(X, result.centers)
    np.testing.assert_allclose(result.transform(given), expected, atol=1e-12)
    with pytest.warns(UserWarning, match="43 rows of all zeros"):
        labels, distances = fastkm.assign(given, result.centers, metric="cosine")
    np.testing.assert_array_equal(labels, result.labels)
    assert (distances[is_blank] == 1).all()
    np.testing.assert_allclose(
        fastkm.metrics.silhouette_samples(given, labels, metric="cosine"),
        silhouette_samples(X, labels, metric="cosine"),
        atol=1e-9,
    )
    inertia = fastkm.metrics.inertia(given, labels, metric="cosine")
    assert inertia == pytest.approx(result.inertia, rel=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_zeros_alone_have_no_direction(kind):
    with pytest.raises(ValueError, match="every row of X is all zeros"):
        fastkm.fit(KINDS[kind](np.zeros((5, 2))), 2, metric="cosine")
    with pytest.raises(ValueError, match="row 1 of init is all zeros"):
        fastkm.fit(KINDS[kind](np.eye(2)), 2, init=[[1, 0], [0, 0]], metric="cosine")


@pytest.mark.parametrize("kind", ["rows", "sparse"])
def test_the_estimator_speaks_cosine(kind):
    X = clustered(np.random.default_rng(0), 300, 5, np.float32)
    model = fastkm.KMeans(4, metric="cosine", random_state=0).fit(KINDS[kind](X))
    expected = cosine_distances(X, model.cluster_centers_)
    np.testing.assert_array_equal(model.labels_, expected.argmin(axis=1))
    np.testing.assert_array_equal(model.predict(KINDS[kind](4 * X)), model.labels_)
    assert -model.score(X) == pytest.approx(model.inertia_) == expected.min(axis=1).sum()
    assert summarize(X, model).result.metric == "cosine"
