"""The default fit of one column is the global optimum."""

import json
from fractions import Fraction
from itertools import accumulate

import dask.array as da
import numpy as np
import pytest
from scipy import sparse

import fastkm
from fastkm._starts import line

from .oracles import assert_exact, assert_same_bits


def least_inertias(values, weights, most):
    """For each k, by the plain dynamic programme, with each class's cost in exact fractions."""
    order = [i for i in np.argsort(values) if weights[i]]
    pairs = [(Fraction(values[i]), Fraction(weights[i])) for i in order]
    W, S, Q = ([0, *accumulate(w * x**power for x, w in pairs)] for power in range(3))
    costs = np.full((len(W), len(W)), np.inf)
    for i, j in zip(*np.triu_indices(len(W), 1), strict=True):
        costs[i, j] = Q[j] - Q[i] - (S[j] - S[i]) ** 2 / (W[j] - W[i])
    best, found = costs[0], {}
    for k in range(1, most + 1):
        found[k], best = best[-1], (best[:, None] + costs).min(axis=0)
    return found


KINDS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "prices": lambda rng, n: np.round(rng.lognormal(4, 1.5, n)),
    "lattice": lambda rng, n: rng.permutation(n) * 1.0,
    "tenths": lambda rng, n: rng.permutation(n) * 0.1,
    "twins": lambda rng, n: np.arange(n) // 2 * 10.0 + np.arange(n) % 2,
    "timestamps": lambda rng, n: 1.7e9 + rng.exponential(size=n).cumsum(),
    "sentinels": lambda rng, n: np.append(rng.random(n - 2), [-1e15, 1e140]),
    "powers": lambda rng, n: 3.0 ** rng.permutation(n),
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-140,
}


@pytest.mark.parametrize("weighting", ["none", "whole", "wild"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_inertia_is_that_of_a_plain_dynamic_programme(kind, weighting):
    for n in (7, 24, 60):
        rng = np.random.default_rng(n)
        values = KINDS[kind](rng, n)
        weights = {
            "none": np.ones(n),
            "whole": np.append(1.0, rng.integers(3, size=n - 1)),
            "wild": 10 ** rng.uniform(-9, 9, n),
        }[weighting]
        given = None if weighting == "none" else weights
        distinct = len(set(values[weights > 0]))
        for k, least in least_inertias(values, weights, distinct - 1).items():
            result = fastkm.fit(values, k, sample_weight=given)
            rounding = weights @ np.spacing(values) ** 2 * (kind == "timestamps")  # of the centres
            assert result.inertia == pytest.approx(least, rel=1e-9, abs=rounding), (n, k)
            assert (np.diff(result.centers[:, 0]) > 0).all()
            assert_exact(result, values, given)


@pytest.mark.parametrize("kind", ["normal", "lattice", "timestamps"])
def test_long_columns_take_the_rough_line_and_threads(kind):
    values = np.sort(KINDS[kind](np.random.default_rng(0), 4000))
    n, shifted = len(values), values - values.mean()
    S, Q = (np.append(0, np.cumsum(shifted**power)) for power in (1, 2))
    counts = np.arange(n + 1) - np.arange(n + 1)[:, None]
    costs = np.where(counts > 0, Q - Q[:, None] - (S - S[:, None]) ** 2 / counts.clip(1), np.inf)
    best = costs[0]
    for k in range(2, 7):
        best = (best[:, None] + costs).min(axis=0)
        result = fastkm.fit(values, k)
        assert result.inertia == pytest.approx(best[-1], rel=1e-10)
        assert_same_bits(fastkm.fit(values, k, n_threads=1, seed=5), result)


def test_every_way_in_reaches_the_optimum():
    values = KINDS["prices"](np.random.default_rng(0), 223)[:, None]
    best = fastkm.fit(values, 9)
    assert best.inertia == pytest.approx(least_inertias(values[:, 0], np.ones(223), 9)[9])
    for result in (
        fastkm.fit(sparse.csr_array(values), 9),
        fastkm.fit(da.from_array(values, 50), 9),
        fastkm.fit(values, 9, n_init=3),
        fastkm.fit_many([values], 9)[0],
        fastkm.sweep(values, [9]).fits[9],
    ):
        np.testing.assert_allclose(result.centers, best.centers, rtol=1e-14)
    assert fastkm.KMeans(9).fit(values).inertia_ == best.inertia


def test_past_the_limit_a_sample_stands_in(monkeypatch):
    values = np.random.default_rng(0).normal(size=20_000)
    best = fastkm.fit(values, 4).inertia
    monkeypatch.setattr(line, "MOST_ROWS", 4000)
    assert best < fastkm.fit(values, 4).inertia < 1.01 * best


def test_too_few_distinct_values():
    with pytest.warns(UserWarning, match="only 2 distinct"):
        result = fastkm.fit([5, 1, 5, 1, 1], 4)
    assert result.sizes.tolist() == [3, 2, 0, 0]


@pytest.mark.parametrize("options", [{}, {"scale": True}, {"init": "k-means++"}])
def test_breaks_part_the_classes(options):
    values = np.random.default_rng(0).lognormal(size=500)
    result = fastkm.fit(values, 6, **options)
    ranks = result.centers[:, 0].argsort().argsort()
    np.testing.assert_array_equal(np.searchsorted(result.breaks, values), ranks[result.labels])
    with pytest.raises(AttributeError, match="this fit has 2"):
        _ = fastkm.fit(np.eye(2), 2).breaks


@pytest.mark.usefixtures("in_empty_folder")
def test_the_command_prints_the_breaks(run):
    np.savetxt("prices.csv", [1, 3, 10, 12, 40.5], "%g", header="price", comments="")
    assert "Breaks: 6.5, 25.75" in run("cluster prices.csv -k 3").stdout
    assert json.loads(run("cluster prices.csv -k 3 --json").stdout)["breaks"] == [6.5, 25.75]
