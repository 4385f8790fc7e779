"""Choosing k, and comparing methods."""

import numpy as np
import pytest
from sklearn.cluster import AgglomerativeClustering

import fastkm
from fastkm import metrics

TRUTH = np.repeat(["a", "b", "c"], 300)


def test_a_sweep_sums_up_separate_fits(blobs):
    result = fastkm.sweep(blobs, [7, 1, 3, 2], seeds=[4, 5, 6], truth=TRUTH, init="random")
    assert (result.ks, result.best_k, result.elbow) == ([1, 2, 3, 7], 3, 3)
    fits = [fastkm.fit(blobs, 7, seed=seed, init="random") for seed in (4, 5, 6)]
    for score, values in (
        (result.inertia, [fit.inertia for fit in fits]),
        (result.silhouette, [metrics.silhouette(blobs, fit.labels) for fit in fits]),
        (result.nmi, [metrics.nmi(TRUTH, fit.labels) for fit in fits]),
    ):
        np.testing.assert_allclose([score.mean[3], score.std[3]], [np.mean(values), np.std(values)])
    assert result.fits[7].inertia == min(fit.inertia for fit in fits)
    assert str(result).split("\n")[0].split()[:4] == ["k", "inertia", "silhouette", "NMI"]


@pytest.mark.parametrize(("name", "k"), [("s1", 15), ("a1", 20)])
def test_a_sweep_finds_the_true_k(data, name, k):
    assert fastkm.sweep(np.loadtxt(data / f"sipu/{name}.data.gz"), range(2, 31)).best_k == k


@pytest.mark.parametrize("options", [{"ks": []}, {"ks": 5}, {"ks": [2], "seeds": []}])
def test_a_sweep_needs_something_to_try(blobs, options):
    with pytest.raises(ValueError, match="at least one"):
        fastkm.sweep(blobs, **options)


def test_a_sweep_names_its_seeds(blobs):
    with pytest.raises(TypeError, match="takes seeds"):
        fastkm.sweep(blobs, [2], seed=1)


def test_linkages_match_scikit_learn(blobs):
    result = fastkm.compare(blobs, 3, truth=TRUTH)
    assert result.methods["k-means"].purity == result.methods["gaussian mixture"].nmi == 1
    assert "sample" not in str(result)
    for name in result.trees:
        expected = AgglomerativeClustering(6, linkage=name).fit_predict(blobs)
        assert metrics.adjusted_rand(result.cut(name, 6), expected) == 1
        curve = result.sweep(name, [3, 6])
        assert curve.inertia.mean[0] == result.methods[name].inertia
        assert curve.silhouette.mean[1] == pytest.approx(metrics.silhouette(blobs, expected))


def test_a_cut_gives_k_clusters_where_heights_tie():
    result = fastkm.compare(np.arange(12), 3)
    assert [len(set(result.cut("single", k))) for k in range(1, 13)] == list(range(1, 13))


def test_a_large_input_is_sampled_per_class(blobs):
    truth = np.repeat([0, 1, 2], [600, 299, 1])
    result = fastkm.compare(blobs, 3, truth=truth, max_rows=91)
    assert np.bincount(truth[result.rows]).tolist() == [60, 30, 1]
    assert "91 of 900 rows, drawn per class" in str(result)
    for method in result.methods.values():
        assert method.silhouette == metrics.silhouette(blobs[result.rows], method.labels)
