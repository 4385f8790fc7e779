"""Sparse rows give what their dense copy gives, and are never made dense."""

import json
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn import cluster
from sklearn import metrics as sk
from sklearn.datasets import dump_svmlight_file

import fastkm
from fastkm import _engine, metrics
from fastkm.io import read_dataset
from fastkm.summary import summarize

from .oracles import assert_same_bits, deciding_distances

METRICS = ["euclidean", "cosine"]


def topics(n=600, d=3000, k=6, length=25, seed=0, purity=0.6):
    """Documents with unsorted columns. Common terms are shared, and each topic has its own."""
    rng = np.random.default_rng(seed)
    truth, size = np.sort(rng.integers(k, size=n)), d // (4 * k)
    common = np.minimum(rng.zipf(1.3, (n, length)), d) - 1
    own = d - 1 - truth[:, None] * size - rng.integers(min(size, 40), size=(n, length))
    columns = np.where(rng.random((n, length)) < purity, own, common)
    rows = [rng.permutation(np.unique(row)) for row in columns]
    indices, indptr = np.concatenate(rows), np.cumsum([0, *map(len, rows)])
    return sparse.csr_array((rng.uniform(0.5, 1, len(indices)), indices, indptr), (n, d)), truth


def copy_of(X):
    return X.copy().toarray()


def assert_same_fit(ours, dense):
    np.testing.assert_array_equal(ours.labels, dense.labels)
    np.testing.assert_array_equal(ours.sizes, dense.sizes)
    assert (ours.n_iter, ours.converged) == (dense.n_iter, dense.converged)
    assert ours.inertia == pytest.approx(dense.inertia, rel=1e-12)
    slack = 1e-14 if ours.metric == "cosine" else 0
    np.testing.assert_allclose(ours.centers, dense.centers, rtol=0, atol=slack)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("k", [1, 2, 7, 33, 150])
def test_steps_are_those_of_the_dense_copy(isa, metric, weighted, k):
    X, _ = topics(400, 500)
    rng = np.random.default_rng(k)
    X.data *= rng.choice([1, 1, 1, -1], X.nnz)
    start = copy_of(X)[rng.choice(400, k, replace=False)]
    start[:, :3] += rng.random((k, 3))
    X = (X + sparse.csr_array(np.pad(rng.random((400, 1)), ((0, 0), (0, 499))))).tocsr()
    weights = rng.random(400) * (rng.random(400) < 0.9) if weighted else None
    options = {"init": start, "metric": metric, "sample_weight": weights, "tol": 1e-3}
    ours = fastkm.fit(X, k, **options)
    assert_same_fit(ours, fastkm.fit(copy_of(X), k, **options))
    np.testing.assert_array_equal(ours.predict(X), ours.labels)


@pytest.mark.parametrize("init", ["auto", "k-means++", "random", "first"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "d"), [(300, 200), (60, 900), (700, 3)])
def test_a_seed_starts_where_it_does_on_the_dense_copy(init, weighted, n, d):
    X = sparse.random_array((n, d), density=max(0.05, 2 / d), rng=0, format="csr")
    options = {"init": init, "seed": 3, "sample_weight": np.arange(n) % 3 if weighted else None}
    assert_same_fit(fastkm.fit(X, 9, **options), fastkm.fit(X.toarray(), 9, **options))


@pytest.mark.parametrize("empty", ["relocate", "drop", "keep"])
@pytest.mark.parametrize("metric", METRICS)
def test_empty_clusters_and_copies(empty, metric):
    X = topics(80, 300)[0]
    X = sparse.vstack([X, X.sorted_indices()[:40]], "csr")
    start = copy_of(X)[[0, 0, 30, 30, 30, 70]] + 0.001
    options = {"init": start, "empty": empty, "metric": metric}
    assert_same_fit(fastkm.fit(X, 6, **options), fastkm.fit(copy_of(X), 6, **options))


@pytest.mark.parametrize("init", ["auto", "k-means++", "random"])
@pytest.mark.parametrize("d", [5, 100_000])
def test_too_few_distinct_rows(init, d):
    X = sparse.eye_array(3, d, k=1, format="csr")[np.arange(60) % 3]
    with pytest.warns(UserWarning, match="only 3 distinct"):
        assert fastkm.fit(X, 5, init=init).inertia == 0
    assert fastkm.fit(sparse.csr_array((60, d)), 1).centers.tolist() == [[0] * d]


