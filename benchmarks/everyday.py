"""DataFrames of everyday sizes: `fit` and `KMeans` beside scikit-learn's default, and their inertia
beside its best of ten starts."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from . import datasets, default, problems
from .datasets import Array
from .harness import OURS, Case, Results
from .lloyd import inertia
from .problems import Problem
from .quality import PEER, ten_starts
from .report import duration, markdown, mean_score

ESTIMATOR = "fastkm.KMeans"
CONTENDERS: dict[str, Callable[[int, Any, int], Any]] = {
    OURS: default.run_fastkm,
    ESTIMATOR: partial(default.run_estimator, "fastkm"),
    PEER: default.CONTENDERS[PEER],
}


def components(n: int, d: int, rng: Generator) -> Array:
    """Standardized principal components of random 12 x 12 windows of MNIST."""
    images = datasets.load("mnist-uint8").reshape(-1, 28, 28)
    windows = np.lib.stride_tricks.sliding_window_view(images[:, 4:24, 4:24], (12, 12), (1, 2))
    X = windows[tuple(rng.integers(windows.shape[:3], size=(n, 3)).T)].reshape(n, -1)
    centred = X - X.mean(axis=0, dtype=np.float32)
    scores = np.float64(centred @ np.linalg.eigh(centred.T @ centred)[1][:, : -d - 1 : -1])
    return np.asarray(scores / scores.std(axis=0))


def _customers(n: int, d: int, rng: Generator) -> Array:
    """Six segments of uneven size, with correlated and skewed columns, standardized."""
    segments = rng.choice(6, n, p=problems.zipf(6))
    traits = rng.normal(0, 1.5, (6, 3))[segments] + rng.normal(size=(n, 3))
    X = traits @ rng.normal(0, 0.5, (3, d)) + rng.normal(0, 0.7, (n, d))
    X[:, ::3] = np.exp(X[:, ::3] / 3)
    return np.asarray((X - X.mean(axis=0)) / X.std(axis=0))


def _groups(n: int, d: int, rng: Generator) -> Array:
    return problems.blobs(rng, n, d, 8, 8 / np.sqrt(d))


KINDS: dict[str, Callable[[int, int, Generator], Array]] = {
    "components": components,
    "customers": _customers,
    "survey": problems.survey,
    "eight groups": _groups,
}
CELLS = [
    ("customers", 150, 4, 3),
    ("components", 200, 4, 5),
    ("survey", 300, 25, 4),
    ("eight groups", 500, 2, 8),
    ("customers", 600, 100, 6),
    ("components", 1000, 8, 12),
    ("survey", 2000, 12, 2),
    ("customers", 2000, 12, 5),
    ("eight groups", 3000, 40, 8),
    ("components", 5000, 2, 7),
    ("components", 9000, 17, 6),
    ("survey", 10_000, 50, 10),
    ("eight groups", 20_000, 6, 4),
    ("customers", 30_000, 20, 12),
    ("components", 70_000, 30, 5),
    ("survey", 100_000, 3, 9),
    ("customers", 100_000, 100, 3),
    ("eight groups", 300_000, 16, 8),
    ("customers", 1_000_000, 2, 2),
    ("components", 1_000_000, 10, 8),
]
PROBLEMS = {
    f"{kind}, {n:,} × {d}": Problem(k, partial(KINDS[kind], n, d)) for kind, n, d, k in CELLS
}


def as_frame(problem: Problem) -> Any:
    import pandas as pd

    X = problem.rows()
    return pd.DataFrame(X, columns=[f"x{i}" for i in range(X.shape[1])])


def cases() -> Iterator[Case]:
    for (_, n, _, k), (name, problem) in zip(CELLS, PROBLEMS.items(), strict=True):
        contenders = {who: partial(run, k) for who, run in CONTENDERS.items()}
        runs = default.SEEDS * (10 if n <= 30_000 else 2)
        yield Case(name, partial(as_frame, problem), contenders, inertia, runs, seeded=True)


def report(results: Results, pictures: Path) -> str:
    rows, leads, excesses = [], [], []
    for name, timings in results.items():
        best, ours = ten_starts(PROBLEMS[name]), [timings[OURS], timings[ESTIMATOR]]
        excesses.append(max(map(mean_score, ours)) / best - 1)
        leads.append([timings[PEER].seconds / timing.seconds for timing in ours])
        quality = f"{excesses[-1]:+.2%}", f"{mean_score(timings[PEER]) / best - 1:+.2%}"
        times = (duration(timing.seconds) for timing in timings.values())
        both = "; ".join(f"**{lead:.1f}x**" for lead in leads[-1])
        rows.append([name, str(PROBLEMS[name].k), *quality, *times, both])
    least, median = np.min(leads, axis=0), np.median(leads, axis=0)
    header = ["", "k", "Inertia", "One start's", "`fit`", "`KMeans`", "One start", "Leads"]
    return (
        f"Inertia is at most {max(excesses):+.2%} beside the best of ten starts. `fit` leads by at "
        f"least {least[0]:.1f}x (median {median[0]:.1f}x), and `KMeans` by {least[1]:.1f}x "
        f"(median {median[1]:.1f}x).\n\n" + markdown(header, rows)
    )
