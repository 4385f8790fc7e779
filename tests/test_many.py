"""`fit_many`, and the fits that `n_init` and `sweep` run side by side."""

import numpy as np
import pandas as pd
import pytest

import fastkm
from fastkm import _many, _side_by_side

from .oracles import assert_exact, assert_same_bits, clustered


def problems(count=12):
    rng = np.random.default_rng(0)
    kinds = [np.float64, np.float32, np.uint8, np.int64]
    shapes = [(40, 1), (200, 4), (700, 3), (90, 30), (12, 200), (3000, 9)]
    return [
        clustered(rng, *shapes[i % 6], np.uint8).astype(kinds[i % 4], order="CF"[i % 5 == 0]) + 1
        for i in range(count)
    ]


def assert_same(a, b):
    assert_same_bits(a, b)
    assert (a.converged, a.metric, a.columns) == (b.converged, b.metric, b.columns)
    np.testing.assert_array_equal(a.sizes, b.sizes)
    np.testing.assert_array_equal(a.original_centers, b.original_centers)


@pytest.fixture
def single_fits(monkeypatch):
    """The problems that `fit_many` left to `fit`."""
    calls, fit = [], _many.fit
    monkeypatch.setattr(_many, "fit", lambda X, *a, **o: calls.append(X) or fit(X, *a, **o))
    return calls


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"seed": 7, "n_init": 3},
        {"init": "k-means++", "tol": 0.01},
        {"init": "k-means++", "n_init": 2, "max_iter": 2, "empty": "keep"},
        {"max_iter": 0, "memory_limit": 0},
        {"scale": True, "empty": "drop"},
        {"init": "random"},
        {"init": "first", "n_init": 2},
    ],
    ids=str,
)
def test_each_result_is_that_of_fit(options, single_fits):
    each = problems()
    for X, result in zip(each, fastkm.fit_many(each, 5, n_threads=3, **options), strict=True):
        watched = fastkm.fit(X, 5, n_threads=1, callback=lambda step: None, **options)
        assert_same(result, watched)
        assert_same(result, fastkm.fit(X, 5, **options))
    alone = {"random": 12, "first": 12, "auto": 2}  # those of one column need a sort
    assert len(single_fits) == alone.get(options.get("init", "auto"), 0)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_weights_and_k_for_each_problem(metric):
    each, rng = problems()[1:6], np.random.default_rng(0)
    weights = [None, *(rng.integers(0, 4, len(X)) for X in each[1:])]
    results = fastkm.fit_many(iter(each), range(1, 6), sample_weight=weights, metric=metric)
    for k, (X, w, result) in enumerate(zip(each, weights, results, strict=True), 1):
        assert_same(result, fastkm.fit(X, k, sample_weight=w, metric=metric))


def test_a_view_gives_the_codebooks_of_a_product_quantizer():
    X = np.random.default_rng(0).normal(size=(3000, 64)).astype(np.float32)
    results = fastkm.fit_many(X.reshape(3000, 8, 8).swapaxes(0, 1), 150)
    for piece, result in zip(np.split(X, 8, axis=1), results, strict=True):
        assert_exact(result, piece)
    assert_same(results[3], fastkm.fit(X[:, 24:32].copy(), 150))


def test_groups_of_a_table_keep_their_names_and_order(monkeypatch):
    monkeypatch.setattr(_many, "_BATCH_PROBLEMS", 2)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 2)), columns=["x", "y"])
    groups = [group for _, group in table.groupby(np.arange(900) % 11)]
    for group, result in zip(groups, fastkm.fit_many(groups, 3), strict=True):
        assert_same(result, fastkm.fit(group, 3))
        assert result.columns == ("x", "y")


def test_sampled_problems_and_empty_clusters_go_to_fit(single_fits):
    rng = np.random.default_rng(0)
    each = [rng.random((90_000, 1)), rng.random((50, 2)), np.repeat([[0.0], [1.0]], 5, axis=0)]
    with pytest.warns(UserWarning, match="problem 2: k is 3, but X has only 2 distinct"):
        results = fastkm.fit_many(each, 3)
    assert [len(X) for X in single_fits] == [90_000, 10]
    assert_same(results[0], fastkm.fit(each[0], 3))


@pytest.mark.parametrize("seed", [None, np.random.default_rng(0), np.random.RandomState(0)])
def test_a_generator_gives_all_problems_one_seed(seed):
    X = np.random.default_rng(0).normal(size=(300, 5))
    first, second = fastkm.fit_many([X, X], 20, seed=seed)
    assert_same(first, second)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([[0, 1], [2, np.nan], [3, 4]], "problem 1: X has NaN at row 1, column 1"),
        (
            pd.DataFrame({"a": [0, np.inf, 2]}),
            r"problem 1: X has infinity at row 1, column 0 \('a'",
        ),
        ([[0, 1]], "problem 1: k is 2, but X has only 1 rows"),
        (np.empty((0, 2)), "problem 1: X is empty"),
        ([1e-200, 2e-200, 5e-200], "problem 1: the largest value in X is 5e-200"),
        (["a", "b"], "problem 1: X holds text"),
    ],
)
def test_an_error_names_the_problem(bad, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fastkm.fit_many([[1, 2, 5], bad], 2)


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (np.ones((5, 2)), {}, r"has the shape \(5, 2\)"),
        ({"a": [1, 2]}, {}, r"pass problems.values\(\)"),
        (pd.DataFrame({"a": [1, 2]}).groupby("a"), {}, "is a groupby"),
        (3, {}, "must be a list of arrays"),
        ([[1, 2]], {"k": [1, 1]}, "k needs one item for each of 1 problems, not 2"),
        ([[1, 2]], {"sample_weight": [1, 1]}, "sample_weight needs one item for each"),
        ([[1, 2]], {"sample_weight": [[0, 0]]}, "problem 0: the weight is zero"),
        ([], {"tol": -1}, "tol must be"),
    ],
)
def test_what_is_no_list_of_problems(given, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fastkm.fit_many(given, **{"k": 1} | options)


def test_no_problems_give_no_results():
    assert fastkm.fit_many([], 3) == []


def test_n_init_and_sweep_run_side_by_side(monkeypatch):
    tasks, run = [], _side_by_side._engine.fit_many
    monkeypatch.setattr(
        _side_by_side._engine, "fit_many", lambda *a: tasks.append(len(a[0])) or run(*a)
    )
    X = np.random.default_rng(0).normal(size=(400, 3))
    fastkm.fit(X, 9, n_init=4)
    found = fastkm.sweep(X, [2, 7, 9], seeds=[4, 5])
    assert tasks == [4, 6]
    best = min((fastkm.fit(X, 9, seed=seed) for seed in (4, 5)), key=lambda r: r.inertia)
    assert_same(found.fits[9], best)
