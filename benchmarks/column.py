"""The optimum in one column, beside the dynamic programme of ckmeans."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastkm

from . import datasets
from .datasets import Array
from .harness import OURS, Case, Results
from .lloyd import inertia
from .report import time_table


def _log_normal(count: int) -> Array:
    return np.random.default_rng(0).lognormal(size=count)


def _embedding_values(count: int) -> Array:
    return datasets.load("gpt2").ravel()[:count].astype(np.float64)


def run_fastkm(k: int, values: Array, seed: int) -> Any:
    return fastkm.fit(values, k).centers[:, 0]


def run_ckmeans(k: int, values: Array, seed: int) -> Any:
    from ckmeans import ckmeans

    return np.array([each.mean() for each in ckmeans(values, k)])


def cases() -> Iterator[Case]:
    for name, load, k in [
        ("a million log-normal values", partial(_log_normal, 10**6), 7),
        ("a million log-normal values", partial(_log_normal, 10**6), 255),
        ("300,000 values of gpt2", partial(_embedding_values, 300_000), 16),
        ("3,000 log-normal values", partial(_log_normal, 3000), 5),
    ]:
        yield Case(
            f"{name}, k = {k}",
            load,
            {OURS: partial(run_fastkm, k), "ckmeans": partial(run_ckmeans, k)},
            lambda values, centers: inertia(values[:, None], centers[:, None]),
            runs=2 if k > 100 else 5,
            shrink=datasets.twentieth,
        )


def report(results: Results, pictures: Path) -> str:
    return time_table(results, ".9g")
