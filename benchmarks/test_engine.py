"""pytest benchmarks: fastkm alone, to compare one commit with another (--benchmark-compare)."""

from typing import Any

import pytest

import fastkm

from . import datasets, default, lloyd


@pytest.mark.parametrize(("name", "k", "steps"), lloyd.WORKLOADS)
def test_lloyd(benchmark: Any, name: str, k: int, steps: int) -> None:
    problem = lloyd.load(name, k, steps)
    centers = benchmark(lloyd.run_fastkm, problem, 0)
    assert lloyd.inertia(problem.X, centers) < lloyd.inertia(problem.X, problem.start)


@pytest.mark.parametrize(("name", "k"), default.WORKLOADS)
def test_default_fit(benchmark: Any, name: str, k: int) -> None:
    assert benchmark(fastkm.fit, datasets.load(name), k).converged


@pytest.mark.parametrize(("name", "k"), default.WORKLOADS)
def test_predict(benchmark: Any, name: str, k: int) -> None:
    X = datasets.load(name)
    result = fastkm.fit(X, k, init="random", max_iter=3)
    assert (benchmark(result.predict, X) == result.labels).all()