def test_exact_ties_go_to_the_lowest_index(isa):
    rng = np.random.default_rng(0)
    X, centers = np.float64(rng.random((500, 40)) < 0.08), np.float64(rng.random((70, 40)) < 0.05)
    labels, distances = fastkm.assign(sparse.csr_array(X), sparse.csr_array(centers))
    expected = deciding_distances(X, centers)
    np.testing.assert_array_equal(labels, expected.argmin(axis=1))
    np.testing.assert_array_equal(distances, expected.min(axis=1))


@pytest.mark.parametrize("stamp", [1.7e9, 1.7e18, 1e149])
@pytest.mark.parametrize("spread", [0, 3])
@pytest.mark.parametrize("share", [1, 0.6])
def test_timestamps_do_not_drown_the_other_columns(isa, stamp, spread, share):
    rng, (X, _) = np.random.default_rng(0), topics(300, 400)
    times = (stamp + rng.integers(spread + 1, size=300)) * (rng.random(300) < share)
    X = sparse.hstack([sparse.csr_array(times[:, None]), X], "csr")
    start, dense = copy_of(X)[::30] + 1e-3, copy_of(X)
    ours = fastkm.fit(X, 10, init=start)
    assert_same_fit(ours, fastkm.fit(dense, 10, init=start))
    expected = np.sqrt(deciding_distances(dense, ours.centers))
    np.testing.assert_allclose(ours.transform(X), expected, rtol=1e-9)


@pytest.mark.parametrize("k", [5, 48, 200])
def test_the_screen_settles_nearly_every_row(isa, k):
    X, _ = topics(6000)
    centers = fastkm.fit(X, k, init="random", max_iter=2).centers
    with _engine.counting() as counts:
        fastkm.assign(X, centers)
    assert counts["searched_rows"] < 100
    assert counts["refined_pairs"] < 20


