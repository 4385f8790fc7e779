"""The same values by rows, by columns and in tables. All are ours, so one process takes turns."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastkm
from fastkm import metrics

from . import datasets
from .datasets import Array
from .everyday import components
from .harness import Case, Results
from .report import duration, markdown

K, TURNS, CHUNKS = 8, 9, 4
SILHOUETTE_ROWS = 10_000


def _narrow() -> Array:
    """The first two columns are whole numbers, and the tables hold them so."""
    X = components(1_000_000, 10, np.random.default_rng(0))
    X[:, :2] = X[:, :2].round()
    return X


WORKLOADS: dict[str, tuple[Callable[[], Array], int]] = {
    "1,000,000 × 10, float64 and int64": (_narrow, 2),
    "70,000 × 50, float64": (lambda: datasets.load("pca50").astype(np.float64), 0),
    "70,000 × 784, float32": (lambda: datasets.load("mnist"), 0),
}


def _forms(X: Array, whole: int) -> dict[str, Any]:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

    columns = {f"x{i}": c.astype(np.int64 if i < whole else X.dtype) for i, c in enumerate(X.T)}
    table = pa.table(
        {name: pa.chunked_array(np.array_split(c, CHUNKS)) for name, c in columns.items()}
    )
    return {
        "Rows": X,
        "Column-major": np.asfortranarray(X),
        "pandas": pd.DataFrame(columns),
        "polars": pl.DataFrame(columns),
        f"Arrow, {CHUNKS} chunks": table,
    }


def _calls(model: fastkm.Clustering) -> dict[str, Callable[[Any], Any]]:
    return {
        "fit": lambda X: fastkm.fit(X, K),
        "predict": model.predict,
        "transform": model.transform,
        "davies_bouldin": lambda X: metrics.davies_bouldin(X, model.labels),
    }


def _best_times(call: Callable[[Any], Any], forms: list[Any]) -> Array:
    times = np.empty((TURNS, len(forms)))
    for turn, index in np.ndindex(times.shape):
        start = time.perf_counter()
        call(forms[index])
        times[turn, index] = time.perf_counter() - start
    return np.asarray(times.min(axis=0))


def cases() -> Iterator[Case]:
    yield from ()


def report(results: Results, pictures: Path) -> str:
    rows = []
    for name, (load, whole) in WORKLOADS.items():
        forms = _forms(load(), whole)
        model = fastkm.fit(forms["Rows"], K)
        jobs = [(title, call, forms) for title, call in _calls(model).items()]
        silhouette = partial(metrics.silhouette, labels=model.labels[:SILHOUETTE_ROWS])
        jobs.append(("silhouette", silhouette, _forms(forms["Rows"][:SILHOUETTE_ROWS], whole)))
        for title, call, given in jobs:
            by_rows, *others = _best_times(call, list(given.values()))
            ratios = (f"{seconds / by_rows:.2f}" for seconds in others)
            rows.append([name, f"`{title}`", duration(by_rows), *ratios])
            name = ""
    return markdown(["", "", *forms], rows)
