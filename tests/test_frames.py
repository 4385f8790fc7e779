"""pandas, polars and Arrow tables in the Python calls: names, vectors, and what is no table."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import silhouette_score

import fastkm
from fastkm import KMeans, plot
from fastkm.summary import summarize

RNG = np.random.default_rng(0)
X = np.repeat([[0, 0, 9], [5, 0, 0], [0, 7, 0]], 20, axis=0) + RNG.normal(size=(60, 3))
LIBRARIES = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])


def table(make, names, values=X):
    return make({name: values[:, "abc".index(name)] for name in names})


def points(figure):
    return [part.get_offsets().tolist() for part in figure.axes[0].collections]


@LIBRARIES
@pytest.mark.parametrize("other", [pd.DataFrame, pl.DataFrame, pa.table])
def test_every_call_matches_by_name(make, other):
    Z, W, plain = table(make, "abc"), table(other, "cab"), fastkm.fit(X, 3)
    result, centers = fastkm.fit(Z, 3), table(make, "abc", plain.centers)
    for labels in (
        result.predict(W),
        result.transform(W).argmin(axis=1),
        fastkm.sweep(Z, [2, 3], seeds=1).fits[3].predict(W),
        fastkm.assign(W, centers)[0],
        fastkm.fit(W, 3, init=centers, max_iter=0).labels,
        fastkm.fit(W, 3, init=centers, max_iter=0, scale=True).labels,
        fastkm.sweep(W, [3], init=centers, max_iter=0).fits[3].labels,
        KMeans(3, init=centers).fit(W).labels_,
    ):
        np.testing.assert_array_equal(labels, plain.labels)
    np.testing.assert_array_equal(result.exemplars(W, 2), plain.exemplars(X, 2))
    np.testing.assert_array_equal(summarize(W, result).means, summarize(X, plain).means)
    assert points(plot.scatter(W, result, columns="ab")) == points(
        plot.scatter(X, plain, columns=[0, 1])
    )
    with pytest.raises(ValueError, match="no column 'b'"):
        fastkm.assign(table(other, "ac"), centers)


def test_numbers_as_names_and_names_that_repeat():
    years = pd.DataFrame(X, columns=[2020, 2021, 2022])
    result = fastkm.fit(years, 3)
    for same in (years[[2022, 2020, 2021]], pd.DataFrame(X)):
        np.testing.assert_array_equal(result.predict(same), result.labels)
    numbered = fastkm.fit(pd.DataFrame(X), 3)
    for same in (years, pd.DataFrame(X)[[2, 0, 1]]):
        np.testing.assert_array_equal(numbered.predict(same), numbered.labels)
    with pytest.raises(ValueError, match="several columns '2020'"):
        result.predict(years[[2020, 2020, 2021, 2022]])


@pytest.mark.parametrize(
    "vectors",
    [
        pd.Series(list(X), index=np.arange(60.0)[::-1]),
        pd.Series(X.tolist(), dtype=pd.ArrowDtype(pa.list_(pa.float64()))),
        pd.Series(X.tolist()).to_numpy(),
        pl.Series(X.tolist()),
        pl.Series(X),
        pa.array([[0.0] * 3, *X.tolist()])[1:],
        pa.chunked_array([X[:7].tolist(), X[7:].tolist()]),
        pa.FixedShapeTensorArray.from_numpy_ndarray(X),
        *(
            make({"text": ["a"] * 60, "v": X.tolist()})
            for make in (pd.DataFrame, pl.DataFrame, pa.table)
        ),
        pl.DataFrame({"v": X}),
    ],
    ids=lambda vectors: type(vectors).__name__,
)
def test_a_column_of_vectors_is_the_data(vectors):
    result = fastkm.fit(vectors, 3)
    np.testing.assert_array_equal(result.centers, fastkm.fit(X, 3).centers)
    np.testing.assert_array_equal(result.predict(vectors), result.labels)
    assert KMeans(3).fit(vectors).inertia_ == pytest.approx(result.inertia)


@LIBRARIES
@pytest.mark.parametrize(
    "fit", [lambda X: fastkm.fit(X, 1), KMeans(1).fit, fastkm.fit([[0, 0]], 1).predict]
)
def test_long_integers_are_never_rounded(make, fit):
    rows = [[0.5, 1], [1.5, 2**53 + 1]]
    mixed = make({"x": [0.5, 1.5], "n": [1, 2**53 + 1]})
    for source in (mixed, rows, np.array(rows, object), np.array(rows, object).astype(np.int64)):
        with pytest.raises(ValueError, match="9007199254740993 at row 1, column 1"):
            fit(source)
    fit(make({"x": [0.5, 1e30], "n": [1, 2**60]}))


@LIBRARIES
def test_a_bad_cell_is_named(make):
    good, bad = table(make, "abc"), table(make, "abc", np.where(X[4, 1] == X, np.nan, X))
    result = fastkm.fit(good, 3)
    for call in (
        lambda: fastkm.fit(bad, 3),
        lambda: fastkm.fit(bad, 3, scale=True),
        lambda: fastkm.assign(bad, result.centers),
        lambda: fastkm.metrics.silhouette(bad, result.labels),
        lambda: result.predict(bad),
        lambda: result.transform(bad),
        lambda: KMeans(3).fit(bad),
        lambda: KMeans(3).fit(good).predict(bad),
    ):
        with pytest.raises(ValueError, match=r"NaN at row 4, column 1 \('b'\);"):
            call()


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("t.csv", "read_dataset"),
        (Path("t.csv"), "read_dataset"),
        ({"a": [1, 2]}, r"DataFrame\(X\)"),
        ((row for row in X), r"generator; pass list\(X\)"),
        (pl.LazyFrame({"a": [1, 2]}), r"X.collect\(\)"),
        (pl.DataFrame({"x": [1.5], "day": [date(2020, 1, 1)]}), "times in 'day'"),
        (np.ma.masked_equal([[1], [-9999]], -9999), "masked"),
        (pd.Series([[1, 2]] * 20 + [[3]]), "number 21 has 1"),
    ],
)
def test_what_is_no_table_gets_advice(source, advice):
    for fit in (lambda: fastkm.fit(source, 1), lambda: KMeans(1).fit(source)):
        with pytest.raises((TypeError, ValueError), match=advice):
            fit()


def test_a_name_is_no_weight():
    with pytest.raises(TypeError, match=r"table\['a'\]"):
        fastkm.fit(table(pd.DataFrame, "abc"), 3, sample_weight="a")


def test_a_random_state_is_a_seed():
    first, second, other = (
        fastkm.kmeans_plusplus(X, 9, seed=np.random.RandomState(seed)) for seed in (0, 0, 1)
    )
    assert first.tolist() == second.tolist() != other.tolist()


def test_an_estimator_stands_for_its_result():
    frame, model = table(pd.DataFrame, "abc"), KMeans(3)
    model.cluster_centers_ = X[[0, 20, 40]]
    assert model.predict(X).tolist() == np.repeat([0, 1, 2], 20).tolist()
    model.fit(frame)
    assert summarize(frame, model).to_frame()["size"].tolist() == [20] * 3
    drawn = points(plot.scatter(frame[["b", "c", "a"]], model, columns=["a", "c"]))
    assert drawn[1] == model.cluster_centers_[:, [0, 2]].tolist()


@pytest.mark.parametrize("d", [2, 3])
def test_a_cosine_fit_is_drawn_as_directions(d):
    rows = 100 * X[:, :d]
    cloud, centers = map(np.array, points(plot.scatter(rows, fastkm.fit(rows, 3, metric="cosine"))))
    assert np.abs(cloud).max() <= 2
    assert np.linalg.norm(cloud[:, None] - centers, axis=2).min(axis=0).max() < 0.2


def test_the_largest_float32_is_scored_and_transformed():
    rows = np.float32(np.vstack([X, [-3.4e38, 0, 0]]))
    result, wide = fastkm.fit(rows, 4), np.float64(rows)
    gaps = np.linalg.norm(wide[:, None] - wide, axis=2)
    expected = silhouette_score(gaps, result.labels, metric="precomputed")
    assert fastkm.metrics.silhouette(rows, result.labels) == pytest.approx(expected)
    np.testing.assert_allclose(result.transform(rows), result.transform(wide), rtol=1e-4)
