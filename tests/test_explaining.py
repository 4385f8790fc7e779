"""Scaling, exemplars, distances and the summary."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

import fastkm
from fastkm import Scaling, plot
from fastkm.summary import summarize

RNG = np.random.default_rng(0)
TRUTH = np.repeat([0, 1, 2], 100)
# Each group stands out in a column of its own, which is small beside the others' noise.
WIDE = RNG.normal(size=(300, 20)) * np.r_[[0.01] * 3, [0.0] * 7, [1.0] * 10]
WIDE[np.arange(300), TRUTH] += [1, -1, 1] @ np.eye(3)[TRUTH].T
FRAME = pd.DataFrame(WIDE).add_prefix("c")


def test_scale_is_standardizing_first(blobs):
    X, scaler = blobs * [1, 1000] + 5, StandardScaler()
    result, plain = fastkm.fit(X, 3, scale=True), fastkm.fit(scaler.fit_transform(X), 3)
    np.testing.assert_allclose(result.original_centers, scaler.inverse_transform(plain.centers))
    np.testing.assert_array_equal(result.predict(X), plain.labels)
    swept = fastkm.sweep(X, [2, 3, 4], scale=True)
    assert swept.best_k == 3
    np.testing.assert_array_equal(swept.fits[3].predict(X), swept.fits[3].labels)


def test_whole_weights_scale_as_repeats(blobs):
    weights = RNG.integers(0, 4, 900)
    repeated = np.repeat(blobs, weights, axis=0)
    np.testing.assert_allclose(Scaling.of(blobs, weights), [repeated.mean(0), repeated.std(0)])


@pytest.mark.parametrize("size", [1e-200, 1, 100, 1e20, 1e200])
def test_rounding_is_not_scaled_up_and_all_else_is(size):
    noise = size * (1 + RNG.integers(-2, 3, 50) * 2.0**-52)
    X = np.c_[noise, np.full(50, size), size * (1 + 1e-9 * RNG.normal(size=50))]
    np.testing.assert_allclose(Scaling.of(X).apply(X).std(axis=0), [0, 0, 1], atol=1e-12)


@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"scale": True}], ids=str)
def test_exemplars(options):
    X = RNG.integers(1, 6, (200, 2)) * [1.0, 3.0]  # with many ties
    result = fastkm.fit(X, 4, **options)
    distances = result.transform(X).min(axis=1).round(9)
    for count in (1, 7, 200):
        for label, found in enumerate(result.exemplars(X, count)):
            own = np.flatnonzero(result.labels == label)
            expected = own[np.argsort(distances[own], kind="stable")][:count]
            assert found.tolist() == [*expected, *[-1] * (count - len(expected))]
    assert (result.exemplars(X[:1], 1) == -1).sum() == 3


def test_each_cluster_has_its_own_distinctive_columns():
    result = fastkm.fit(FRAME, 3, scale=True, init=FRAME.groupby(TRUTH).mean())
    summary = summarize(FRAME, result, truth=TRUTH)
    frame, text = summary.to_frame(), str(summary)
    assert [names[0] for names in summary.as_dict()["distinctive"]] == ["c0", "c1", "c2"]
    own, overall = WIDE[TRUTH == 1, 1].mean(), WIDE[:, 1].mean()
    assert f"\n1: low c1 ({own:.4g} vs {overall:.4g})" in text
    assert "WC-SSD is the" in text
    assert "SC is the" in text
    np.testing.assert_allclose(frame[FRAME.columns], FRAME.groupby(TRUTH).mean(), atol=1e-15)
    assert frame[["size", "majority", "purity"]].to_numpy().tolist() == [
        [100, j, 1] for j in range(3)
    ]


def test_a_few_extreme_rows_are_pointed_out():
    homes = pd.DataFrame(RNG.lognormal(5, 0.6, (2000, 2)), columns=["area", "price"])
    assert not summarize(homes, fastkm.fit(homes, 3, scale=True)).notes
    homes.loc[:5, "price"] = 50_000
    assert "the scale of price:" in str(summarize(homes, fastkm.fit(homes, 3, scale=True)))


def test_the_best_k_agrees_with_the_fits():
    X = np.repeat(RNG.normal(0, 9, (10, 2)), 20, axis=0) + RNG.normal(0, 0.3, (200, 2))
    result = fastkm.sweep(X, [2, 10], seeds=20, init="random", max_iter=1)
    scores = [fastkm.metrics.silhouette(X, fit.labels) for fit in result.fits.values()]
    assert result.to_frame()["fit_silhouette"].tolist() == pytest.approx(scores)
    poor = fastkm.selection.Score(np.array([0.6, 0.5]), np.zeros(2))
    assert fastkm.Sweep([2, 10], poor, poor, None, {}, np.array([0.6, 0.8])).best_k == 10


def test_the_sweep_is_marked(blobs):
    figure = plot.curves(fastkm.sweep(blobs, range(1, 8)))
    marks = [axes.get_legend().get_texts()[-1].get_text() for axes in figure.axes]
    assert marks == ["elbow: k = 3", "best: k = 3"]


@pytest.mark.usefixtures("in_empty_folder")
def test_distances(run, blobs):
    pd.DataFrame([[np.nan, 1], *blobs], columns=["x", "y"]).to_csv("t.csv", index=False)
    run("cluster t.csv -k 3 --scale -o out.csv --distance --model m.npz")
    written = pd.read_csv("out.csv")
    expected = [np.nan, *fastkm.load("m.npz").transform(blobs).min(axis=1)]
    np.testing.assert_allclose(written["distance"], expected)
    found = json.loads(run("predict m.npz t.csv --distance --json").stdout)
    np.testing.assert_allclose(np.array(found["distances"], float), expected)
    printed = run("predict m.npz t.csv --distance").stdout.splitlines()
    assert printed[:2] == ["", f"{found['labels'][1]}\t{found['distances'][1]}"]
    assert "code: cluster, distance" in run("cluster out.csv -k 3").stdout
