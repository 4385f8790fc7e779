"""Clusters of equal size, and of sizes within a band."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastkm

from . import datasets
from .datasets import Array
from .harness import OURS, Case, Results
from .report import time_table

KM_PER_DEGREE = 111.2


def listings(count: int = 10_000) -> Array:
    import pandas as pd

    table = pd.read_csv(datasets.data_folder() / "airbnb/nyc_listings_2025.csv")
    degrees = table[["latitude", "longitude"]].dropna().sample(count, random_state=0).to_numpy()
    scales = KM_PER_DEGREE * np.array([1, np.cos(np.radians(degrees[:, 0].mean()))])
    return np.asarray((degrees - degrees.mean(axis=0)) * scales)


def _first(name: str) -> Array:
    return datasets.load(name)[:50_000]


def _limits(X: Array, k: int, slack: float) -> tuple[int, int]:
    return round(len(X) / k * (1 - slack)), round(len(X) / k * (1 + slack))


def run_fastkm(k: int, slack: float, X: Array, seed: int) -> Any:
    return fastkm.fit(X, k, sizes=_limits(X, k, slack), seed=seed).labels


def run_constrained(k: int, slack: float, X: Array, seed: int) -> Any:
    from k_means_constrained import KMeansConstrained

    return KMeansConstrained(k, *_limits(X, k, slack), n_init=1, random_state=seed).fit_predict(X)


def run_emeans(k: int, slack: float, X: Array, seed: int) -> Any:
    from faiss.contrib.e_means import NumpyEmeansBalanced

    factors = {"lower_factor": 1 - slack, "upper_factor": 1 + slack}
    means = NumpyEmeansBalanced(X.shape[1], k, seed=seed, **factors)
    means.train(X)
    return means.assign(X)[1]


def cases() -> Iterator[Case]:
    for name, load, k, peer, run in [
        ("10,000 listings", partial(listings, 10_000), 50, "k-means-constrained", run_constrained),
        ("50,000 rows of pca50", partial(_first, "pca50"), 100, "e-means", run_emeans),
        ("50,000 rows of tokens", partial(_first, "tokens"), 40, "e-means", run_emeans),
    ]:
        for slack in (0, 0.2):
            yield Case(
                f"{name}, k = {k}, {f'within {slack:.0%}' if slack else 'equal'}",
                load,
                {OURS: partial(run_fastkm, k, slack), peer: partial(run, k, slack)},
                fastkm.metrics.inertia,
                seeded=True,
                shrink=lambda X: X[:1000],
            )


def report(results: Results, pictures: Path) -> str:
    return time_table(results, ",.0f")