@pytest.mark.parametrize("k", [6, 120])
@pytest.mark.parametrize(
    "kind", ["plain", "a far centre", "lists only", "far rows", "tiny", "huge"]
)
def test_close_calls_are_not_left_to_the_screen(isa, k, kind):
    """Twin centres that differ by less than a code, or than float32's rounding."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 60)) * (rng.random((4000, 60)) < 0.2)
    share = 0.03 if kind == "lists only" else 0.7
    centers = (rng.normal(size=(k // 2, 60)) * (rng.random((k // 2, 60)) < share)).repeat(2, axis=0)
    centers *= 1 + rng.normal(size=(k, 60)) * np.geomspace(1e-3, 1e-8, k)[:, None]
    centers[0] *= 1e3 if kind == "a far centre" else 1
    scale = {"tiny": 1e-140, "huge": 1e140}.get(kind, 1)
    X, centers = X * scale * (1e45 if kind == "far rows" else 1), centers * scale
    distances = deciding_distances(X, centers)
    labels = fastkm.assign(sparse.csr_array(X), centers)[0]
    assert (distances[np.arange(4000), labels] <= distances.min(axis=1) * (1 + 1e-12)).all()


def messy(X):
    """Each value in two parts, and a stored zero in every row."""
    coo, n = X.tocoo(), X.shape[0]
    rows = np.concatenate([coo.row, coo.row, np.arange(n)])
    columns = np.concatenate([coo.col, coo.col, np.arange(n) % 7])
    values, order = np.concatenate([coo.data / 2] * 2 + [np.zeros(n)]), rows.argsort(kind="stable")
    indptr = np.searchsorted(rows[order], np.arange(n + 1))
    return sparse.csr_array((values[order], columns[order], indptr), X.shape)


def with_long_indices(X):
    X = X.copy()
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


FORMS = {
    "matrix": sparse.csr_matrix,
    "long indices": with_long_indices,
    "messy": messy,
    **{name: lambda X, name=name: X.asformat(name) for name in ("csc", "coo", "lil", "dok", "bsr")},
    **{kind: lambda X, kind=kind: X.astype(kind) for kind in ("float32", "int64", "uint8")},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("metric", METRICS)
def test_every_form_is_read_and_left_alone(form, metric):
    X, _ = topics(100, 200)
    X.data = np.ceil(X.data * 200)
    given = FORMS[form](X.copy())
    before = pickle.dumps(given.copy())
    options = {"init": copy_of(X)[::20] + 0.1, "metric": metric}
    assert_same_fit(fastkm.fit(given, 5, **options), fastkm.fit(copy_of(X), 5, **options))
    assert pickle.dumps(given.copy()) == before


def test_bad_input_is_named():
    def changed(part, place, value):
        X = sparse.csr_array(np.arange(1.0, 13).reshape(4, 3))
        getattr(X, part)[place] = value
        return X

    for X, cause in [
        (changed("data", 7, np.nan), "NaN at row 2, column 1"),
        (changed("data", 3, 1e200), "1e\\+200 at row 1, column 0"),
        (changed("indices", 5, 3), "damaged"),
        (changed("indices", 0, -1), "damaged"),
        (changed("indptr", 2, 1), "damaged"),
        (changed("indptr", 4, 99), "damaged"),
        (sparse.csr_array([[0, 2**53 + 1], [1, 0]]), "row 0, column 1, which float64 cannot"),
        (sparse.csr_array([[1j], [1]]), "complex"),
        (sparse.csr_array((0, 3)), "empty"),
        (sparse.csr_array((2, 2**24 + 1)), "limit"),
        (sparse.coo_array([1, 0, 2]), "rows by columns"),
    ]:
        with pytest.raises((ValueError, TypeError), match=cause):
            fastkm.fit(X, 2)
    with pytest.raises(ValueError, match="with_mean=False"):
        fastkm.fit(sparse.eye_array(3), 2, scale=True)


@pytest.mark.parametrize("metric", METRICS)
def test_the_same_bits_on_any_threads_and_instruction_set(metric):
    X, _ = topics(6000, 9000, purity=0.1)
    first, best = fastkm.fit(X, 37, metric=metric, n_threads=1), _engine.isa()
    try:
        for threads, isa in enumerate(_engine.available_isas(), 2):
            _engine.select_isa(isa)
            assert_same_bits(fastkm.fit(X, 37, metric=metric, n_threads=threads), first)
    finally:
        _engine.select_isa(best)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("k", [2, 12, 60])
def test_the_default_start_finds_planted_topics(metric, k):
    X, truth = topics(3000, 20_000, k)
    for seed in range(3):
        assert (
            metrics.adjusted_rand(truth, fastkm.fit(X, k, metric=metric, seed=seed).labels) > 0.99
        )


@pytest.mark.parametrize("offset", ["in every row", "but in a few", "in a few", "among ones"])
def test_the_default_start_beside_an_offset_and_a_far_few(offset):
    X, truth = topics(2000, 20_000, 8)
    truth[::400] = 8
    is_far = truth == 8
    column = {
        "in every row": np.full(2000, 1.7e12),
        "but in a few": -1.7e12 * ~is_far,
        "in a few": 1.7e12 * is_far,
        "among ones": np.where(is_far, 1.7e12, 1),
    }[offset]
    X = sparse.hstack([X, sparse.csr_array(np.column_stack([column, 30.0 * is_far]))], "csr")
    for seed in range(3):
        result = fastkm.fit(X, 9, seed=seed)
        if offset == "among ones":  # no origin helps, so exact distances must do
            assert_same_bits(result, fastkm.fit(X, 9, seed=seed, init="k-means++"))
        else:
            assert metrics.adjusted_rand(truth, result.labels) == 1


def test_true_twice_is_true():
    X = sparse.csr_array((np.ones(3, bool), [0, 0, 1], [0, 2, 3]), (2, 2))
    assert fastkm.fit(X, 1).centers.tolist() == [[0.5, 0.5]]


def test_the_default_start_beats_ten_of_scikit_learns():
    X, _ = topics(1500, 8000, 40, purity=0.15)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    assert fastkm.fit(X, 10).inertia < cluster.KMeans(10, n_init=10, random_state=0).fit(X).inertia_


def test_a_sample_keeps_the_topics():
    X, truth = topics(90_000, 5000, 3, length=12, purity=0.9)
    assert metrics.adjusted_rand(truth, fastkm.fit(X, 3, metric="cosine").labels) > 0.99


@pytest.mark.parametrize("init", ["auto", "k-means++", "random"])
def test_only_the_centres_are_dense(init):
    X, _ = topics(2000, 2**21, 10)
    tracemalloc.start()
    result = fastkm.fit(X, 10, init=init, n_init=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * result.centers.nbytes
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).predict(X), result.labels)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_other_calls_match_the_dense_copy(isa, metric, dtype):
    X = topics(300, 400)[0].astype(dtype)
    X, dense = sparse.vstack([X, X[:20]], "csr"), np.vstack([copy_of(X), copy_of(X)[:20]])
    result = fastkm.fit(dense, 11, metric=metric)
    distances = result.transform(X)
    assert distances.dtype == dtype
    np.testing.assert_allclose(
        distances, result.transform(dense), 2e-9 if dtype is np.float64 else 1e-4
    )
    np.testing.assert_array_equal(result.exemplars(X, 1), result.exemplars(dense, 1))
    np.testing.assert_allclose(*(fastkm.kmeans_plusplus(x, 8, metric=metric) for x in (X, dense)))
    for ours, theirs in zip(
        *(fastkm.assign(x, 3 * result.centers, metric=metric) for x in (X, dense)), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)
    ours, theirs = (fastkm.sweep(x, [2, 6], metric=metric, seeds=1) for x in (X, dense))
    np.testing.assert_allclose(ours.silhouette.mean, theirs.silhouette.mean, atol=1e-6)
    assert_same_bits(fastkm.fit_many([X], 3, metric=metric)[0], fastkm.fit(X, 3, metric=metric))
    ours, theirs = (summarize(x, result) for x in (X, dense))
    np.testing.assert_allclose(ours.overall, theirs.overall, atol=1e-7)
    np.testing.assert_array_equal(ours.means, theirs.means)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("n", "k"), [(200, 2), (200, 120), (4500, 2), (2500, 70)])
def test_scores_match_scikit_learns(metric, n, k):
    X, _ = topics(n, 150)
    labels, dense = np.random.default_rng(0).integers(k, size=n), copy_of(X)
    expected = sk.silhouette_samples(dense, labels, metric=metric)
    np.testing.assert_allclose(
        metrics.silhouette_samples(X, labels, metric=metric), expected, atol=1e-8
    )
    for options in ({"sample_size": 50}, {"others": "all"}):
        both = (metrics.silhouette(x, labels, metric=metric, **options) for x in (X, dense))
        assert next(both) == pytest.approx(next(both), abs=1e-9)
    assert metrics.davies_bouldin(X, labels) == pytest.approx(
        sk.davies_bouldin_score(dense, labels)
    )
    assert metrics.calinski_harabasz(X, labels) == pytest.approx(
        sk.calinski_harabasz_score(dense, labels)
    )
    assert metrics.inertia(X, labels, metric=metric) == pytest.approx(
        metrics.inertia(dense, labels, metric=metric)
    )


@pytest.mark.parametrize("tol", [0, 0.1])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_estimator_takes_scikit_learns_steps(tol, weighted):
    X = sparse.csr_matrix(copy_of(topics(purity=0.2)[0]))
    start, weights = X[::100].toarray() + 0.01, np.arange(600) % 4 + 0.5 if weighted else None
    ours, theirs = (
        kind(6, init=start, n_init=1, tol=tol).fit(X, sample_weight=weights)
        for kind in (fastkm.KMeans, cluster.KMeans)
    )
    assert (ours.n_iter_, ours.labels_.tolist()) == (theirs.n_iter_, theirs.labels_.tolist())
    assert ours.score(X) == pytest.approx(theirs.score(X))
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X))


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize("name", ["rows.svm", "rows.npz"])
def test_the_command_keeps_a_file_sparse(run, name):
    X, truth = topics(300, 5000, 3)
    X = sparse.csr_matrix(copy_of(X))
    dump_svmlight_file(X, truth, "rows.svm")
    sparse.save_npz("rows.npz", X.tocoo())
    assert abs(read_dataset(name).X - X[:, : read_dataset(name).X.shape[1]]).max() < 1e-15
    found = json.loads(
        run(f"cluster {name} -k 3 --json -o out.csv --model m.npz --centers c.npy").stdout
    )
    assert sorted(found["sizes"]) == sorted(np.bincount(truth))
    labels = run(f"predict m.npz {name}").stdout.split()
    assert [line.split(",")[-1] for line in Path("out.csv").read_text().split()[1:]] == labels
    assert Path("out.csv").stat().st_size < 3000
    assert "Steps: 1" in run(f"cluster {name} --init c.npy").stdout
    assert "best k by silhouette: 3" in run(f"sweep {name} -k 2..4 --metric cosine").stdout
    run(f"cluster {name} -k 3 --scale --columns 1..40 --plot rows.png")


@pytest.mark.usefixtures("in_empty_folder")
def test_libsvm_files_of_other_widths_and_with_gaps(run):
    Path("a").write_text("0 0:1 9:1\n0 0:1 9:2\n1 4:9\n1 4:8\n1 4:nan\n")
    assert "most often feature 4: 1 of" in run("cluster a -k 2 --truth label --model m.npz").stdout
    Path("b").write_text("0 1:1\n0 4:9\n")
    Path("c").write_text("0 0:1\n0 4:9 30:1\n")
    assert run("predict m.npz b").stdout == run("predict m.npz c").stdout != "0\n0\n"
